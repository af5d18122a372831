#include "search/lineup.h"

#include "search/guides.h"
#include "simd/isa.h"

namespace patrec {
namespace {

double operations(const Distance& distance, int64_t points, int64_t k) {
  return points * packet_operations(distance, false, std::min(k, points));
}

}  // namespace

bool Lineup::suits(const Distance& distance, const Engine& engine, int64_t points, int64_t queries,
                   int64_t k) {
  if (!suits_packets(distance, k) || points > kMostPacketLeaves * kLeafPoints ||
      queries < 4 * kPacketQueries)
    return false;
  // What an engine spends on a query, in the same units.
  const double dimensions = distance.dimensions();
  const bool descends = engine.pace(k).batch == 1;
  const double upkeep = descends ? 2000 + 1200 * std::min(dimensions, 40.0)
                                 : std::max(45000.0, 30000 + 30 * dimensions);
  return operations(distance, points, k) <= upkeep + 800 * std::min<int64_t>(k, 128);
}

Lineup::Lineup(const Distance& distance, const Engine& engine, Runner& runner)
    : distance_(distance),
      engine_(engine),
      scale_(distance.norm(), distance.p(), distance.dimensions(), 1, false) {
  const std::shared_ptr<const OwnedRows> owned = engine.rows(runner);
  const Rows rows = owned->view();
  rows_ = Buffer<double>(rows.count * rows.features);
  active_table<ExactKernels>().load(rows, 0, rows.count, rows_.data(), rows.features);

  frame_ = Guides(embed_sample(distance, rows, nullptr, 9)).frame();
  leaves_ = Buffer<float>(round_up(rows.count, kLeafPoints) * rows.features);
  for (int64_t first = 0; first < rows.count; first += kLeafPoints) {
    const void* leaf[kLeafPoints];
    for (int i = 0; i < kLeafPoints; ++i)
      leaf[i] = row_at(rows, std::min(first + i, rows.count - 1));
    active_table<ConversionKernels>().to_columns(frame_.view(), {leaf, rows.dtype, kLeafPoints},
                                                 std::numeric_limits<float>::max(),
                                                 &leaves_[first * rows.features]);
  }
  tree_ = {scale_.space(), leaves_.data(), rows.count, 0, {}};
}

Engine::Pace Lineup::pace(int64_t k) const {
  const double seconds = 1e-11 * operations(distance_, tree_.count, k) +
                         (std::min(k, tree_.count) + 2) * distance_.row_seconds() / 2;
  return {seconds, seconds, seconds, 1, 1};
}

void Lineup::search(Batch& batch) const {
  const int leaves = divide_up(tree_.count, kLeafPoints);
  const std::vector<uint32_t> doubtful =
      answer_in_packets({distance_, tree_, scale_, &frame_, nullptr, rows_.data(), leaves}, batch);
  const size_t full = engine_.pace(batch.k).batch, run = full > 1 ? full : doubtful.size();
  for (size_t first = 0; first < doubtful.size(); first += run)
    batch.narrowed_to({&doubtful[first], std::min(run, doubtful.size() - first)},
                      [&] { engine_.search(batch, {0, 1}); });
}

}  // namespace patrec
