#include "search/packets.h"

#include <numeric>

#include "kernels/prefetch.h"
#include "search/ruler.h"
#include "simd/isa.h"

namespace patrec {
namespace {

class Answerer {
 public:
  Answerer(const PacketSource& source, Batch& batch)
      : source_(source),
        batch_(batch),
        ruler_(source.distance),
        search_(active_table<PacketKernels>().get(!source.frame, source.scale.norm())),
        k_(std::min(batch.k, source.tree.count)),
        pairs_(k_ * kPacketQueries),
        features_(source.distance.features()),
        rounds_(source.rows || (source.frame && batch.queries.dtype == Dtype::float64)),
        doubles_(features_ * (kPacketQueries + (source.rows ? 0 : pairs_)) + pairs_),
        words_(4 * pairs_ + kPacketQueries),
        distances_(doubles_.data() + features_ * kPacketQueries),
        ids_(words_.data()) {
    packet_.queries = doubles_.data();
    packet_.k = k_;
    packet_.most_leaves = source.most_leaves;
    packet_.growth = source.scale.two_sided_growth() * 1.001;
    packet_.margin = 4 * source.scale.limit(0, 0);
    packet_.scratch = reinterpret_cast<int32_t*>(ids_ + 3 * pairs_);
    packet_.positions = ids_;
    std::iota(ids_ + 2 * pairs_, ids_ + 3 * pairs_, 0);
  }

  // Answers up to kPacketQueries slots, or lists their rows as doubtful.
  void run(int64_t first, int count, std::vector<uint32_t>& doubtful) {
    const uint32_t* rows = batch_.rows + first;
    if (source_.tree.depth) batch_.expect(first, count);
    load(rows, count, batch_.count - first - count);
    search_(source_.tree, packet_);
    if (*std::min_element(packet_.bounds, packet_.bounds + kPacketQueries) < 0) {
      doubtful.insert(doubtful.end(), rows, rows + count);
      return;
    }
    measure(rows, count);
    for (int i = 0; i < count; ++i) {
      double* distances = distances_ + i * k_;
      uint32_t* ids = ids_ + i * k_;
      mend_order(distances, ids);
      if (rules_out_the_rest(i, distances[k_ - 1])) {
        batch_.deliver(first + i, {distances, ids, k_});
      } else {
        doubtful.push_back(rows[i]);
      }
    }
  }

 private:
  void load(const uint32_t* rows, int count, int64_t coming) {
    const auto* data = static_cast<const char*>(batch_.queries.data);
    const int64_t bytes = row_bytes(batch_.queries);
    const void* queries[kPacketQueries];
    for (int i = 0; i < kPacketQueries; ++i) {
      queries[i] = data + rows[std::min(i, count - 1)] * bytes;
      if (i < coming) __builtin_prefetch(data + rows[count + i] * bytes);
    }
    const RowList list = {queries, batch_.queries.dtype, kPacketQueries};
    if (!source_.frame) return copy_to_columns(list, features_, doubles_.data(), kPacketQueries);
    active_table<ConversionKernels>().to_columns(source_.frame->view(), list,
                                                 std::numeric_limits<float>::max(),
                                                 reinterpret_cast<float*>(doubles_.data()));
  }

  void measure(const uint32_t* rows, int count) {
    const int64_t pairs = count * k_;
    uint32_t* query_rows = ids_ + pairs_;
    for (int64_t place = 0; place < k_; ++place)
      for (int i = 0; i < count; ++i) query_rows[i * k_ + place] = rows[i];
    Rows points = {source_.rows, Dtype::float64, source_.tree.count, features_};
    if (!source_.rows) {
      double* gathered = distances_ + pairs_;
      source_.frame ? gather<float>(pairs, gathered) : gather<double>(pairs, gathered);
      points = {gathered, Dtype::float64, pairs, features_};
    }
    ruler_.measure_pairs(batch_.queries, query_rows, points,
                         source_.rows ? ids_ : ids_ + 2 * pairs_, pairs, distances_);
  }

  // Copies the chosen points out of their leaves, and swaps their positions for ids.
  template <class T>
  void gather(int64_t count, double* out) const {
    const auto* leaves = static_cast<const T*>(source_.tree.leaves);
    const int64_t features = features_;
    for (int64_t j = 0; j < features; ++j)
      for (int64_t i = 0; i < count; ++i)
        out[i * features + j] = leaves[leaf_offset(ids_[i], features) + j * kLeafPoints];
    for (int64_t i = 0; i < count; ++i) ids_[i] = source_.ids[ids_[i]];
  }

  // The keys have ordered all but near ties.
  void mend_order(double* distances, uint32_t* ids) const {
    const auto at = [&](int64_t i) { return Neighbour{distances[i], ids[i]}; };
    for (int64_t next = 1; next < k_; ++next)
      for (int64_t i = next; i > 0 && at(i) < at(i - 1); --i)
        std::swap(distances[i], distances[i - 1]), std::swap(ids[i], ids[i - 1]);
  }

  bool rules_out_the_rest(int lane, double radius) const {
    if (k_ == source_.tree.count) return true;
    double reach = source_.distance.reach(radius), error = 0;
    if (rounds_) {
      reach *= source_.frame->scale();
      // Framing rounds in proportion to size, and a point's is at most the query's plus their gap.
      error = 2.5e-7 * (packet_.sizes[lane] + reach * features_) + 1e-38;
    }
    return packet_.bounds[lane] > source_.scale.limit(reach, error);
  }

  const PacketSource& source_;
  Batch& batch_;
  Ruler ruler_;
  PacketKernels::Search search_;
  int64_t k_, pairs_, features_;
  bool rounds_;
  Buffer<double> doubles_;  // The queries, the distances, and the points out of their leaves.
  Buffer<uint32_t> words_;  // For each pair: its point, its query and its number. Then scratch.
  double* distances_;
  uint32_t* ids_;
  Packet packet_;
};

}  // namespace

double packet_operations(const Distance& distance, bool doubles, int64_t k) {
  const int per_dimension = (distance.norm() == Norm::power ? 10 : 1) * (doubles ? 2 : 1);
  return (per_dimension * distance.dimensions() + k + 2.0) * kPacketQueries /
         active_table<PacketKernels>().lanes;
}

std::vector<uint32_t> answer_in_packets(const PacketSource& source, Batch& batch) {
  std::vector<uint32_t> doubtful;
  Answerer answerer(source, batch);
  int64_t first = 0;
  // Where half are in doubt, the rest are not worth trying.
  for (; first < batch.count && 2 * std::ssize(doubtful) <= first + kPacketQueries;
       first += kPacketQueries)
    answerer.run(first, std::min<int64_t>(kPacketQueries, batch.count - first), doubtful);
  if (first < batch.count)
    doubtful.insert(doubtful.end(), batch.rows + first, batch.rows + batch.count);
  return doubtful;
}

}  // namespace patrec
