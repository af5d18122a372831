#include "kernels/lineup.h"

#include "kernels/float_keys.h"

namespace patrec {
namespace {

constexpr int kVectors = 2, kPoints = kRegisters == 32 ? kLineupTilePoints : 4;

template <Norm norm>
PATREC_INLINE void keys_of_tile(const LineupPoints& points, int64_t first, const float* queries,
                                I32 (&keys)[kPoints][kVectors]) {
  F32 sums[kPoints][kVectors] = {};
  const float* values = points.columns + first;
  int64_t j = 0;
  do {
#pragma GCC unroll 8
    for (int p = 0; p < kPoints; ++p)
      for (int v = 0; v < kVectors; ++v)
        sums[p][v] = Keys<float, norm>::add(sums[p][v], load<F32>(queries + v * kWords) - values[p],
                                            points.space);
    values += points.stride, queries += kLineupQueries;
  } while (++j < points.space.dimensions);
#pragma GCC unroll 8
  for (int p = 0; p < kPoints; ++p) {
    const int32_t tag = first + p < points.count ? first + p : INT32_MAX;
    for (int v = 0; v < kVectors; ++v) keys[p][v] = (I32(sums[p][v]) & ~points.id_mask) | tag;
  }
}

// Keys are not negative, so they order as their bits do. Each sinks through the places.
template <Norm norm>
void least_keys_under(const LineupPoints points, const float* queries, int places, int32_t* least) {
  for (int64_t first = 0; first < points.count; first += kPoints) {
    I32 keys[kPoints][kVectors];
    keys_of_tile<norm>(points, first, queries, keys);
    for (int place = 0; place < places; ++place)
#pragma GCC unroll 2
      for (int v = 0; v < kVectors; ++v) {
        int32_t* at = least + place * kLineupQueries + v * kWords;
        I32 held = load<I32>(at);
#pragma GCC unroll 8
        for (int p = 0; p < kPoints; ++p) {
          const I32 lower = min(held, keys[p][v]);
          keys[p][v] = max(held, keys[p][v]);
          held = lower;
        }
        store(at, held);
      }
  }
}

void least_keys(Norm norm, const LineupPoints& points, const float* queries, int places,
                int32_t* keys, float* sizes) {
  constexpr decltype(&least_keys_under<Norm::squares>) kByNorm[] = {
      least_keys_under<Norm::squares>, least_keys_under<Norm::absolute>,
      least_keys_under<Norm::largest>, least_keys_under<Norm::power>,
      least_keys_under<Norm::unequal>};
  for (int i = 0; i < places * kLineupQueries; i += kWords) store(keys + i, splat(INT32_MAX));
  for (int lane = 0; lane < kLineupQueries; lane += kVectors * kWords)
    kByNorm[int(norm)](points, queries + lane, places, keys + lane);
  for (int lane = 0; lane < kLineupQueries; lane += kWords) {
    F32 size = {};
    for (int64_t j = 0; j < points.space.dimensions; ++j)
      size = Keys<float, Norm::absolute>::add(size, load<F32>(queries + j * kLineupQueries + lane),
                                              points.space);
    store(sizes + lane, size);
  }
}

}  // namespace

template <>
const LineupKernels& table_for<LineupKernels, simd::kIsa>() {
  static constexpr LineupKernels kTable = {kWords, least_keys};
  return kTable;
}

}  // namespace patrec
