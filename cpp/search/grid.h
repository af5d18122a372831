// Rounding points to one or two bytes a dimension, and the two ways of storing the result.
#pragma once

#include <cmath>
#include <cstring>

#include "kernels/byte_screen.h"
#include "search/sample.h"

namespace patrec {

// Code c in dimension j stands for centre[j] + c * step. Values beyond the codes are clipped.
class Grid {
 public:
  Grid() = default;

  // Spans the sample, but for the share `trim` at each end: clipped tails buy finer steps.
  Grid(const ByteKernels& kernels, const Sample& sample, double trim);

  // Two-byte codes, which fill a ball around the sample's bulk instead of a box.
  static Grid wide(const ByteKernels& kernels, const Sample& sample);

  double step() const { return step_; }
  const CodeKernels& kernels() const { return *kernels_; }

  // Bytes that hold one point's codes, with the zeros that the kernels read after them.
  int64_t stride() const { return round_up(centre_.size() * kernels_->bytes, 64); }

  Rounded round(const void* point, Dtype dtype, int8_t* codes, int8_t* query_codes) const {
    return kernels_->round(point, dtype, dimensions_, centre_.data(), inverse_step_, codes,
                           query_codes);
  }

  // Bounds the distance from a clipped point to its codes, in steps, allowing for float32 rounding.
  double residue(const Rounded& rounded) const {
    return std::sqrt(rounded.squared_residue) * (1 + 1e-7 * (dimensions_ + 16)) + allowance_;
  }

 private:
  const CodeKernels* kernels_ = nullptr;
  Buffer<double> centre_;
  int64_t dimensions_ = 0;
  double step_ = 1, inverse_step_ = 1, allowance_ = 0;
};

// Each point is a bias and then its codes, in words of four bytes.
class CodeRows {
 public:
  CodeRows() = default;
  CodeRows(int64_t count, int64_t code_bytes)
      : groups_(divide_up(code_bytes, 4)), bytes_(count * 4 * (groups_ + 1)) {}

  void put(int64_t i, int32_t bias, const int8_t* codes) {
    std::memcpy(row(i), &bias, 4);
    std::memcpy(row(i) + 4, codes, 4 * groups_);
  }

  int8_t* row(int64_t i) const { return bytes_.data() + i * 4 * (groups_ + 1); }
  int64_t groups() const { return groups_; }
  int64_t bytes() const { return bytes_.bytes(); }

 private:
  int64_t groups_ = 0;
  Buffer<int8_t> bytes_;
};

class CodePanels {
 public:
  CodePanels() = default;
  CodePanels(int64_t count, int64_t code_bytes)
      : count_(count),
        groups_(divide_up(code_bytes, 4)),
        bytes_(divide_up(count, kPanelPoints) * panel_bytes()) {
    std::fill_n(bytes_.data() + bytes_.size() - panel_bytes(), panel_bytes(), 0);
  }

  void put(int64_t i, int32_t bias, const int8_t* codes) {
    int8_t* to = bytes_.data() + i / kPanelPoints * panel_bytes() + i % kPanelPoints * 4;
    std::memcpy(to, &bias, 4);
    for (int64_t g = 0, groups = groups_; g < groups; ++g)
      std::memcpy(to + (g + 1) * kPanelGroupBytes, codes + 4 * g, 4);
  }

  void put(int64_t i, const int8_t* code_row) {
    int32_t bias;
    std::memcpy(&bias, code_row, 4);
    put(i, bias, code_row + 4);
  }

  BytePanels view() const { return {bytes_.data(), count_, groups_}; }
  int64_t bytes() const { return bytes_.bytes(); }

 private:
  int64_t panel_bytes() const { return (groups_ + 1) * kPanelGroupBytes; }

  int64_t count_ = 0, groups_ = 0;
  Buffer<int8_t> bytes_;
};

}  // namespace patrec
