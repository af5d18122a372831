#include "kernels/exact.h"

#include "kernels/prefetch.h"
#include "simd/lanes.h"

namespace patrec {
namespace {

using namespace simd;

constexpr int kDoubles = kLanes<double>;

template <class Visit>
PATREC_INLINE auto with_values(Rows rows, Visit visit) {
  if (rows.dtype == Dtype::float32) return visit(static_cast<const float*>(rows.data));
  if (rows.dtype == Dtype::float64) return visit(static_cast<const double*>(rows.data));
  return visit(static_cast<const uint8_t*>(rows.data));
}

void load_rows(Rows rows, int64_t first, int64_t count, double* out, int64_t stride) {
  with_values(rows, [&](const auto* values) {
    for (int64_t i = 0; i < count; ++i) {
      const auto* __restrict row = values + (first + i) * rows.features;
      double* __restrict to = out + i * stride;
      for (int64_t j = 0; j < rows.features; ++j) to[j] = row[j];
    }
  });
}

// Without their signs, floats order as integers do, with NaN above infinity.
template <class Bits, class T>
bool magnitudes_within(const void* data, int64_t first, int64_t end, T limit) {
  Bits largest = 0;
  for (int64_t i = first; i < end; ++i)
    largest = max<Bits>(largest, load<Bits>(static_cast<const T*>(data) + i) << 1);
  return largest <= Bits(load<Bits>(&limit) << 1);
}

bool bounded(Rows rows, int64_t first, int64_t count, double limit) {
  const int64_t begin = first * rows.features, end = begin + count * rows.features;
  if (rows.dtype == Dtype::uint8) return true;
  if (rows.dtype == Dtype::float64)
    return magnitudes_within<uint64_t>(rows.data, begin, end, limit);
  return magnitudes_within<uint32_t>(rows.data, begin, end, float(min<double>(limit, __FLT_MAX__)));
}

PATREC_INLINE double magnitude(double x) { return __builtin_fabs(x); }
PATREC_INLINE F64 magnitude(F64 x) { return F64(Vec<uint64_t>(x) & (~uint64_t{0} >> 1)); }

PATREC_INLINE double raised(double x, double p) { return __builtin_pow(x, p); }
PATREC_INLINE F64 raised(F64 x, double p) {
  for (int lane = 0; lane < kDoubles; ++lane) x[lane] = raised(x[lane], p);
  return x;
}

constexpr auto kAdd = [](auto a, auto b) { return a + b; };

// Eight running sums over at most 128 terms, as numpy.sum keeps.
template <class T, class U, class Term, class Join>
PATREC_INLINE double sum_run(const T* x, const U* q, int64_t count, Term term, Join join) {
  double sum = 0;
  int64_t j = 0;
  if (count >= 8) {
    F64 sums[8 / kDoubles] = {};
    for (; j + 8 <= count; j += 8)
      for (int part = 0; part < 8 / kDoubles; ++part) {
        const int64_t at = j + part * kDoubles;
        sums[part] = join(sums[part], term(widen(x + at), widen(q + at)));
      }
    const auto pair = [&](int i) {
      return join(sums[i / kDoubles][i % kDoubles], sums[i / kDoubles][i % kDoubles + 1]);
    };
    sum = join(join(pair(0), pair(2)), join(pair(4), pair(6)));
  }
  for (; j < count; ++j) sum = join(sum, term(double(x[j]), double(q[j])));
  return sum;
}

// One row for each lane of a vector.
template <class T>
struct Tile {
  const T* rows[kDoubles];

  PATREC_INLINE Tile operator+(int64_t offset) const {
    Tile moved;
    for (int r = 0; r < kDoubles; ++r) moved.rows[r] = rows[r] + offset;
    return moved;
  }
};

// The same sums for a tile of rows, which need not wait for each other.
template <class T, class Term, class Join>
PATREC_INLINE F64 sum_run(const Tile<T>& x, const double* q, int64_t count, Term term, Join join) {
  constexpr int kParts = 8 / kDoubles;
  F64 sums[8] = {};
  int64_t j = 0;
  for (; j + 8 <= count; j += 8)
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) {
      const int64_t at = j + i % kParts * kDoubles;
      sums[i] = join(sums[i], term(widen(x.rows[i / kParts] + at), widen(q + at)));
    }
#pragma GCC unroll 3
  for (int size = 4; size; size /= 2)
#pragma GCC unroll 4
    for (int i = 0; i < size; ++i) sums[i] = join_neighbours(sums[2 * i], sums[2 * i + 1], join);
  for (; j < count; ++j) {
    F64 column;
    for (int r = 0; r < kDoubles; ++r) column[r] = x.rows[r][j];
    sums[0] = join(sums[0], term(column, splat(q[j])));
  }
  return sums[0];
}

template <class X, class U, class Term, class Join>
auto sum_halves(X x, const U* q, int64_t count, Term term, Join join)
    -> decltype(sum_run(x, q, count, term, join)) {
  if (count <= 128) return sum_run(x, q, count, term, join);
  const int64_t half = count / 16 * 8;
  return join(sum_halves(x, q, half, term, join),
              sum_halves(x + half, q + half, count - half, term, join));
}

// Calls run(sum), where sum(x, q) combines the differences of two rows, or of a tile and a row.
template <class Run>
PATREC_INLINE void with_norm(Norm norm, double p, int64_t width, Run run) {
  const auto with = [&](auto term, auto join) {
    run([=](const auto& x, const auto* q) __attribute__((always_inline)) {
      return width <= 128 ? sum_run(x, q, width, term, join) : sum_halves(x, q, width, term, join);
    });
  };
  const auto gap = [](auto x, auto q) { return magnitude(x - q); };
  switch (norm) {
    case Norm::squares:
      return with([](auto x, auto q) { return (x - q) * (x - q); }, kAdd);
    case Norm::absolute:
      return with(gap, kAdd);
    case Norm::largest:
      return with(gap, [](auto a, auto b) { return max(a, b); });
    case Norm::power:
      return with([=](auto x, auto q) { return raised(gap(x, q), p); }, kAdd);
    case Norm::unequal:
      return with([](auto x, auto q) { return x != q ? decltype(x){} + 1 : decltype(x){}; }, kAdd);
  }
}

void combine(Norm norm, double p, Rows rows, const uint32_t* ids, int64_t count,
             const double* query, double* out) {
  constexpr int64_t kPrefetchedBytes = 256;
  const int64_t width = rows.features;
  with_norm(norm, p, width, [&](auto sum) {
    with_values(rows, [&]<class T>(const T* values) {
      const auto row = [&](int64_t i) { return values + (ids ? ids[i] : i) * width; };
      int64_t i = 0, fetched = ids ? 0 : count;
      const auto fetch_ahead = [&] {
        for (; fetched < min(count, i + 16); ++fetched)
          prefetch(row(fetched), min<int64_t>(width * sizeof(T), kPrefetchedBytes));
      };
      for (; width >= 8 && 2 * (count - i) > kDoubles; i += kDoubles) {
        fetch_ahead();
        Tile<T> tile;
        for (int r = 0; r < kDoubles; ++r) tile.rows[r] = row(min(i + r, count - 1));
        const F64 sums = sum(tile, query);
        if (i + kDoubles <= count) {
          store(out + i, sums);
        } else {
          for (int r = 0; i + r < count; ++r) out[i + r] = sums[r];
        }
      }
      for (; i < count; ++i) {
        fetch_ahead();
        out[i] = sum(row(i), query);
      }
    });
  });
}

void combine_pairs(Norm norm, double p, Rows a, const uint32_t* a_ids, Rows b,
                   const uint32_t* b_ids, int64_t count, double* out) {
  const int64_t width = a.features;
  with_norm(norm, p, width, [&](auto sum) {
    const auto run = [&](const auto* x) {
      const auto* q = static_cast<decltype(x)>(b.data);
      for (int64_t i = 0; i < count; ++i) out[i] = sum(x + a_ids[i] * width, q + b_ids[i] * width);
    };
    if (a.dtype == Dtype::float32) return run(static_cast<const float*>(a.data));
    run(static_cast<const double*>(a.data));
  });
}

double dot(const double* a, const double* b, int64_t count) {
  return sum_halves(a, b, count, [](auto x, auto q) { return x * q; }, kAdd);
}

template <int kRows>
void transform_strip(const double* in, int64_t inputs, const double* strip, double* out,
                     int64_t stride) {
  for (int column = 0; column < kStripColumns; column += 2 * kDoubles) {
    F64 sums[kRows][2] = {};
    for (int64_t j = 0; j < inputs; ++j)
      for (int r = 0; r < kRows; ++r)
        for (int v = 0; v < 2; ++v)
          sums[r][v] +=
              in[r * stride + j] * load<F64>(strip + j * kStripColumns + column + v * kDoubles);
    for (int r = 0; r < kRows; ++r)
      for (int v = 0; v < 2; ++v) store(out + r * stride + column + v * kDoubles, sums[r][v]);
  }
}

void transform(const double* in, int64_t count, int64_t inputs, const double* matrix,
               int64_t strips, double* out, int64_t stride) {
  for (int64_t s = 0; s < strips; ++s, matrix += inputs * kStripColumns, out += kStripColumns) {
    int64_t i = 0;
    for (; i + 4 <= count; i += 4)
      transform_strip<4>(in + i * stride, inputs, matrix, out + i * stride, stride);
    for (; i < count; ++i)
      transform_strip<1>(in + i * stride, inputs, matrix, out + i * stride, stride);
  }
}

}  // namespace

template <>
const ExactKernels& table_for<ExactKernels, simd::kIsa>() {
  static constexpr ExactKernels kTable = {load_rows,     bounded, combine,
                                          combine_pairs, dot,     transform};
  return kTable;
}

}  // namespace patrec
