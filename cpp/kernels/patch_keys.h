// From patches to keys, and from keys to a table's entries.
#pragma once

#include "kernels/patch_rows.h"
#include "patch/table.h"

namespace patrec::patch {
namespace {

// Packs test(cell), a vector comparison, for the bits from `first` to `stop` of a key.
template <class V, int first, int stop, int lowest = 0, class Test>
PATREC_INLINE V pack_cells(Test test) {
  V key = {};
#pragma GCC unroll 25
  for (int bit = first; bit < stop; ++bit) {
    const V one = V{} + 1;
    key = test(kCells[bit]) ? key | one << (bit - lowest) : key;
  }
  return key;
}

// A vector of pixels with up to 4 * groups channels.
template <int groups>
struct Colours {
  PATREC_INLINE static Colours at(const uint32_t* pixels, ptrdiff_t pitch) {
    Colours colours;
    for (int g = 0; g < groups; ++g) colours.group[g] = load<U8>(pixels + g * pitch);
    return colours;
  }
  template <int max_reach>
  PATREC_INLINE static Colours at(const Window<uint32_t, max_reach>& rows, int dy, ptrdiff_t x) {
    return at(rows[dy] + x, rows.pitch);
  }

  PATREC_INLINE Colours raised(U8 levels) const {
    Colours result;
    for (int g = 0; g < groups; ++g) result.group[g] = add_saturated(group[g], levels);
    return result;
  }
  PATREC_INLINE Colours lowered(U8 levels) const {
    Colours result;
    for (int g = 0; g < groups; ++g) result.group[g] = subtract_saturated(group[g], levels);
    return result;
  }

  // These are non-zero in each lane where they hold for some channel.
  PATREC_INLINE U32 exceeds(const Colours& other) const {
    U8 excess = {};
    for (int g = 0; g < groups; ++g) excess |= subtract_saturated(group[g], other.group[g]);
    return U32(excess);
  }
  PATREC_INLINE U32 differs(const Colours& other) const {
    U8 difference = {};
    for (int g = 0; g < groups; ++g) difference |= group[g] ^ other.group[g];
    return U32(difference);
  }

  U8 group[groups];
};

// The keys that mark the cells where some channel is more than `tolerance` from the centre's.
template <int groups, int max_reach>
PATREC_INLINE U32 unlike_keys(const Window<uint32_t, max_reach>& rows, ptrdiff_t x,
                              uint8_t tolerance) {
  const auto centre = Colours<groups>::at(rows, 0, x);
  const auto high = centre.raised(splat(tolerance)), low = centre.lowered(splat(tolerance));
  const bool exact = __builtin_constant_p(tolerance) && tolerance == 0;
  return pack_cells<U32, 0, kCentreBit>([&](Cell cell) __attribute__((always_inline)) {
    const auto other = Colours<groups>::at(rows, cell.dy, x + cell.dx);
    return (exact ? other.differs(centre) : other.exceeds(high) | low.exceeds(other)) != 0;
  });
}

// Where a 5x5 table keeps a key's entry, given the orientation of its inner pattern.
template <class V>
PATREC_INLINE V entry_index(V key, V orientation) {
  const V ring = (key & 0xFFFF) | key << 16;  // Twice over, so that a shift rotates it.
  V reversed = ring >> 8 | ring << 24;
  reversed = (reversed >> 4 & 0x0F0F0F0F) | (reversed << 4 & 0xF0F0F0F0);
  reversed = (reversed >> 2 & 0x33333333) | (reversed << 2 & 0xCCCCCCCC);
  reversed = (reversed >> 1 & 0x55555555) | (reversed << 1 & 0xAAAAAAAA);
  const V turned = ((orientation & kReverse) != 0 ? reversed : ring) >> (orientation & kPlaces);
  return (orientation & 0xFFFF0000) | (turned & 0xFFFF);
}

PATREC_INLINE uint8_t look_up(const Table& table, uint32_t key) {
  const uint32_t inner = key >> kOuterBits;
  return table.entries[table.orientations ? entry_index(key, table.orientations[inner]) : inner];
}

PATREC_INLINE U32 look_up(const Table& table, U32 keys) {
#ifdef PATREC_GATHERS
  const U32 inner = keys >> kOuterBits;
  const U32 index =
      table.orientations ? entry_index(keys, gather(table.orientations, inner)) : inner;
  // Aligned words, so that no read passes the table's end.
  const U32 words = gather(reinterpret_cast<const uint32_t*>(table.entries), index >> 2);
  return words >> (index << 3 & 24) & 0xFF;
#else
  U32 labels = {};
  for (int i = 0; i < kPixels; ++i) labels[i] = look_up(table, uint32_t(keys[i]));
  return labels;
#endif
}

}  // namespace
}  // namespace patrec::patch
