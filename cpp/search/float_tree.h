// The float engine's storage: leaves of points in the screens' space, under levels of boxes.
#pragma once

#include <mutex>
#include <vector>

#include "kernels/prefetch.h"
#include "search/boxes.h"
#include "search/guides.h"
#include "search/key_scale.h"
#include "search/ruler.h"

namespace patrec {

// Clipping first moves no two points apart.
template <class T>
T narrow_to(double value) {
  constexpr double kLargest = std::numeric_limits<T>::max();
  return T(std::min(std::max(value, -kLargest), kLargest));
}

template <class T>
class FloatTree {
 public:
  FloatTree(const Distance& distance, Rows rows, Buffer<double> origin, const Guides& guides,
            Runner& runner)
      : distance_(distance),
        origin_(std::move(origin)),
        guides_(guides),
        scale_(distance.norm(), distance.p(), distance.dimensions(), guides.unit(), sizeof(T) == 8),
        leaves_(round_up(rows.count, kLeafPoints) * distance.dimensions()) {
    SpatialOrder order(rows.count, guides_.count());
    runner.run(rows.count, row_seconds(), [&](int64_t begin, int64_t end) {
      guide(rows, begin, end, order.columns(), order.stride());
    });
    ids_ = order.sort(kLeafPoints, runner);

    levels_.emplace_back(divide_up(rows.count, kLeafPoints), distance.dimensions());
    std::mutex mutex;
    runner.run(
        rows.count, 2 * row_seconds(),
        [&](int64_t begin, int64_t end) {
          const double error = fill_leaves(rows, begin, end);
          const std::lock_guard lock(mutex);
          error_ = std::max(error_, error);
        },
        kLeafPoints * kFanOut, true);
    // The second level's boxes are the blocks of a sweep.
    while (levels_.size() < 2 || levels_.back().nodes() > 1)
      levels_.push_back(levels_.back().parents());

    view_ = {scale_.space(), leaves_.data(), rows.count, int(levels_.size()), {}};
    for (int level = 0; level < view_.depth; ++level) view_.levels[level] = levels_[level].level();
    if (levels_[0].nodes() == 1) view_.depth = 1;
  }

  const Tree& view() const { return view_; }
  const KeyScale& scale() const { return scale_; }
  const double* origin() const { return origin_.data(); }
  double error() const { return error_; }
  int guides() const { return guides_.count(); }
  uint32_t id(int64_t position) const { return ids_[position]; }

  void guide(Rows rows, int64_t begin, int64_t end, float* columns, int64_t stride) const {
    each_point(rows, nullptr, begin, end,
               [&](int64_t i, const auto* point) { guides_.write(point, columns + i, stride); });
  }

  template <class Value>
  void read(int64_t position, Value* point) const {
    const T* values = at(position);
    for (int64_t j = 0; j < view_.space.dimensions; ++j) point[j] = values[j * kLeafPoints];
  }

  int64_t bytes() const {
    int64_t bytes = leaves_.bytes() + ids_.bytes();
    for (const Boxes<T>& level : levels_) bytes += level.bytes();
    return bytes;
  }

 private:
  T* at(int64_t position) const {
    const int64_t lane = position & (kLeafPoints - 1);
    return &leaves_[(position - lane) * distance_.dimensions() + lane];
  }

  double row_seconds() const {
    return distance_.embeds() ? distance_.row_seconds() : 8 * kByteSeconds * distance_.features();
  }

  // Calls visit(i, point) in the screens' space, and returns the largest error.
  template <class Visit>
  double each_point(Rows rows, const uint32_t* ids, int64_t begin, int64_t end, Visit visit) const {
    if (distance_.embeds())
      return Ruler(distance_).embed_each(rows, ids, begin, end, origin(), visit);
    with_type(rows.dtype, [&](auto value) {
      const auto* values = static_cast<const decltype(value)*>(rows.data);
      if (ids)
        return visit_rows(values, rows.features, ids + begin, end - begin,
                          [&](int64_t i, const auto* point) { visit(begin + i, point); });
      for (int64_t i = begin; i < end; ++i) visit(i, values + i * rows.features);
    });
    return 0;
  }

  double fill_leaves(Rows rows, int64_t begin, int64_t end) {
    const int64_t dimensions = distance_.dimensions();

    return each_point(rows, ids_.data(), begin, end, [&](int64_t position, const auto* point) {
      T* values = at(position);
      for (int64_t j = 0; j < dimensions; ++j)
        values[j * kLeafPoints] = sizeof *point > sizeof(T) ? narrow_to<T>(point[j]) : T(point[j]);
      const int64_t lane = position & (kLeafPoints - 1);
      if (lane < kLeafPoints - 1 && position < end - 1) return;
      for (int64_t j = 0; j < dimensions; ++j, values += kLeafPoints) {
        levels_[0].enclose(position / kLeafPoints, j, values - lane, lane + 1);
        // Copies of the last point fill its leaf. Zeros could pass for the nearest point.
        std::fill_n(values + 1, kLeafPoints - 1 - lane, *values);
      }
    });
  }

  const Distance& distance_;
  Buffer<double> origin_;
  Guides guides_;
  KeyScale scale_;
  Buffer<T> leaves_;
  Buffer<uint32_t> ids_;
  std::vector<Boxes<T>> levels_;
  Tree view_;
  double error_ = 0;  // The largest from embedding a stored point.
};

}  // namespace patrec
