// Keys of a few points against many queries, with one query in each lane.
#pragma once

#include "kernels/float_screen.h"

namespace patrec {

inline constexpr int kLineupQueries = 32;
inline constexpr int kLineupTilePoints = 8;

struct LineupPoints {
  Space space;
  const float* columns;  // (dimensions, stride), where the stride is of whole tiles.
  int64_t count, stride;
  int32_t id_mask;  // The low bits of a key, which give way to its point's id.
};

struct LineupKernels {
  int lanes;
  // For queries (dimensions, kLineupQueries), writes the least keys in rising order, (places,
  // kLineupQueries), with INT32_MAX once the points run out. Sizes are each query's sum of
  // magnitudes.
  void (*least_keys)(Norm norm, const LineupPoints& points, const float* queries, int places,
                     int32_t* keys, float* sizes);
};

}  // namespace patrec
