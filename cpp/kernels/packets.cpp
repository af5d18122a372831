#include "kernels/packets.h"

#include "kernels/float_keys.h"

namespace patrec {
namespace {

// Searches for kWords of a packet's queries. Keys are not negative, so they order as their bits do.
template <class T, Norm norm>
class LaneSearch {
 public:
  LaneSearch(const Tree& tree, Packet& packet, int first_lane)
      : tree_(tree),
        packet_(packet),
        queries_(static_cast<const T*>(packet.queries) + first_lane),
        first_lane_(first_lane),
        tag_mask_(int32_t(~0u >> __builtin_clz(packet.most_leaves * kLeafPoints - 1))) {}

  void run() {
    for (int place = 0; place <= packet_.k; ++place) store(least(place), splat(INT32_MAX));
    if (tree_.depth) {
      // Each query's own leaf comes first, and gives it a limit.
      store(leaves_, splat(-1));
      read_homes(tree_.depth - 1, 0, first_lanes(kWords));
      homes_ = load<I32>(leaves_);
      if (!visit(tree_.depth - 1, 0)) return store(packet_.bounds + first_lane_, splat(-1.0f));
    } else {
      for (int64_t leaf = 0; leaf * kLeafPoints < tree_.count; ++leaf) read_leaf<false>(leaf);
    }
    report();
  }

 private:
  using K = Keys<T, norm>;
  using V = Vec<T>;
  static constexpr int kParts = K::kParts, kTile = kRegisters == 32 || kParts == 1 ? 8 : 4;
  static constexpr int32_t kInfinityBits = 0x7F800000;

  int32_t* least(int place) const { return packet_.scratch + place * kWords; }

  // Keys of kTile points or boxes, whose values for one dimension are `stride` from the next's.
  template <class Difference>
  PATREC_INLINE void keys_of(const T* values, int stride, F32* keys, Difference difference) const {
    const Space space = tree_.space;
    const T* queries = queries_;
    V sums[kTile][kParts] = {};
    int64_t j = 0;
    do {
#pragma GCC unroll 8
      for (int i = 0; i < kTile; ++i)
        for (int part = 0; part < kParts; ++part)
          sums[i][part] = K::add(
              sums[i][part], difference(load<V>(queries + part * kLanes<T>), values + i), space);
      values += stride, queries += kPacketQueries;
    } while (++j < space.dimensions);
#pragma GCC unroll 8
    for (int i = 0; i < kTile; ++i) keys[i] = K::finish(sums[i], space);
  }

  // Returns the number of children.
  PATREC_INLINE int keys_of_boxes(int level, int64_t node, F32 (&keys)[kFanOut]) const {
    const Level& children = tree_.levels[level];
    const int count = min<int64_t>(kFanOut, children.boxes - node * kFanOut);
    const T* lows =
        static_cast<const T*>(children.nodes) + node * tree_.space.dimensions * 2 * kFanOut;
    for (int child = 0; child < count; child += kTile)
      keys_of(lows + child, 2 * kFanOut, keys + child, [](V query, const T* low) {
        return min(max(query, splat(*low)), splat(low[kFanOut])) - query;
      });
    return count;
  }

  void read_homes(int level, int64_t node, uint32_t lanes) {
    F32 keys[kFanOut];
    const int count = keys_of_boxes(level, node, keys);
    I32 nearest = splat(INT32_MAX);
    for (int child = 0; child < count; ++child)
      nearest = min(nearest, (I32(keys[child]) & -kFanOut) | child);
    nearest &= kFanOut - 1;
    while (lanes) {
      const int32_t child = nearest[__builtin_ctz(lanes)];
      const uint32_t same = lanes & ~greater(nearest ^ child, I32{});
      lanes &= ~same;
      level ? read_homes(level - 1, node * kFanOut + child, same)
            : read_leaf<false>(node * kFanOut + child);
    }
  }

  bool visit(int level, int64_t node) {
    F32 keys[kFanOut];
    const int count = keys_of_boxes(level, node, keys);
    uint32_t wanted = 0;
    for (int child = 0; child < count; ++child)
      wanted |= uint32_t(at_most(keys[child], limits_) != 0) << child;
    for (; wanted; wanted &= wanted - 1) {
      if (!at_most(keys[__builtin_ctz(wanted)], limits_)) continue;
      const int64_t child = node * kFanOut + __builtin_ctz(wanted);
      if (level) {
        if (!visit(level - 1, child)) return false;
      } else if (!any(homes_ == int32_t(child))) {
        if (leaf_count_ == packet_.most_leaves) return false;
        packet_.k > 2 ? read_leaf<true>(child) : read_leaf<false>(child);
      }
    }
    return true;
  }

  template <bool skips>
  void read_leaf(int64_t leaf) {
    const T* values =
        static_cast<const T*>(tree_.leaves) + leaf * kLeafPoints * tree_.space.dimensions;
    const int count = min<int64_t>(kLeafPoints, tree_.count - leaf * kLeafPoints);
    const int places = packet_.k + 1;
    int32_t* const held = least(0);
    const int32_t kept_bits = ~tag_mask_, first_tag = leaf_count_ * kLeafPoints;
    leaves_[leaf_count_++] = leaf;
    for (int first = 0; first < count; first += kTile) {
      F32 keys[kTile];
      keys_of(values + first, kLeafPoints, keys, [](V query, const T* x) { return query - *x; });
      if constexpr (skips) {
        F32 lowest = keys[0];
#pragma GCC unroll 8
        for (int i = 1; i < kTile; ++i) lowest = min(lowest, keys[i]);
        if (!at_most(lowest, limits_)) continue;
      }
      I32 tagged[kTile];
      const I32 tag = splat(first_tag + first);
#pragma GCC unroll 8
      for (int i = 0; i < kTile; ++i) tagged[i] = (I32(keys[i]) & kept_bits) | tag | i;
      if (first + kTile > count) [[unlikely]]
#pragma GCC unroll 8
        for (int i = 1; i < kTile; ++i) tagged[i] |= first + i < count ? 0 : INT32_MAX;
      for (int place = 0; place < places; ++place) keep_least(tagged, held + place * kWords);
    }
    if (!tree_.depth) return;
    const I32 kth = min(load<I32>(least(packet_.k - 1)) | tag_mask_, splat(kInfinityBits));
    limits_ = F32(kth) * packet_.growth + packet_.margin;
  }

  // Leaves the least of all in `held`, which comes last so that tiles need not wait for each other.
  static PATREC_INLINE void keep_least(I32 (&keys)[kTile], int32_t* held) {
    I32 lowest = keys[0];
#pragma GCC unroll 8
    for (int i = 0; i < kTile; ++i) {
      const I32 next = i + 1 < kTile ? keys[i + 1] : load<I32>(held);
      keys[i] = max(lowest, next);
      lowest = min(lowest, next);
    }
    store(held, lowest);
  }

  void report() const {
    const int k = packet_.k;
    const int32_t tag_mask = tag_mask_;
    uint32_t* __restrict positions = packet_.positions + first_lane_ * k;
    for (int place = 0; place < k; ++place)
      for (int lane = 0; lane < kWords; ++lane) {
        const uint32_t tag = least(place)[lane] & tag_mask;
        positions[lane * k + place] = leaves_[tag / kLeafPoints] * kLeafPoints + tag % kLeafPoints;
      }
    store(packet_.bounds + first_lane_, min(load<I32>(least(k)) & ~tag_mask, I32(limits_)));
    if constexpr (kParts == 1) {
      F32 sizes = {};
      for (int64_t j = 0; j < tree_.space.dimensions; ++j)
        sizes = Keys<T, Norm::absolute>::add(sizes, load<V>(queries_ + j * kPacketQueries), {});
      store(packet_.sizes + first_lane_, sizes);
    }
  }

  const Tree& tree_;
  Packet& packet_;
  const T* queries_;
  int first_lane_;
  int32_t tag_mask_;
  F32 limits_ = splat(__builtin_inff());
  I32 homes_;
  int leaf_count_ = 0;
  int32_t leaves_[kMostPacketLeaves];
};

template <class T, Norm norm>
void search(const Tree& tree, Packet& packet) {
  for (int lane = 0; lane < kPacketQueries; lane += kWords)
    LaneSearch<T, norm>(tree, packet, lane).run();
}

template <class T>
constexpr PacketKernels::Search kByNorm[] = {search<T, Norm::squares>, search<T, Norm::absolute>,
                                             search<T, Norm::largest>, search<T, Norm::power>};

PacketKernels::Search get(bool doubles, Norm norm) {
  return (doubles ? kByNorm<double> : kByNorm<float>)[int(norm)];
}

}  // namespace

template <>
const PacketKernels& table_for<PacketKernels, simd::kIsa>() {
  static constexpr PacketKernels kTable = {kWords, get};
  return kTable;
}

}  // namespace patrec
