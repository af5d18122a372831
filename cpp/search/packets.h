// Answers queries a packet at a time: k points by their keys, then those points' exact distances,
// then the proof that no other point is as near. Ties, and what rounding makes ties, fail it.
#pragma once

#include <vector>

#include "kernels/packets.h"
#include "search/engine.h"
#include "search/frame.h"
#include "search/key_scale.h"

namespace patrec {

// Points in leaves, as packets read them.
struct PacketSource {
  const Distance& distance;
  const Tree& tree;
  const KeyScale& scale;
  const Frame* frame;   // That took the points to the leaves' floats. Null for leaves of doubles.
  const uint32_t* ids;  // Of each position, where the leaves hold the points' own values.
  const double* rows;   // Otherwise those values, with positions as ids.
  int most_leaves;      // At least kPacketQueries, where the tree has boxes.
};

// Whether packets can search under this distance. Keys that count unequal values tie too often.
inline bool suits_packets(const Distance& distance, int64_t k) {
  return !distance.embeds() && distance.norm() != Norm::unequal && k != kEvery;
}

// Pairs of vector operations that a packet spends on a point.
double packet_operations(const Distance& distance, bool doubles, int64_t k);

// Delivers what it can, and returns the rows of the other queries.
std::vector<uint32_t> answer_in_packets(const PacketSource& source, Batch& batch);

}  // namespace patrec
