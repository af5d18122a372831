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

PATREC_INLINE uint32_t between(F32 keys, float above, float limit) {
  return at_most(keys, splat(limit)) & ~at_most(keys, splat(above));
}

PATREC_INLINE void keep_between(Probe& probe, float above, float limit) {
  Probe kept = probe;
  kept.count = 0;
  for (int64_t i = 0; i < probe.count; i += kWords) {
    const F32 keys = load<F32>(kept.keys + i);
    append(kept, keys, load<I32>(kept.positions + i),
           between(keys, above, limit) & first_lanes(probe.count - i));
  }
  probe.count = kept.count;
}

// The smallest key that k keys do not exceed, by comparing all pairs.
template <int kVectors>
PATREC_INLINE float kth_of_few(const float* keys, int count, int k) {
  F32 values[kVectors], best = splat(__builtin_inff());
  I32 ranks[2][kVectors] = {};
  for (int v = 0; v < kVectors; ++v) values[v] = load<F32>(keys + v * kWords);
  const auto tally = [&](I32* counts, float key) {
    for (int v = 0; v < kVectors; ++v) counts[v] = key <= values[v] ? counts[v] + 1 : counts[v];
  };
  for (int j = 0; j + 1 < count; j += 2) tally(ranks[0], keys[j]), tally(ranks[1], keys[j + 1]);
  tally(ranks[0], count & 1 ? keys[count - 1] : __builtin_nanf(""));
  for (int v = 0; v < kVectors; ++v) {
    const I32 real_ranks = lane_numbers() < count - v * kWords ? ranks[0][v] + ranks[1][v] : 0;
    best = real_ranks >= k ? min(best, values[v]) : best;
  }
  return least(best);
}

PATREC_INLINE F32 load_padded(const float* keys, int64_t left) {
  return lane_numbers() < int32_t(left) ? load<F32>(keys) : __builtin_inff();
}

// Each lane's least key: for a small k, the k-th of these is seldom far above the k-th of all.
template <int kVectors>
PATREC_INLINE void least_by_lane(const float* keys, int64_t count, F32 (&minima)[kVectors]) {
  for (F32& minimum : minima) minimum = splat(__builtin_inff());
  int64_t i = 0;
  for (; i + kVectors * kWords <= count; i += kVectors * kWords)
    for (int v = 0; v < kVectors; ++v) minima[v] = min(minima[v], load<F32>(keys + i + v * kWords));
  for (; i < count; i += kWords) minima[0] = min(minima[0], load_padded(keys + i, count - i));
}

// Quickselect, which packs both sides of each pass into the scratch.
inline float kth_key(const float* keys, int64_t count, int64_t k, float* scratch) {
  float *const lower = scratch, *const upper = scratch + count + kOverrun;
  if (k == 1) {
    F32 minima[1];
    least_by_lane(keys, count, minima);
    return least(minima[0]);
  }
  if (k <= kWords && count > 4 * kWords) {
    F32 minima[2];
    least_by_lane(keys, count, minima);
    store(upper, minima[0]), store(upper + kWords, minima[1]);
    const F32 bound = splat(kth_of_few<2>(upper, 2 * kWords, k));
    int64_t kept = 0;
    for (int64_t i = 0; i < count; i += kWords) {
      const F32 values = load<F32>(keys + i);
      const uint32_t within = at_most(values, bound) & first_lanes(count - i);
      store_packed(lower + kept, values, within);
      kept += lanes_in(within);
    }
    keys = lower, count = kept;
  }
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
