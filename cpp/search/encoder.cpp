#include "search/encoder.h"

#include <numeric>

#include "simd/isa.h"

namespace patrec {
namespace {

constexpr int64_t kSamplePoints = 512;

Grid make_grid(const ByteKernels& kernels, const Sample& sample, const BytePlan& plan) {
  return plan.wide ? Grid::wide(kernels, sample) : Grid(kernels, sample, plan.trim);
}

}  // namespace

Codebook::Codebook(const Distance& distance, Rows rows, const BytePlan& plan)
    : distance(distance),
      kernels(active_table<ByteKernels>()),
      origin(choose_origin(distance, rows)),
      grid(make_grid(
          kernels,
          embed_sample(distance, rows, origin.data(), std::min(kSamplePoints, 32 + rows.count / 4)),
          plan)),
      guides(plan.guides),
      reduced_dimensions(0),
      scales(plan.scales) {
  const int64_t count = scales.size(), dimensions = distance.dimensions();
  if (!count) return;
  axes = CodePanels(count, dimensions);
  std::vector<int8_t> padded(round_up(dimensions, 4));
  for (int64_t axis = 0; axis < count; ++axis) {
    std::copy_n(&plan.axes[axis * dimensions], dimensions, padded.begin());
    // The bias cancels the offset in the codes that the axis will meet.
    axes.put(axis, -kernels.code_offset * std::accumulate(padded.begin(), padded.end(), 0),
             padded.data());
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
      ruler_(book.distance),
      stride_(book.grid.stride()),
      score_stride_(round_up(book.scales.size(), kPanelPoints)),
      codes_(2 * (Ruler::kMostRows + 1) * stride_, 0) {
  if (!score_stride_) return;
  scores_ = Buffer<int32_t>(Ruler::kMostRows * score_stride_);
  projections_ = Buffer<double>(score_stride_);
}

void Encoder::start(Rows rows, const uint32_t* ids, int64_t first, int count) {
  const auto round = [&](int i, const void* point, Dtype dtype) {
    int8_t* codes = &codes_[2 * i * stride_];
    rounded_[i] = book_.grid.round(point, dtype, codes, codes + stride_);
  };
  if (book_.distance.embeds()) {
    const auto [points, error] = ruler_.embed(rows, ids, first, count, book_.origin.data());
    embedding_error_ = error;
    for (int i = 0; i < count; ++i) round(i, points + i * book_.distance.stride(), Dtype::float64);
  } else {
    for (int i = 0; i < count; ++i)
      round(i, row_at(rows, ids ? ids[first + i] : first + i), rows.dtype);
  }
  if (score_stride_)
    book_.kernels.score(book_.axes.view(), &codes_[stride_], 2 * stride_, count, scores_.data());
}

Encoded Encoder::finish(int i) {
  int8_t* reduced_codes = &codes_[2 * Ruler::kMostRows * stride_];
  Encoded point = {rounded_[i],
                   {},
                   &codes_[2 * i * stride_],
                   reduced_codes,
                   &codes_[(2 * i + 1) * stride_],
                   reduced_codes + stride_,
                   projections_.data(),
                   {embedding_error_, book_.grid.residue(rounded_[i])}};
  for (size_t axis = 0; axis < book_.scales.size(); ++axis)
    projections_[axis] = scores_[i * score_stride_ + axis] * book_.scales[axis];
  if (book_.reduced_dimensions) {
    point.reduced = book_.reduced_grid.round(point.projections + book_.guides, Dtype::float64,
                                             reduced_codes, reduced_codes + stride_);
    point.residues.reduced = book_.reduced_grid.residue(point.reduced);
  }
  return point;
}

}  // namespace patrec
