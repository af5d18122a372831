// The loop that runs a few probes at a time over panels that stay in the first-level cache.
#pragma once

#include "kernels/prefetch.h"
#include "simd/vectors.h"

namespace patrec {
namespace {

template <int n>
struct Count {
  static constexpr int value = n;
};

// Covers [0, count) with calls of tile(Count<size>, first), as large as the registers allow.
template <class Visit>
PATREC_INLINE void for_tiles(int64_t count, Visit tile) {
  int64_t i = 0;
  if constexpr (simd::kRegisters == 32)
    for (; i + 6 <= count; i += 6) tile(Count<6>{}, i);
  for (; i + 4 <= count; i += 4) tile(Count<4>{}, i);
  if (count - i >= 2) tile(Count<2>{}, i), i += 2;
  if (i < count) tile(Count<1>{}, i);
}

// Calls tile(Count<size>, first probe, first panel, end panel) for all probes and panels.
template <class Visit>
PATREC_INLINE void for_tiles_of_panels(const void* panels, int64_t panel_bytes, int64_t first,
                                       int64_t end, int64_t probes, Visit tile) {
  constexpr int64_t kCachedBytes = 20 << 10, kProbesToPrefetch = 24;
  const int64_t run = simd::max<int64_t>(1, kCachedBytes / panel_bytes);
  for (int64_t panel = first; panel < end; panel += run) {
    const int64_t stop = simd::min(end, panel + run);
    // Each tile fetches its share of the next run, which would otherwise stall the first.
    const uintptr_t next = reinterpret_cast<uintptr_t>(panels) + stop * panel_bytes;
    const int64_t share = probes < kProbesToPrefetch ? 0 : (stop - panel) * panel_bytes / probes;
    for_tiles(probes, [&](auto size, int64_t i) {
      if (share) prefetch(reinterpret_cast<const void*>(next + i * share), size.value * share);
      tile(size, i, panel, stop);
    });
  }
}

}  // namespace
}  // namespace patrec
