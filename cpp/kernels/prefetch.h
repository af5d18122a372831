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

// Calls visit(i, row) for each listed row, and fetches the coming ones meanwhile.
template <class T, class Visit>
inline __attribute__((always_inline)) void visit_rows(const T* rows, int64_t stride,
                                                      const uint32_t* ids, int64_t count,
                                                      Visit visit) {
  constexpr int64_t kBytesInFlight = 4096;
  const int64_t bytes = stride * sizeof(T);
  const int64_t fetched = bytes < kBytesInFlight ? bytes : kBytesInFlight;
  const int64_t ahead = fetched > 512 ? (fetched > 2048 ? 2 : 4) : 16;
  for (int64_t i = -ahead; i < count; ++i) {
    if (i + ahead < count) prefetch(rows + ids[i + ahead] * stride, fetched);
    if (i >= 0) visit(i, rows + ids[i] * stride);
  }
}

}  // namespace
}  // namespace patrec
