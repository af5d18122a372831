// Writes trapped rows in the page's own sample type, keeping every value that no trap touches.
#pragma once

#include "kernels/patch_keys.h"

namespace patrec::patch {
namespace {

inline void copy_row(const Image& from, const Image& to) {
  if (from.data == to.data) return;
  with_sample_type(from.sample, [&]<class T>(T) {
    const auto copy = [](const char* source, ptrdiff_t source_stride, char* __restrict target,
                         ptrdiff_t target_stride, ptrdiff_t count, auto item) {
      using Item = decltype(item);
      if (target_stride == sizeof item) {
        if (source_stride == sizeof item)
          return void(__builtin_memcpy(target, source, count * sizeof item));
        for (ptrdiff_t i = 0; i < count; ++i)
          store(target + i * sizeof item, load<Item>(source + i * source_stride));
      } else {
        for (ptrdiff_t i = 0; i < count; ++i)
          store(target + i * target_stride, load<Item>(source + i * source_stride));
      }
    };
    if (is_packed(from) && is_packed(to)) {
      return copy(from.data, sizeof(T), to.data, sizeof(T), from.width * from.channels, T{});
    }
    struct Group {
      T samples[4];
    };
    int c = 0;
    if (from.channel_stride == sizeof(T) && to.channel_stride == sizeof(T)) {
      for (; c + 4 <= from.channels; c += 4) {
        copy(from.data + c * sizeof(T), from.pixel_stride, to.data + c * sizeof(T), to.pixel_stride,
             from.width, Group{});
      }
    }
    for (; c < from.channels; ++c) {
      copy(from.data + c * from.channel_stride, from.pixel_stride, to.data + c * to.channel_stride,
           to.pixel_stride, from.width, T{});
    }
  });
}

template <class T>
PATREC_INLINE T from_level(uint8_t level) {
  if constexpr (sizeof(T) <= 2) return level * (T(-1) / 255);
  return level / T(255);
}

// Writes the inks that differ, in the given lanes of the vector of pixels that starts at x.
template <int groups>
PATREC_INLINE void write_changes(const Image& row, ptrdiff_t x, uint32_t lanes,
                                 const Colours<groups>& before, const Colours<groups>& after) {
  char* pixels = row.data + x * row.pixel_stride;
  if (row.sample == Sample::uint8 && row.channels == 4 && is_packed(row) &&
      x + kPixels <= row.width) {
    return store(pixels, load<U8>(pixels) ^ before.group[0] ^ after.group[0]);
  }
  with_sample_type(row.sample, [&]<class T>(T) {
    for (int g = 0; g < groups; ++g) {
      const U8 levels = after.group[g];
      for (uint64_t inks = byte_bits(U8(levels != before.group[g])); inks; inks &= inks - 1) {
        const int i = __builtin_ctzll(inks), lane = i / 4, ink = 4 * g + i % 4;
        if (!(lanes >> lane & 1)) continue;
        store(pixels + lane * row.pixel_stride + ink * row.channel_stride,
              from_level<T>(levels[i]));
      }
    }
  });
}

}  // namespace
}  // namespace patrec::patch
