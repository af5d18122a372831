#include "search/grid.h"

#include <cmath>
#include <vector>

namespace patrec {
namespace {

struct Ranges {
  std::vector<double> lows, highs;
};

// Each dimension's range, once `skipped` values are left out at either end.
Ranges trimmed_ranges(const Sample& sample, int64_t skipped) {
  const int64_t dimensions = sample.dimensions;
  // Rows of the running extremes, the most extreme first. Each point sinks through them.
  std::vector<double> lows((skipped + 1) * dimensions, kInfinity), sinking(dimensions);
  std::vector<double> highs(lows.size(), -kInfinity);
  const auto sink = [&](const double* point, std::vector<double>& rows, auto beyond) {
    std::copy_n(point, dimensions, sinking.begin());
    for (double* row = rows.data(); row < rows.data() + rows.size(); row += dimensions)
      for (int64_t j = 0; j < dimensions; ++j) {
        const double held = row[j], value = sinking[j];
        row[j] = beyond(value, held) ? value : held;
        sinking[j] = beyond(held, value) ? value : held;
      }
  };
  for (int64_t i = 0; i < sample.count; ++i) {
    sink(sample.point(i), lows, std::less());
    sink(sample.point(i), highs, std::greater());
  }
  return {{lows.end() - dimensions, lows.end()}, {highs.end() - dimensions, highs.end()}};
}

}  // namespace

Grid::Grid(const ByteKernels& kernels, const Sample& sample, double trim)
    : kernels_(&kernels.narrow),
      centre_(round_up(sample.dimensions, 16), 0),
      dimensions_(sample.dimensions),
      allowance_(1e-5 * std::sqrt(dimensions_)) {
  const auto [lows, highs] = trimmed_ranges(sample, int64_t(trim * sample.count));
  double range = 0;
  bool whole_numbers = true;
  for (int64_t j = 0; j < sample.dimensions; ++j) {
    range = std::max(range, highs[j] - lows[j]);
    whole_numbers &= lows[j] == std::floor(lows[j]) && highs[j] == std::floor(highs[j]);
  }
  const int steps = 2 * kernels.code_limit - 1;
  step_ = range > 1e-290 ? range / steps : 1;
  // Small whole numbers land exactly on a grid whose step divides 1.
  if (whole_numbers && step_ < 1) step_ = 1 / std::floor(1 / step_ + 1e-9);
  inverse_step_ = 1 / step_;
  for (int64_t j = 0; j < sample.dimensions; ++j) {
    const double spare_steps = steps - (highs[j] - lows[j]) / step_;
    centre_[j] = lows[j] + (kernels.code_limit - std::round(spare_steps / 2)) * step_;
  }
}

Grid Grid::wide(const ByteKernels& kernels, const Sample& sample) {
  Grid grid(kernels, sample, 1.0 / 128);
  std::vector<double> radii(sample.count);
  for (int64_t i = 0; i < sample.count; ++i) {
    for (int64_t j = 0; j < sample.dimensions; ++j)
      radii[i] += std::pow(sample.point(i)[j] - grid.centre_[j], 2);
    radii[i] = std::sqrt(radii[i]);
  }
  std::sort(radii.begin(), radii.end());
  const double radius = std::min(3 * radii.back(), 24 * radii[sample.count / 2]);
  if (radius > 1e-280 && radius < 1e280) grid.step_ = radius / kWideRadius;
  grid.inverse_step_ = 1 / grid.step_;
  grid.kernels_ = &kernels.wide;
  grid.allowance_ += 1e-7 * kWideRadius;
  return grid;
}

}  // namespace patrec
