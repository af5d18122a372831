// The least keys of a packet of queries, one in each lane, which share every point that they read.
#pragma once

#include "kernels/float_screen.h"

namespace patrec {

inline constexpr int kPacketQueries = 16;

// A key gives up its lowest bits to say which point it is of. With more leaves, too few are left.
inline constexpr int kMostPacketLeaves = 128;

struct Packet {
  const void* queries;  // (dimensions, kPacketQueries)
  int k;
  int most_leaves;  // It gives up on a query that would need more.
  // Boxes and points are skipped beyond a query's k-th key * growth + margin.
  float growth, margin;
  int32_t* scratch;  // (k + 1) * kPacketQueries

  uint32_t* positions;           // (kPacketQueries, k): the points with the least keys, in order.
  float bounds[kPacketQueries];  // No other point has a lower key. Negative where it gave up.
  float sizes[kPacketQueries];   // Each query's sum of magnitudes.
};

struct PacketKernels {
  int lanes;

  // A tree of depth 0 has no boxes, and all of its leaves are read.
  using Search = void (*)(const Tree& tree, Packet& packet);
  Search (*get)(bool doubles, Norm norm);
};

}  // namespace patrec
