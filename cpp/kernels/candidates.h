// Vector operations on a probe's candidates, shared by the kernels that fill and thin them.
#pragma once

#include "kernels/search_types.h"
#include "simd/lanes.h"

namespace patrec {
namespace {

using namespace simd;

PATREC_INLINE void append(Probe& probe, F32 keys, I32 positions, uint32_t mask) {
  const int64_t count = probe.count;
  float* const key_list = probe.keys;
  store_packed(probe.positions + count, positions, mask);
  store_packed(key_list + count, keys, mask);
  probe.count = count + lanes_in(mask);
}

PATREC_INLINE void keep_within(Probe& probe, float limit) {
  Probe kept = probe;
  kept.count = 0;
  for (int64_t i = 0; i < probe.count; i += kWords) {
    const F32 keys = load<F32>(kept.keys + i);
    append(kept, keys, load<I32>(kept.positions + i),
           at_most(keys, splat(limit)) & first_lanes(probe.count - i));
  }
  probe.count = kept.count;
}

// The smallest key that k keys do not exceed, by comparing all pairs.
template <int kVectors>
PATREC_INLINE float kth_of_few(const float* keys, int count, int k) {
  F32 values[kVectors], best = splat(__builtin_inff());
  I32 ranks[kVectors] = {};
  for (int v = 0; v < kVectors; ++v) values[v] = load<F32>(keys + v * kWords);
  for (int j = 0; j < count; ++j)
    for (int v = 0; v < kVectors; ++v) ranks[v] = keys[j] <= values[v] ? ranks[v] + 1 : ranks[v];
  for (int v = 0; v < kVectors; ++v) {
    const I32 real_ranks = lane_numbers() < count - v * kWords ? ranks[v] : 0;
    best = real_ranks >= k ? min(best, values[v]) : best;
  }
  return least(best);
}

// Quickselect, which packs both sides of each pass into the scratch.
inline float kth_key(const float* keys, int64_t count, int64_t k, float* scratch) {
  float *const lower = scratch, *const upper = scratch + count + kOverrun;
  uint64_t random = count;
  while (count > 2 * kWords) {
    const auto draw = [&] {
      random = random * 6364136223846793005 + 1442695040888963407;
      return keys[(random >> 32) * count >> 32];
    };
    const float a = draw(), b = draw(), c = draw();
    const float lowest = min(min(a, b), c), middle = max(min(a, b), min(max(a, b), c));
    const float pivot = 4 * k < count ? lowest : middle;
    int64_t below = 0, above = 0;
    for (int64_t i = 0; i < count; i += kWords) {
      const F32 values = load<F32>(keys + i);
      const uint32_t real = first_lanes(count - i);
      const uint32_t less = ~at_most(splat(pivot), values) & real;
      const uint32_t more = ~at_most(values, splat(pivot)) & real;
      store_packed(lower + below, values, less);
      store_packed(upper + above, values, more);
      below += lanes_in(less);
      above += lanes_in(more);
    }
    if (k <= below) {
      keys = lower, count = below;
    } else if (k > count - above) {
      keys = upper, k -= count - above, count = above;
    } else {
      return pivot;
    }
  }
  return count > kWords ? kth_of_few<2>(keys, count, k) : kth_of_few<1>(keys, count, k);
}

}  // namespace
}  // namespace patrec
