// One bit per pixel, to find the few places on a page where anything happens.
#pragma once

#include "kernels/patch_rows.h"

namespace patrec::patch {
namespace {

constexpr uint32_t kAllPixels = (1u << kPixels) - 1;

// A ring of rows of bits, for the pixels from -pad to width + pad.
class BitRows {
 public:
  BitRows(int rows, ptrdiff_t width, int pad)
      : first_(-pad >> 6), last_((width + pad) >> 6), ring_(rows, 1, last_ + 1, -first_) {}

  explicit operator bool() const { return bool(ring_); }
  uint64_t* operator[](ptrdiff_t y) const { return ring_[y]; }

  uint64_t* cleared(ptrdiff_t y) const {
    uint64_t* row = ring_[y];
    for (ptrdiff_t i = first_; i <= last_; i += kWords) store(row + i, Words{});
    return row;
  }

  void invert(const uint64_t* from, uint64_t* to) const {
    for (ptrdiff_t i = first_; i <= last_; i += kWords) store(to + i, ~load<Words>(from + i));
  }

  // Sets in `to` each bit that has a set bit within (dx, dy) of it, around row y, and is set in
  // `within`, if that is given. dx is below 64.
  void dilate(ptrdiff_t y, int dx, int dy, uint64_t* to, const uint64_t* within = nullptr) const {
    const Window<uint64_t, kMaxRows> rows(ring_, y, dy);
    const ptrdiff_t last = last_;
    Words before = {}, own = column(rows, dy, first_);
    for (ptrdiff_t i = first_; i <= last; i += kWords) {
      const Words after = column(rows, dy, i + kWords);
      Words near = own;
      if (any(before | own | after)) {
        const Words left = words_from<kWords - 1>(before, own), right = words_from<1>(own, after);
        for (int k = 1; k <= dx; ++k) {
          near |= own << k | left >> (64 - k) | own >> k | right << (64 - k);
        }
      }
      store(to + i, within ? near & load<Words>(within + i) : near);
      before = own, own = after;
    }
  }

 private:
  using Words = Vec<uint64_t>;
  static constexpr int kWords = kLanes<uint64_t>;

  static constexpr int kMaxRows = 40;

  PATREC_INLINE static Words column(const Window<uint64_t, kMaxRows>& rows, int dy, ptrdiff_t i) {
    Words bits = {};
    for (int from = -dy; from <= dy; ++from) bits |= load<Words>(rows[from] + i);
    return bits;
  }

  // One vector's worth of a and then b, starting at word `first`.
  template <int first>
  PATREC_INLINE static Words words_from(Words a, Words b) {
    Words words = {};
#pragma GCC unroll 8
    for (int i = 0; i < kWords; ++i)
      words[i] = first + i < kWords ? a[(first + i) % kWords] : b[(first + i) % kWords];
    return words;
  }

  const ptrdiff_t first_, last_;
  const Ring<uint64_t> ring_;
};

// The bits of the vector of pixels that starts at x.
PATREC_INLINE uint32_t bits_at(const uint64_t* row, ptrdiff_t x) {
  return load<uint32_t>(reinterpret_cast<const uint8_t*>(row) + (x >> 3)) >> (x & 7) & kAllPixels;
}

PATREC_INLINE void set_bits_at(uint64_t* row, ptrdiff_t x, uint64_t bits) {
  row[x >> 6] |= bits << (x & 63);
  row[(x >> 6) + 1] |= bits >> 1 >> (63 - (x & 63));
}

// Calls visit(x) on as few vectors of pixels as cover every set bit in [x, stop).
template <class Visit>
PATREC_INLINE void for_each_marked(const uint64_t* row, ptrdiff_t x, ptrdiff_t stop, Visit visit) {
  while (x < stop) {
    const uint64_t ahead = row[x >> 6] >> (x & 63);
    if (!ahead) {
      x = (x | 63) + 1;
    } else if (x += __builtin_ctzll(ahead); x < stop) {
      visit(x);
      x += kPixels;
    }
  }
}

// Marks the pixels of row y that differ from the one to their left or the one above.
template <int groups>
void mark_changes(const Ring<uint32_t>& colours, ptrdiff_t y, ptrdiff_t width, int pad,
                  const BitRows& changes) {
  const uint32_t *row = colours[y], *above = colours[y - 1];
  const ptrdiff_t pitch = colours.pitch;
  uint8_t* marks = reinterpret_cast<uint8_t*>(changes[y]);
  for (ptrdiff_t x = -pad & -16; x < width + pad; x += 16) {
    uint16_t bits = 0;
    for (int i = 0; i < 16; i += kPixels) {
      U32 change = {};
      for (int g = 0; g < groups; ++g) {
        const ptrdiff_t at = g * pitch + x + i;
        const U32 own = load<U32>(row + at);
        change |= (own ^ load<U32>(row + at - 1)) | (own ^ load<U32>(above + at));
      }
      bits |= nonzero_lanes(change) << i;
    }
    store(marks + (x >> 3), bits);
  }
}

}  // namespace
}  // namespace patrec::patch
