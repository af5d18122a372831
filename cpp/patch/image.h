// Views of the caller's pixels.
#pragma once

#include <cstddef>
#include <cstdint>

namespace patrec::patch {

// The kernels pack four 8-bit channels into each 32-bit lane, and call that a group.
inline constexpr int kMaxChannels = 16;

enum class Sample { uint8, uint16, float32, float64 };

// (height, width, channels), with strides in bytes.
struct Image {
  char* data;
  Sample sample;
  ptrdiff_t height, width;
  int channels;
  ptrdiff_t row_stride, pixel_stride, channel_stride;
};

// Rows to work on, and those beside them. Past the rows and columns given, the last one repeats.
struct Band {
  Image above, rows, below;
};

enum class Status { done, out_of_range, out_of_memory };

}  // namespace patrec::patch
