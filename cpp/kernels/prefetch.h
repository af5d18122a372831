#pragma once

#include <cstdint>

namespace patrec {
namespace {

constexpr int kCacheLine = 64;

inline __attribute__((always_inline)) void prefetch(const void* from, int64_t bytes) {
  const uintptr_t first = reinterpret_cast<uintptr_t>(from);
  for (uintptr_t line = first & -uintptr_t{kCacheLine}; line < first + bytes; line += kCacheLine)
    __builtin_prefetch(reinterpret_cast<const void*>(line), 0, 2);
}

template <class T, int kRows>
struct Tile {
  const T* rows[kRows];
};

// Calls visit(i, tile) on the listed rows from i, kRows at a time, and fetches the coming ones
// meanwhile. The last row fills the last tile. Null `ids` means the first `count` rows.
template <int kRows, class T, class Visit>
inline __attribute__((always_inline)) void visit_tiles(const T* rows, int64_t stride,
                                                       const uint32_t* ids, int64_t count,
                                                       Visit visit) {
  // The CPU fetches the rest of a tile's rows by itself, as they are read side by side.
  constexpr int64_t kMostFetched = kRows > 1 ? 256 : 4096;
  const int64_t bytes = stride * sizeof(T), fetched = bytes < kMostFetched ? bytes : kMostFetched;
  const int64_t ahead = kRows + (fetched > 512 ? (fetched > 2048 ? 2 : 4) : 16);
  for (int64_t i = 0, next = ids ? 0 : count; i < count; i += kRows) {
    for (; next < count && next < i + ahead; ++next) prefetch(rows + ids[next] * stride, fetched);
    Tile<T, kRows> tile;
    for (int r = 0; r < kRows; ++r) {
      const int64_t at = i + r < count ? i + r : count - 1;
      tile.rows[r] = rows + (ids ? ids[at] : at) * stride;
    }
    visit(i, tile);
  }
}

// The same, with visit(i, row) for each.
template <class T, class Visit>
inline __attribute__((always_inline)) void visit_rows(const T* rows, int64_t stride,
                                                      const uint32_t* ids, int64_t count,
                                                      Visit visit) {
  visit_tiles<1>(rows, stride, ids, count,
                 [&](int64_t i, Tile<T, 1> tile)
                     __attribute__((always_inline)) { visit(i, tile.rows[0]); });
}

}  // namespace
}  // namespace patrec
