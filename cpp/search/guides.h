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
    // The median gap, which a stray point cannot inflate, unless most gaps are zero.
    std::vector<double> gaps(sample.count);
    for (int64_t i = 0; i < sample.count; ++i)
      gaps[i] = std::abs(sample.point(i)[dimensions_[0]] - centre_[0]);
    std::nth_element(gaps.begin(), gaps.begin() + sample.count / 2, gaps.end());
    const double typical = gaps[sample.count / 2] ? gaps[sample.count / 2] : spreads[0].first;
    unit_ = typical > 1e-290 ? typical : 1;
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
  int count_;
  int64_t dimensions_[kMostGuides];
  double centre_[kMostGuides];
  double unit_, inverse_unit_;
};

}  // namespace patrec
