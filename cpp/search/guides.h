// The dimensions that vary most, moved and scaled to where floats resolve them.
#pragma once

#include <cmath>
#include <vector>

#include "search/sample.h"
#include "search/spatial_order.h"

namespace patrec {

class Guides {
 public:
  explicit Guides(const Sample& sample)
      : count_(std::min<int64_t>(kMostGuides, sample.dimensions)) {
    std::vector<std::pair<double, int64_t>> spreads(sample.dimensions);
    const double* middle = sample.point(sample.count / 2);
    for (int64_t j = 0; j < sample.dimensions; ++j) spreads[j].second = j;
    for (int64_t i = 0; i < sample.count; ++i)
      for (int64_t j = 0; j < sample.dimensions; ++j)
        spreads[j].first += std::abs(sample.point(i)[j] - middle[j]) / sample.count;
    std::partial_sort(spreads.begin(), spreads.begin() + count_, spreads.end(), std::greater());
    for (int c = 0; c < count_; ++c) {
      dimensions_[c] = spreads[c].second;
      centre_[c] = middle[dimensions_[c]];
    }
    unit_ = typical_gap(sample);
    inverse_unit_ = 1 / unit_;
  }

  int count() const { return count_; }
  double unit() const { return unit_; }

  template <class Value>
  void write(const Value* point, float* column, int64_t stride) const {
    for (int c = 0; c < count_; ++c, column += stride)
      *column =
          std::min(std::max((point[dimensions_[c]] - centre_[c]) * inverse_unit_, -1e30), 1e30);
  }

 private:
  // How far a point is from its nearest in the sample: fill values and strays leave it unmoved.
  double typical_gap(const Sample& sample) const {
    double gaps[3];
    for (int trial = 0; trial < 3; ++trial) {
      const double* point = sample.point((2 * trial + 1) * sample.count / 6);
      gaps[trial] = kInfinity;
      for (int64_t i = 0; i < sample.count; ++i) {
        double gap = 0;
        for (int c = 0; c < count_; ++c)
          gap = std::max(gap, std::abs(sample.point(i)[dimensions_[c]] - point[dimensions_[c]]));
        if (gap > 1e-290) gaps[trial] = std::min(gaps[trial], gap);
      }
    }
    std::sort(gaps, gaps + 3);
    return gaps[1] < kInfinity ? gaps[1] : 1;
  }

  int count_;
  int64_t dimensions_[kMostGuides];
  double centre_[kMostGuides];
  double unit_, inverse_unit_;
};

}  // namespace patrec
