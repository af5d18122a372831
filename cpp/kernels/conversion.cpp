#include "kernels/conversion.h"

#include "simd/packing.h"
#include "simd/products.h"

namespace patrec {
namespace {

using namespace simd;

// Reads framed rows, kWords coordinates at a time. Those past the last are zero.
template <class T, bool in_floats>
class Reader {
 public:
  explicit Reader(const FrameView& frame) : frame_(frame), float_scale_(frame.scale) {}

  PATREC_INLINE F32 whole(const void* row, int64_t j) const {
    return framed(static_cast<const T*>(row) + j, j);
  }

  PATREC_INLINE F32 any(const void* row, int64_t j) const {
    const int64_t left = frame_.dimensions - j;
    if (left >= kWords) return whole(row, j);
    if (left <= 0) return F32{};
    T tail[kWords];
    copy_padded<sizeof tail>(tail, static_cast<const T*>(row) + j, left * sizeof(T));
    return framed(tail, j);
  }

 private:
  PATREC_INLINE F32 framed(const T* from, int64_t j) const {
    if constexpr (in_floats) {
      return (load_floats(from) - load<F32>(frame_.float_centre + j)) * float_scale_;
    } else {
      const auto half = [&](int at) {
        return (widen(from + at) - load<F64>(frame_.centre + j + at)) * frame_.scale;
      };
      return narrow(half(0), half(kLanes<double>));
    }
  }

  FrameView frame_;
  float float_scale_;
};

template <class Visit>
PATREC_INLINE void with_reader(const FrameView& frame, Dtype dtype, Visit visit) {
  if (dtype == Dtype::float64) return visit(Reader<double, false>(frame));
  if (dtype == Dtype::float32)
    return frame.float_centre ? visit(Reader<float, true>(frame))
                              : visit(Reader<float, false>(frame));
  return frame.float_centre ? visit(Reader<uint8_t, true>(frame))
                            : visit(Reader<uint8_t, false>(frame));
}

PATREC_INLINE F32 clip(F32 values, float low, float high) {
  return min(max(values, splat(low)), splat(high));
}

// Adds the squared rounding errors to `residue`.
PATREC_INLINE I32 round_lanes(F32 values, F32& residue) {
  constexpr float kRounder = 0x1.8p23f;  // Adding it leaves the nearest integer in the low bits.
  const F32 shifted = values + kRounder, error = values - (shifted - kRounder);
  residue = multiply_add(error, error, residue);
  return I32(U32(shifted) - U32(splat(kRounder)));
}

// Calls visit(j, values) on each run of kVectors framed vectors.
template <int kVectors, class Read, class Visit>
PATREC_INLINE void for_each_run(const Read& read, const void* row, int64_t count, Visit visit) {
  F32 values[kVectors];
  int64_t j = 0;
  for (; j + kVectors * kWords <= count; j += kVectors * kWords) {
    for (int v = 0; v < kVectors; ++v) values[v] = read.whole(row, j + v * kWords);
    visit(j, values, false);
  }
  if (j == count) return;
#pragma GCC unroll 4
  for (int v = 0; v < kVectors; ++v) values[v] = read.any(row, j + v * kWords);
  visit(j, values, true);
}

template <class Read>
PATREC_INLINE Rounded round_to_bytes(const Read& read, const void* row, int64_t count, int8_t* out,
                                     int64_t stride) {
  F32 residues[2] = {};
  I32 products = {}, sums = {};
  for_each_run<4>(
      read, row, count,
      [&](int64_t j, const F32* values, bool last) __attribute__((always_inline)) {
        I32 words[4];
#pragma GCC unroll 4
        for (int v = 0; v < 4; ++v)
          words[v] = round_lanes(clip(values[v], -kCodeLimit, kCodeLimit - 1), residues[v & 1]);
        const I32 codes =
            pack_bytes(pack_shorts(words[0], words[1]), pack_shorts(words[2], words[3]));
        U8 raised = U8(codes) + uint8_t{kCodeOffset};
        if (last) raised = byte_numbers() < uint8_t(count - j) ? raised : 0;
        products = dot_bytes(products, I32(raised), codes);
        sums = dot_bytes(sums, splat(0x01010101), codes);
        store(out + j, codes), store(out + stride + j, raised);
      });
  const int32_t offsets = kCodeOffset * total(sums), squares = total(products) - offsets;
  return {total(residues[0] + residues[1]), squares, -(squares / 2 + offsets)};
}

template <class Read>
PATREC_INLINE Rounded round_to_shorts(const Read& read, const void* row, int64_t count, int8_t* out,
                                      int64_t stride) {
  constexpr float kFarthest = 1e15;  // Its squares can be summed.
  Rounded rounded;
  const auto pass = [&](float shrinkage) {
    F32 residues[2] = {}, lengths[2] = {};
    I32 squares = {};
    for_each_run<2>(read, row, count,
                    [&](int64_t j, const F32* values, bool) __attribute__((always_inline)) {
                      I32 words[2];
                      for (int v = 0; v < 2; ++v) {
                        const F32 moved = clip(values[v], -kFarthest, kFarthest) * shrinkage;
                        lengths[v] = multiply_add(moved, moved, lengths[v]);
                        words[v] = round_lanes(moved, residues[v]);
                      }
                      const I32 codes = pack_shorts(words[0], words[1]);
                      squares = dot_shorts(squares, codes, codes);
                      store(out + 2 * j, codes), store(out + stride + 2 * j, codes);
                    });
    const int32_t squared_codes = total(U32(squares));
    rounded = {total(residues[0] + residues[1]), squared_codes, -(squared_codes / 2)};
    return __builtin_sqrtf(total(lengths[0] + lengths[1]));
  };
  // Few rows lie outside the ball, and those are rounded again.
  if (const float length = pass(1); length > kWideRadius) pass(kWideRadius / length);
  return rounded;
}

template <bool wide>
void round_rows(const FrameView& frame, RowList rows, int8_t* codes, int64_t stride,
                Rounded* rounded) {
  const int64_t count = frame.dimensions;
  with_reader(frame, rows.dtype, [=](const auto read) {
    for (int i = 0; i < rows.count; ++i) {
      int8_t* out = codes + 2 * i * stride;
      rounded[i] = wide ? round_to_shorts(read, rows.rows[i], count, out, stride)
                        : round_to_bytes(read, rows.rows[i], count, out, stride);
    }
  });
}

template <class Load>
PATREC_INLINE void transpose_rows(RowList rows, int64_t words, void* columns, Load load_words) {
  for (int first = 0; first < rows.count; first += kWords)
    for (int64_t j = 0; j < words; j += kWords) {
      I32 square[kWords];
#pragma GCC unroll 16
      for (int i = 0; i < kWords; ++i) square[i] = load_words(rows.rows[first + i], j);
      transpose(square);
      int32_t* to = static_cast<int32_t*>(columns) + j * rows.count + first;
#pragma GCC unroll 16
      for (int i = 0; i < kWords; ++i)
        if (j + i < words) store(to + i * rows.count, square[i]);
    }
}

void to_columns(const FrameView& frame, RowList rows, float limit, float* columns) {
  with_reader(frame, rows.dtype, [&](const auto read) {
    transpose_rows(rows, frame.dimensions, columns,
                   [&](const void* row, int64_t j) __attribute__((always_inline)) {
                     return I32(clip(read.any(row, j), -limit, limit));
                   });
  });
}

void words_to_columns(RowList rows, int64_t words, void* columns) {
  transpose_rows(rows, words, columns, [](const void* row, int64_t j) {
    return load<I32>(static_cast<const char*>(row) + 4 * j);
  });
}

}  // namespace

template <>
const ConversionKernels& table_for<ConversionKernels, simd::kIsa>() {
  static constexpr ConversionKernels kTable = {round_rows<false>, round_rows<true>, to_columns,
                                               words_to_columns};
  return kTable;
}

}  // namespace patrec
