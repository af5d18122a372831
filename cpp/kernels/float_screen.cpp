#include "kernels/float_screen.h"

#include "kernels/candidates.h"
#include "kernels/tiles.h"
#include "simd/products.h"

namespace patrec {
namespace {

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
    const int64_t lane = point & (kLeafPoints - 1);
    const T* values = static_cast<const T*>(tree.leaves) + (point - lane) * space.dimensions + lane;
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

template <class T, Norm norm, int kQueries>
void scan_tiles(const Tree& tree, int64_t first, int64_t end, Probe* const* probes) {
  using K = Keys<T, norm>;
  constexpr int kVectors = kRegisters == 32 && kLeafPoints / kLanes<T> >= 4 ? 4 : 2;
  const T* queries[kQueries];
  for (int r = 0; r < kQueries; ++r) queries[r] = static_cast<const T*>(probes[r]->query);
  for (int64_t point = first; point < end; point += kVectors * kLanes<T>) {
    Vec<T> sums[kQueries][kVectors];
    K::of_points(tree, point, queries, sums);
#pragma GCC unroll 6
    for (int r = 0; r < kQueries; ++r)
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; v += K::kParts) {
        const F32 keys = K::finish(sums[r] + v, tree.space);
        const int64_t at = point + v * kLanes<T>;
        if (const uint32_t within = at_most(keys, splat(probes[r]->limit))) [[unlikely]]
          append(*probes[r], keys, lane_numbers() + int32_t(at), within & first_lanes(end - at));
      }
  }
}

template <class T, Norm norm>
void scan(const Tree& tree, int64_t first, int64_t end, Probe* const* probes, int64_t count) {
  for_tiles_of_panels(tree.leaves, tree.space.dimensions * kLeafPoints * sizeof(T),
                      first / kLeafPoints, (end + kLeafPoints - 1) / kLeafPoints, count,
                      [&](auto size, int64_t i, int64_t leaf, int64_t stop) {
                        scan_tiles<T, norm, size.value>(tree, leaf * kLeafPoints,
                                                        min(end, stop * kLeafPoints), probes + i);
                      });
}

template <class T, Norm norm>
void box_keys(Space space, const void* nodes, int64_t first, int64_t end, const void* query,
              float* out) {
  for (int64_t node = first; node < end; ++node, out += kFanOut) {
    F32 keys[kFanOut / kWords];
    Keys<T, norm>::of_boxes(space, nodes, node, static_cast<const T*>(query), keys);
    for (int v = 0; v < kFanOut / kWords; ++v) store(out + v * kWords, keys[v]);
  }
}

template <class T, Norm norm>
class Descender {
 public:
  Descender(const Tree& tree, Probe& probe, Descent& descent)
      : tree_(tree),
        probe_(probe),
        descent_(descent),
        tighten_at_(descent.k == 1 ? kWords : max(descent.k, descent.opening)) {}

  bool visit(int level, int64_t node) {
    const Level& children = tree_.levels[level];
    F32 keys[kChildVectors];
    K::of_boxes(tree_.space, children.nodes, node, static_cast<const T*>(probe_.query), keys);
    // Each key gives up its lowest bits to its child's number, so one minimum finds both.
    I32 waiting[kChildVectors];
    for (int v = 0; v < kChildVectors; ++v) {
      const I32 child = lane_numbers() + v * kWords;
      const I32 tagged = (I32(keys[v]) & -kFanOut) | child;
      waiting[v] = child < int32_t(children.boxes - node * kFanOut) ? tagged : kDone;
    }
    while (true) {
      I32 nearest = waiting[0];
      for (int v = 1; v < kChildVectors; ++v) nearest = min(nearest, waiting[v]);
      if (!greater(splat(load<int32_t>(&probe_.limit) + kFanOut), nearest)) return true;
      const int32_t next = least(nearest);
      for (int v = 0; v < kChildVectors; ++v) waiting[v] = waiting[v] == next ? kDone : waiting[v];
      const int64_t child = node * kFanOut + (next & (kFanOut - 1));
      if (!(level ? visit(level - 1, child) : screen_leaf(child))) return false;
    }
  }

  PATREC_INLINE void tighten() {
    const float kth = kth_key(probe_.keys, probe_.count, descent_.k, descent_.scratch);
    probe_.limit = min(probe_.limit, kth * descent_.growth + descent_.margin);
    keep_between(probe_, kBelowAllKeys, probe_.limit);
    settled_ = probe_.count;
    tighten_at_ = settled_ + settled_ / 2 + 1;
  }

  void finish() {
    if (probe_.count > max(settled_, descent_.k + descent_.k / 4)) tighten();
  }

 private:
  using K = Keys<T, norm>;
  static constexpr int kChildVectors = kFanOut / kWords;

  static constexpr int32_t kDone = INT32_MAX;

  PATREC_INLINE bool screen_leaf(int64_t leaf) {
    if (probe_.count + kLeafPoints > descent_.capacity) return false;
    ++descent_.leaves_visited;
    Probe probe = probe_;
    const T* query = static_cast<const T*>(probe.query);
    F32 keys[kLeafPoints / kWords];
    K::of_leaf(tree_, leaf, query, keys);
    // One neighbour's limit comes straight from the registers.
    if (descent_.k == 1) {
      F32 lowest = keys[0];
      for (const F32& some : keys) lowest = min(lowest, some);
      probe_.limit = min(probe_.limit, least(lowest) * descent_.growth + descent_.margin);
    }
    for (int v = 0; v < kLeafPoints / kWords; ++v) {
      const int64_t at = leaf * kLeafPoints + v * kWords;
      append(probe, keys[v], lane_numbers() + int32_t(at),
             at_most(keys[v], splat(probe_.limit)) & first_lanes(tree_.count - at));
    }
    probe_.count = probe.count;
    if (probe.count >= tighten_at_) tighten();
    return true;
  }

  const Tree& tree_;
  Probe& probe_;
  Descent& descent_;
  int64_t tighten_at_;
  int64_t settled_ = 0;
};

template <class T, Norm norm>
bool descend(const Tree& tree, Probe& probe, Descent& descent) {
  Descender<T, norm> descender(tree, probe, descent);
  if (!descender.visit(tree.depth - 1, 0)) return false;
  descender.finish();
  return true;
}

// Tracks each lane's two least keys, which is enough to know the winner and how close it was.
template <class T, Norm norm, int kQueries, int kVectors>
void single_out_tile(const Tree& tree, const T* const* queries, Descent descent, int32_t* winners) {
  using K = Keys<T, norm>;

  F32 best[kQueries], second[kQueries];
  I32 places[kQueries] = {};
  for (int r = 0; r < kQueries; ++r) best[r] = second[r] = splat(__builtin_inff());
  for (int64_t point = 0; point < tree.count; point += kVectors * kLanes<T>) {
    Vec<T> sums[kQueries][kVectors];
    K::of_points(tree, point, queries, sums);
#pragma GCC unroll 2
    for (int v = 0; v < kVectors; v += K::kParts) {
      const I32 at = lane_numbers() + int32_t(point + v * kLanes<T>);
#pragma GCC unroll 6
      for (int r = 0; r < kQueries; ++r) {
        const F32 keys =
            at < int32_t(tree.count) ? K::finish(sums[r] + v, tree.space) : __builtin_inff();
        second[r] = min(second[r], max(best[r], keys));
        places[r] = keys < best[r] ? at : places[r];
        best[r] = min(best[r], keys);
      }
    }
  }
#pragma GCC unroll 6
  for (int r = 0; r < kQueries; ++r) {
    const F32 limit = splat(least(best[r]) * descent.growth + descent.margin);
    const uint32_t close = at_most(best[r], limit);
    const bool clear = !(close & (close - 1)) & !at_most(second[r], limit) & (limit[0] < 1e38f);
    winners[r] = clear ? places[r][__builtin_ctz(close)] : -1;
  }
}

template <class T, Norm norm>
void single_out(const Tree& tree, const void* rows, const uint32_t* ids, int64_t count,
                Descent descent, int32_t* winners) {
  for_tiles(count, [&](auto size, int64_t i) {
    const T* queries[size.value];
    for (int r = 0; r < size.value; ++r)
      queries[r] = static_cast<const T*>(rows) + ids[i + r] * tree.space.dimensions;
    constexpr int kNarrow = Keys<T, norm>::kParts, kWide = kRegisters == 32 ? 2 : kNarrow;
    if (tree.count <= kWords)
      return single_out_tile<T, norm, size.value, kNarrow>(tree, queries, descent, winners + i);
    single_out_tile<T, norm, size.value, kWide>(tree, queries, descent, winners + i);
  });
}

template <class T, Norm norm>
constexpr NormKernels kKernels = {scan<T, norm>, box_keys<T, norm>, descend<T, norm>,
                                  single_out<T, norm>};

template <class T>
constexpr const NormKernels* kByNorm[] = {&kKernels<T, Norm::squares>, &kKernels<T, Norm::absolute>,
                                          &kKernels<T, Norm::largest>, &kKernels<T, Norm::power>,
                                          &kKernels<T, Norm::unequal>};

const NormKernels& get(bool doubles, Norm norm) {
  return *(doubles ? kByNorm<double> : kByNorm<float>)[int(norm)];
}

}  // namespace

template <>
const FloatKernels& table_for<FloatKernels, simd::kIsa>() {
  static constexpr FloatKernels kTable = {get};
  return kTable;
}

}  // namespace patrec
