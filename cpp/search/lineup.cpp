#include "search/lineup.h"

#include <bit>

#include "search/guides.h"
#include "search/ruler.h"
#include "simd/isa.h"

namespace patrec {
namespace {

constexpr float kLargestFloat = std::numeric_limits<float>::max();

// Pairs of vector operations for 16 queries.
double operations(const Distance& distance, int64_t points, int64_t k) {
  const int per_dimension = distance.norm() == Norm::power ? 10 : 1;
  return points * (per_dimension * distance.dimensions() + std::min(k, points) + 2.0) * 16 /
         active_table<LineupKernels>().lanes;
}

}  // namespace

class Lineup::Answerer {
 public:
  Answerer(const Lineup& lineup, Batch& batch)
      : lineup_(lineup),
        batch_(batch),
        ruler_(lineup.distance_),
        k_(std::min(batch.k, lineup.points_.count)),
        columns_(lineup.frame_.dimensions() * kLineupQueries),
        keys_((k_ + 1) * kLineupQueries),
        ids_(2 * k_ * kLineupQueries),
        distances_(k_ * kLineupQueries) {}

  // Answers up to kLineupQueries slots, or lists their rows as doubtful.
  void run(int64_t first, int count, std::vector<uint32_t>& doubtful) {
    const uint32_t* rows = batch_.rows + first;
    rank(rows, count);
    measure(rows, count);
    for (int i = 0; i < count; ++i) {
      double* distances = &distances_[i * k_];
      uint32_t* ids = &ids_[i * k_];
      mend_order(distances, ids);
      if (rules_out_the_rest(i, distances[k_ - 1])) {
        batch_.deliver(first + i, {distances, ids, k_});
      } else {
        doubtful.push_back(rows[i]);
      }
    }
  }

 private:
  void rank(const uint32_t* rows, int count) {
    const auto* data = static_cast<const char*>(batch_.queries.data);
    const int64_t bytes = row_bytes(batch_.queries);
    const void* queries[kLineupQueries];
    for (int i = 0; i < kLineupQueries; ++i)
      queries[i] = data + rows[std::min(i, count - 1)] * bytes;
    active_table<ConversionKernels>().to_columns(lineup_.frame_.view(),
                                                 {queries, batch_.queries.dtype, kLineupQueries},
                                                 kLargestFloat, columns_.data());
    active_table<LineupKernels>().least_keys(lineup_.scale_.norm(), lineup_.points_,
                                             columns_.data(), k_ + 1, keys_.data(), sizes_);
  }

  void measure(const uint32_t* rows, int count) {
    const LineupPoints points = lineup_.points_;
    uint32_t* query_rows = &ids_[k_ * kLineupQueries];
    for (int64_t place = 0; place < k_; ++place)
      for (int i = 0; i < count; ++i) {
        ids_[i * k_ + place] = keys_[place * kLineupQueries + i] & points.id_mask;
        query_rows[i * k_ + place] = rows[i];
      }
    ruler_.measure_pairs(
        batch_.queries, query_rows,
        {lineup_.values_.data(), Dtype::float64, points.count, points.space.dimensions},
        ids_.data(), count * k_, distances_.data());
  }

  // The keys have ordered all but near ties.
  void mend_order(double* distances, uint32_t* ids) const {
    const auto at = [&](int64_t i) { return Neighbour{distances[i], ids[i]}; };
    for (int64_t next = 1; next < k_; ++next)
      for (int64_t i = next; i > 0 && at(i) < at(i - 1); --i)
        std::swap(distances[i], distances[i - 1]), std::swap(ids[i], ids[i - 1]);
  }

  bool rules_out_the_rest(int lane, double radius) const {
    if (k_ == lineup_.points_.count) return true;
    const double reach = lineup_.distance_.reach(radius) * lineup_.frame_.scale();
    // Framing rounds in proportion to size, and a point's is at most the query's plus their gap.
    const double error = 2.5e-7 * (sizes_[lane] + reach * lineup_.frame_.dimensions()) + 1e-30;
    const int32_t next = keys_[k_ * kLineupQueries + lane] & ~lineup_.points_.id_mask;
    return std::bit_cast<float>(next) > lineup_.scale_.limit(reach, error);
  }

  const Lineup& lineup_;
  Batch& batch_;
  Ruler ruler_;
  int64_t k_;
  Buffer<float> columns_;
  Buffer<int32_t> keys_;
  Buffer<uint32_t> ids_;  // Of the points, and then of the queries that they pair with.
  Buffer<double> distances_;
  float sizes_[kLineupQueries];
};

bool Lineup::suits(const Distance& distance, int64_t points, int64_t queries, int64_t k) {
  // Keys that count unequal values tie too often, and so do those that give many bits to an id.
  if (distance.embeds() || distance.norm() == Norm::unequal || k == kEvery || points > 4096 ||
      queries < 2 * kLineupQueries)
    return false;
  // What an engine spends on a query, in the same units.
  const double dimensions = distance.dimensions();
  const double upkeep = 6000 + 1000 * std::min<int64_t>(k, 128) +
                        std::min(1200 * dimensions, 24000 + 30 * dimensions);
  return operations(distance, points, k) <= upkeep;
}

Lineup::Lineup(const Distance& distance, const Engine& engine, Runner& runner)
    : distance_(distance),
      engine_(engine),
      scale_(distance.norm(), distance.p(), distance.dimensions(), 1, false) {
  const std::shared_ptr<const OwnedRows> owned = engine.rows(runner);
  const Rows rows = owned->view();
  const int64_t dimensions = rows.features, stride = round_up(rows.count, 16);
  values_ = Buffer<double>(rows.count * dimensions);
  active_table<ExactKernels>().load(rows, 0, rows.count, values_.data(), dimensions);

  frame_ = Guides(embed_sample(distance, rows, nullptr, 9)).frame();
  std::vector<const void*> list(stride);
  for (int64_t i = 0; i < stride; ++i) list[i] = row_at(rows, std::min(i, rows.count - 1));
  columns_ = Buffer<float>(dimensions * stride);
  active_table<ConversionKernels>().to_columns(
      frame_.view(), {list.data(), rows.dtype, int(stride)}, kLargestFloat, columns_.data());
  points_ = {scale_.space(), columns_.data(), rows.count, stride,
             int32_t(std::bit_ceil<uint32_t>(rows.count) - 1)};
}

Engine::Pace Lineup::pace(int64_t k) const {
  const double seconds = 1e-11 * operations(distance_, points_.count, k) +
                         (std::min(k, points_.count) + 2) * distance_.row_seconds() / 2;
  return {seconds, seconds, seconds, 1, 1};
}

void Lineup::search(Batch& batch) const {
  std::vector<uint32_t> doubtful;
  Answerer answerer(*this, batch);
  int64_t first = 0;
  // Where most queries end in a tie, the engine may as well take the rest.
  for (; first < batch.count && 3 * std::ssize(doubtful) <= 2 * first; first += kLineupQueries)
    answerer.run(first, std::min<int64_t>(kLineupQueries, batch.count - first), doubtful);
  if (first < batch.count)
    doubtful.insert(doubtful.end(), batch.rows + first, batch.rows + batch.count);
  hand_over(batch, doubtful);
}

void Lineup::hand_over(Batch& batch, std::span<const uint32_t> rows) const {
  const int64_t full = engine_.pace(batch.k).batch, most = full > 1 ? full : std::ssize(rows);
  for (int64_t first = 0; first < std::ssize(rows); first += most) {
    batch.rows = &rows[first];
    batch.count = std::min<int64_t>(most, rows.size() - first);
    engine_.search(batch, {0, 1});
  }
}

}  // namespace patrec
