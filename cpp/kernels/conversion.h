// Turns rows, as users give them, into what the screens read: codes, panels and columns of floats.
#pragma once

#include "kernels/search_types.h"

namespace patrec {

// Two-byte codes lie within this of the origin, so that their squared distances fit in int32.
inline constexpr double kWideRadius = 22000;

// Takes a point to (point - centre) * scale. Centres are padded with zeros to a multiple of 16.
struct FrameView {
  int64_t dimensions;
  const double* centre;
  const float* float_centre;  // The same numbers, where they and the scale are floats, or null.
  double scale;
};

struct Rounded {
  float squared_residue;
  int32_t squared_codes;
  int32_t bias;  // As in byte_screen.h.
};

struct ConversionKernels {
  // For codes of one byte and of two: moves each framed row to the nearest place in the codes'
  // range, and rounds it. Row i gets its codes at codes + 2 * i * stride, and `stride` later the
  // same plus the offset. Both are padded with zeros to a whole vector.
  using Round = void (*)(const FrameView& frame, RowList rows, int8_t* codes, int64_t stride,
                         Rounded* rounded);
  Round round_narrow, round_wide;

  // Writes coordinate j of framed row i to columns[j * rows.count + i], clipped to ±limit. The
  // count is a multiple of 16.
  void (*to_columns)(const FrameView& frame, RowList rows, float limit, float* columns);

  // The same for rows of `words` four-byte words, unchanged. It reads each up to a multiple of 16.
  void (*words_to_columns)(RowList rows, int64_t words, void* columns);
};

}  // namespace patrec
