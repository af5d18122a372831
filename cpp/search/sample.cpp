#include "search/sample.h"

#include "search/ruler.h"

namespace patrec {

Buffer<uint32_t> spread_rows(int64_t count, int64_t wanted) {
  Buffer<uint32_t> rows(wanted);
  uint64_t random = 1;
  for (int64_t i = 0, begin = 0; i < wanted; ++i) {
    const int64_t end = wanted == count ? i + 1 : (i + 1) * count / wanted;
    rows[i] = begin + draw_below(end - begin, random);
    begin = end;
  }
  return rows;
}

Buffer<double> choose_origin(const Distance& distance, Rows rows) {
  if (!distance.embeds()) return {};
  // The median of three, so that one stray point cannot be chosen.
  const int64_t stride = distance.stride();
  Buffer<double> points(3 * stride);
  Ruler ruler(distance);
  for (int i = 0; i < 3; ++i) {
    double* point = points.data() + i * stride;
    ruler.prepare(rows, (2 * i + 1) * rows.count / 6, point);
    if (const double length = distance.angular() ? point[rows.features] : 0)
      for (int64_t j = 0; j < rows.features; ++j) point[j] /= length;
  }
  for (int64_t j = 0; j < rows.features; ++j) {
    const auto [low, high] = std::minmax(points[stride + j], points[2 * stride + j]);
    points[j] = std::clamp(points[j], low, high);
  }
  return points;
}

Sample embed_sample(const Distance& distance, Rows rows, const double* origin, int64_t most) {
  Sample sample{std::min(most, rows.count), distance.dimensions()};
  const Buffer<uint32_t> ids = spread_rows(rows.count, sample.count);
  Ruler(distance).embed_each(rows, ids.data(), 0, sample.count, origin,
                             [&](int64_t i, const double* point) {
                               std::copy_n(point, sample.dimensions, sample.point(i));
                             });
  return sample;
}

}  // namespace patrec
