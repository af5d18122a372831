#include "search/encoder.h"

#include <numeric>

#include "simd/isa.h"

namespace patrec {
namespace {

constexpr int64_t kSamplePoints = 512;

Grid make_grid(const ByteKernels& kernels, const Distance& distance, Rows rows,
               const double* origin, const BytePlan& plan) {
  const int64_t points = plan.hasty ? 24 + rows.count / 32 : 32 + rows.count / 4;
  const Sample sample = embed_sample(distance, rows, origin, std::min(kSamplePoints, points));
  return plan.wide ? Grid::wide(kernels, sample) : Grid(kernels, sample, plan.trim);
}

}  // namespace

Codebook::Codebook(const Distance& distance, Rows rows, const BytePlan& plan)
    : distance(distance),
      kernels(active_table<ByteKernels>()),
      origin(choose_origin(distance, rows)),
      grid(make_grid(kernels, distance, rows, origin.data(), plan)),
      guides(plan.guides),
      reduced_dimensions(0),
      scales(plan.scales) {
  const int64_t count = scales.size(), dimensions = distance.dimensions();
  if (!count) return;
  axes = CodePanels(count, dimensions);
  CodeRows panel(kPanelPoints, dimensions);
  std::vector<int8_t> padded(round_up(dimensions, 4));
  for (int64_t axis = 0; axis < count; ++axis) {
    std::copy_n(&plan.axes[axis * dimensions], dimensions, padded.begin());
    // The bias cancels the offset in the codes that the axis will meet.
    panel.put(axis % kPanelPoints,
              -kernels.code_offset * std::accumulate(padded.begin(), padded.end(), 0),
              padded.data());
    axes.put_if_complete(axis, panel);
  }
  if (count == guides) return;

  Sample projected{std::min(kSamplePoints, rows.count), count - guides};
  const Buffer<uint32_t> ids = spread_rows(rows.count, projected.count);
  Encoder(*this).each(rows, ids.data(), 0, projected.count, [&](int64_t i, const Encoded& point) {
    std::copy_n(point.projections + guides, projected.dimensions, projected.point(i));
  });
  reduced_grid = Grid(kernels, projected, 0);
  reduced_dimensions = projected.dimensions;
}

Encoder::Encoder(const Codebook& book)
    : book_(book),
      conversion_(active_table<ConversionKernels>()),
      ruler_(book.distance),
      full_{book.grid.stride()},
      reduced_{book.reduced_grid.stride()},
      score_stride_(round_up(book.scales.size(), kPanelPoints)) {
  if (!score_stride_) return;
  scores_ = Buffer<int32_t>(kRun * score_stride_);
  projections_ = Buffer<double>(kRun * score_stride_);
}

double Encoder::encode(Rows rows, const uint32_t* ids, int64_t first, int count) {
  const void* points[kRun];
  const auto [dtype, error] = ruler_.locate(rows, ids, first, count, book_.origin.data(), points);
  book_.grid.round(conversion_, {points, dtype, count}, full_.codes.data(), full_.stride,
                   full_.rounded);
  if (!score_stride_) return error;

  book_.kernels.score(book_.axes.view(), full_.at(0).raised, 2 * full_.stride, count,
                      scores_.data());
  for (int i = 0; i < count; ++i) {
    for (size_t axis = 0; axis < book_.scales.size(); ++axis)
      projections(i)[axis] = scores_[i * score_stride_ + axis] * book_.scales[axis];
    points[i] = projections(i) + book_.guides;
  }
  if (book_.reduced_dimensions)
    book_.reduced_grid.round(conversion_, {points, Dtype::float64, count}, reduced_.codes.data(),
                             reduced_.stride, reduced_.rounded);
  return error;
}

}  // namespace patrec
