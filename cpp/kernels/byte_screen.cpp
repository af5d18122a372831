#include "kernels/byte_screen.h"

#include "kernels/candidates.h"
#include "kernels/tiles.h"
#include "simd/products.h"

namespace patrec {
namespace {

constexpr int kVectors = kRegisters / 8;  // Per query in a tile.
constexpr int kTilePoints = kVectors * kWords;

constexpr int kDoubles = kLanes<double>;

// Calls visit(from, j, lanes) on each kWords values. The last are padded with zeros.
template <class T, class Visit>
PATREC_INLINE void for_each_run(const T* values, int64_t count, Visit visit) {
  int64_t j = 0;
  for (; j + kWords <= count; j += kWords) visit(values + j, j, kWords);
  if (j == count) return;
  T tail[kWords];
  copy_padded<sizeof tail>(tail, values + j, (count - j) * sizeof(T));
  visit(tail, j, count - j);
}

template <bool wide, class T>
Rounded round_values(const T* values, int64_t count, const double* centre, double inverse_step,
                     int8_t* codes, int8_t* query_codes) {
  const auto scaled = [&](const T* from, int64_t j) {
    const F64 steps = (widen(from) - load<F64>(centre + j)) * inverse_step;
    return wide ? min(max(steps, splat(-1e100)), splat(1e100)) : steps;
  };
  double shrinkage = 1;
  if constexpr (wide) {
    F64 squares = {};
    for_each_run(values, count, [&](const T* from, int64_t j, int32_t) {
      const F64 low = scaled(from, j), high = scaled(from + kDoubles, j + kDoubles);
      squares += low * low + high * high;
    });
    shrinkage = kWideRadius / max(kWideRadius, __builtin_sqrt(total(squares)));
  }

  constexpr float kRounder = 0x1.8p23f;  // Adding it leaves the nearest integer in the low bits.
  F32 residue = {};
  I32 squares = {}, sum = {};
  for_each_run(values, count,
               [&](const T* from, int64_t j, int32_t lanes) __attribute__((always_inline)) {
                 const F64 low = scaled(from, j), high = scaled(from + kDoubles, j + kDoubles);
                 const F32 clipped = wide ? narrow(low * shrinkage, high * shrinkage)
                                          : min(max(narrow(low, high), splat<float>(-kCodeLimit)),
                                                splat<float>(kCodeLimit - 1));
                 const F32 shifted = clipped + kRounder, error = clipped - (shifted - kRounder);
                 const I32 code = I32(shifted) - I32(splat(kRounder));
                 residue += error * error;
                 squares += code * code;
                 if constexpr (wide) {
                   const auto shorts = __builtin_convertvector(code, Vec<int16_t, kWords>);
                   store(codes + 2 * j, shorts), store(query_codes + 2 * j, shorts);
                 } else {
                   sum += code;
                   store_bytes(codes + j, code);
                   store_bytes(query_codes + j, lane_numbers() < lanes ? code + kCodeOffset : 0);
                 }
               });
  const int32_t squared_codes = total(squares);
  return {total(residue), squared_codes, -(squared_codes / 2 + kCodeOffset * total(sum))};
}

template <bool wide>
Rounded round_to_codes(const void* values, Dtype dtype, int64_t count, const double* centre,
                       double inverse_step, int8_t* codes, int8_t* query_codes) {
  const auto run = [&](const auto* typed) {
    return round_values<wide>(typed, count, centre, inverse_step, codes, query_codes);
  };
  if (dtype == Dtype::float32) return run(static_cast<const float*>(values));
  if (dtype == Dtype::float64) return run(static_cast<const double*>(values));
  return run(static_cast<const uint8_t*>(values));
}

// Pairs need the points to be codes. Axes use the whole byte.
template <bool wide, bool in_pairs, int kQueries>
PATREC_INLINE void score_tile(const int8_t* points, int64_t groups, const int8_t* const* queries,
                              I32 (&scores)[kQueries][kVectors]) {
  for (int v = 0; v < kVectors; ++v)
    for (int r = 0; r < kQueries; ++r) scores[r][v] = load<I32>(points + v * kBytes);
  int64_t g = 0;
  // One or two groups are left for the plain loop.
  for (; in_pairs && g + 2 < groups; g += 2, points += 2 * kPanelGroupBytes)
#pragma GCC unroll 6
    for (int r = 0; r < kQueries; ++r) {
      const I32 query = splat(load<int32_t>(queries[r] + 4 * g));
      const I32 more = splat(load<int32_t>(queries[r] + 4 * g + 4));
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v)
        scores[r][v] =
            dot_bytes(scores[r][v], query, load<I32>(points + kPanelGroupBytes + v * kBytes), more,
                      load<I32>(points + 2 * kPanelGroupBytes + v * kBytes));
    }
  do {
    points += kPanelGroupBytes;
    I32 codes[kVectors];
    for (int v = 0; v < kVectors; ++v) codes[v] = load<I32>(points + v * kBytes);
#pragma GCC unroll 6
    for (int r = 0; r < kQueries; ++r) {
      const I32 query = splat(load<int32_t>(queries[r] + 4 * g));
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v)
        scores[r][v] = wide ? dot_shorts(scores[r][v], query, codes[v])
                            : dot_bytes(scores[r][v], query, codes[v]);
    }
  } while (++g < groups);
}

PATREC_INLINE const int8_t* tile_at(BytePanels panels, int64_t point) {
  return panels.data + (point >> 6) * (panels.groups + 1) * kPanelGroupBytes + 4 * (point & 63);
}
static_assert(kPanelPoints == 64);

template <class Scores>
PATREC_INLINE Scores squared_distance(int32_t squared_codes, Scores scores) {
  return max(squared_codes - scores - scores, Scores{});
}

PATREC_INLINE void append_winners(Probe& probe, const I32* scores, int64_t first, int64_t end) {
  Probe local = probe;
  for (int v = 0; v < kVectors; ++v, first += kWords)
    append(local, __builtin_convertvector(squared_distance(local.squared_codes, scores[v]), F32),
           lane_numbers() + int32_t(first),
           greater(scores[v], splat(local.losing_score)) & first_lanes(end - first));
  probe.count = local.count;
}

template <bool wide, int kQueries>
void scan_tiles(BytePanels panels, int64_t first, int64_t end, Probe* const* probes) {
  const int8_t* queries[kQueries];
  for (int r = 0; r < kQueries; ++r) queries[r] = static_cast<const int8_t*>(probes[r]->query);
  for (int64_t point = first; point < end; point += kTilePoints) {
    I32 scores[kQueries][kVectors];
    score_tile<wide, kPairsPay && !wide>(tile_at(panels, point), panels.groups, queries, scores);
    uint32_t winners = 0;
#pragma GCC unroll 6
    for (int r = 0; r < kQueries; ++r) {
      I32 best = scores[r][0];
      for (int v = 1; v < kVectors; ++v) best = max(best, scores[r][v]);
      winners |= uint32_t(greater(best, splat(probes[r]->losing_score)) != 0) << r;
    }
    if (!winners) continue;
    // A copy, since indexing the scores by a variable would keep them out of registers.
    I32 saved[kQueries][kVectors];
#pragma GCC unroll 6
    for (int r = 0; r < kQueries; ++r)
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) saved[r][v] = scores[r][v];
    for (; winners; winners &= winners - 1) {
      const int r = __builtin_ctz(winners);
      append_winners(*probes[r], saved[r], point, end);
    }
  }
}

template <bool wide>
void scan(BytePanels panels, int64_t first, int64_t end, Probe* const* probes, int64_t count) {
  for_tiles_of_panels(panels.data, (panels.groups + 1) * kPanelGroupBytes, first / kPanelPoints,
                      (end + kPanelPoints - 1) / kPanelPoints, count,
                      [&](auto size, int64_t i, int64_t panel, int64_t stop) {
                        scan_tiles<wide, size.value>(panels, panel * kPanelPoints,
                                                     min(end, stop * kPanelPoints), probes + i);
                      });
}

void score(BytePanels panels, const int8_t* queries, int64_t stride, int64_t count, int32_t* out) {
  const int64_t width = (panels.count + kPanelPoints - 1) / kPanelPoints * kPanelPoints;
  for (int64_t point = 0; point < panels.count; point += kTilePoints)
    for_tiles(count, [&](auto size, int64_t i) {
      const int8_t* rows[size.value];
      for (int r = 0; r < size.value; ++r) rows[r] = queries + (i + r) * stride;
      I32 scores[size.value][kVectors];
      score_tile<false, false>(tile_at(panels, point), panels.groups, rows, scores);
#pragma GCC unroll 6
      for (int r = 0; r < size.value; ++r)
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v)
          store(out + (i + r) * width + point + v * kWords, scores[r][v]);
    });
}

void key_rows(const int8_t* rows, int64_t groups, const uint32_t* ids, int64_t count,
              const int8_t* query, int32_t squared_codes, float* keys) {
  visit_rows(rows, 4 * (groups + 1), ids, count, [&](int64_t i, const int8_t* row) {
    I32 sum = {};
    for (int64_t j = 0; j < 4 * groups; j += kBytes)
      sum = dot_bytes(sum, load<I32>(query + j), load<I32>(row + 4 + j));
    keys[i] = squared_distance(squared_codes, load<int32_t>(row) + total(sum));
  });
}

template <bool with_lengths>
void rough_squares_of(Rows rows, const uint32_t* ids, int64_t count, const float* query,
                      float* distances, float* lengths) {
  const int64_t width = rows.features;
  visit_rows(static_cast<const float*>(rows.data), width, ids, count,
             [&](int64_t i, const float* row) {
               F32 sums[4] = {}, squares[4] = {};
               const auto add = [&](int v, F32 x, F32 q) {
                 sums[v] = multiply_add(x - q, x - q, sums[v]);
                 if (with_lengths) squares[v] = multiply_add(x, x, squares[v]);
               };
               int64_t j = 0;
               for (; j + 4 * kWords <= width; j += 4 * kWords)
                 for (int v = 0; v < 4; ++v)
                   add(v, load<F32>(row + j + v * kWords), load<F32>(query + j + v * kWords));
               for (; j + kWords <= width; j += kWords)
                 add(0, load<F32>(row + j), load<F32>(query + j));
               if (j < width) {
                 F32 x, q;
                 copy_padded<kBytes>(&x, row + j, 4 * (width - j));
                 copy_padded<kBytes>(&q, query + j, 4 * (width - j));
                 add(1, x, q);
               }
               distances[i] = total(sums[0] + sums[1] + (sums[2] + sums[3]));
               if (with_lengths)
                 lengths[i] = total(squares[0] + squares[1] + (squares[2] + squares[3]));
             });
}

void rough_squares(Rows rows, const uint32_t* ids, int64_t count, const float* query,
                   float* distances, float* lengths) {
  (lengths ? rough_squares_of<true> : rough_squares_of<false>)(rows, ids, count, query, distances,
                                                               lengths);
}

}  // namespace

template <>
const ByteKernels& table_for<ByteKernels, simd::kIsa>() {
  static constexpr ByteKernels kTable = {kCodeLimit,
                                         kCodeOffset,
                                         {1, round_to_codes<false>, scan<false>},
                                         {2, round_to_codes<true>, scan<true>},
                                         score,
                                         key_rows,
                                         rough_squares};
  return kTable;
}

}  // namespace patrec
