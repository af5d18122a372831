// Keys under each norm, from the differences of floats or doubles.
#pragma once

#include "kernels/float_screen.h"
#include "simd/lanes.h"
#include "simd/products.h"

namespace patrec {
namespace {

using namespace simd;

// 2^(p * (log2(x) - log2_unit)), read off the bits and bent by low-order polynomials. Clamping the
// exponent from above only lowers it.
template <class V>
PATREC_INLINE V rough_power(V x, Space space) {
  using Ints = Vec<int32_t, sizeof(V) / 4>;
  const Ints bits = Ints(x);
  const V m = V((bits & 0x7FFFFF) | 0x3F800000) - 1;
  const V log2 = __builtin_convertvector((bits >> 23) - 127, V) +
                 m * (1.42286530f + m * (-0.58208536f + m * 0.15922006f));
  const V exponent = min(max((log2 - space.log2_unit) * space.p, V{} - 126), V{} + 90) + 127;
  const Ints whole = __builtin_convertvector(exponent, Ints);
  const V f = exponent - __builtin_convertvector(whole, V);
  return V(whole << 23) * (1 + f * (0.66023397f + f * 0.33976603f));
}

// Keys of kWords points at a time: one vector of floats, or two of doubles.
template <class T, Norm norm>
struct Keys {
  using V = Vec<T>;
  static constexpr int kParts = sizeof(T) / sizeof(float);

  static PATREC_INLINE V add(V sum, V difference, Space space) {
    using Bits = decltype(sum < sum);
    const V size = V(Bits(difference) & ~Bits(-V{}));
    if constexpr (norm == Norm::squares) return multiply_add(difference, difference, sum);
    if constexpr (norm == Norm::absolute) return sum + size;
    if constexpr (norm == Norm::largest) return max(sum, size);
    if constexpr (norm == Norm::unequal) return difference != 0 ? sum + 1 : sum;
    if constexpr (norm == Norm::power) {
      const V scaled = kParts == 2 ? size * T(space.rescale) : size;
      const auto narrowed = __builtin_convertvector(scaled, Vec<float, kLanes<T>>);
      return sum + __builtin_convertvector(rough_power(narrowed, space), V);
    }
  }

  static PATREC_INLINE F32 finish(const V* sums, [[maybe_unused]] Space space) {
    if constexpr (kParts == 1) return sums[0];
    if constexpr (kParts == 2) {
      const double rescale = norm == Norm::power ? 1 : space.rescale;
      return narrow(sums[0] * rescale, sums[1] * rescale);
    }
  }

  template <int kQueries, int kVectors>
  static PATREC_INLINE void of_points(const Tree& tree, int64_t point, const T* const* queries,
                                      V (&sums)[kQueries][kVectors]) {
    const Space space = tree.space;
    const T* values = static_cast<const T*>(tree.leaves) + leaf_offset(point, space.dimensions);
    for (int r = 0; r < kQueries; ++r)
      for (int v = 0; v < kVectors; ++v) sums[r][v] = V{};
    int64_t j = 0;
    do {
#pragma GCC unroll 6
      for (int r = 0; r < kQueries; ++r)
#pragma GCC unroll 8
        for (int v = 0; v < kVectors; ++v)
          sums[r][v] = add(sums[r][v], load<V>(values + v * kLanes<T>) - queries[r][j], space);
      values += kLeafPoints;
    } while (++j < space.dimensions);
  }

  static PATREC_INLINE void of_leaf(const Tree& tree, int64_t leaf, const T* query, F32* keys) {
    constexpr int kVectors = kLeafPoints / kLanes<T> < 8 ? kLeafPoints / kLanes<T> : 8;
    for (int lane = 0; lane < kLeafPoints; lane += kVectors * kLanes<T>) {
      V sums[1][kVectors];
      of_points(tree, leaf * kLeafPoints + lane, &query, sums);
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; v += kParts) *keys++ = finish(sums[0] + v, tree.space);
    }
  }

  static PATREC_INLINE void of_boxes(Space space, const void* nodes, int64_t node, const T* query,
                                     F32 (&keys)[kFanOut / kWords]) {
    constexpr int kVectors = kFanOut / kLanes<T>;
    const T* lows = static_cast<const T*>(nodes) + node * space.dimensions * 2 * kFanOut;
    V sums[kVectors] = {};
    for (int64_t j = 0; j < space.dimensions; ++j, lows += 2 * kFanOut)
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) {
        const V low = load<V>(lows + v * kLanes<T>), high = load<V>(lows + kFanOut + v * kLanes<T>);
        const V q = splat(query[j]);
        sums[v] = add(sums[v], min(max(q, low), high) - q, space);
      }
    for (int v = 0; v < kFanOut / kWords; ++v) keys[v] = finish(sums + v * kParts, space);
  }
};

}  // namespace
}  // namespace patrec
