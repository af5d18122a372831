#include "search/float_engine.h"

#include "search/float_tree.h"
#include "search/sweep.h"

namespace patrec {
namespace {

constexpr int64_t kBlockPoints = kLeafPoints * kFanOut;

template <class T>
constexpr Dtype kDtype = sizeof(T) == 4 ? Dtype::float32 : Dtype::float64;

// Holds the queries of a batch, as Sweep and Descents need them.
template <class T>
class FloatScreen {
 public:
  FloatScreen(const Distance& distance, const FloatTree<T>& tree, const OwnedRows* rows,
              Batch& batch, int64_t slots)
      : distance_(distance),
        tree_(tree),
        rows_(rows),
        batch_(batch),
        kernels_(active_table<FloatKernels>().get(sizeof(T) == 8, tree.scale().norm())),
        ruler_(distance),
        stride_(distance.stride()),
        prepared_(slots * stride_),
        narrowed_((slots + kGathered) * stride_),
        gathered_(narrowed_.data() + slots * stride_),
        states_(slots) {}

  const NormKernels& kernels() const { return kernels_; }
  int64_t block_points() const { return kBlockPoints; }
  int64_t points() const { return tree_.view().count; }
  bool has_boxes() const { return points() > kBlockPoints; }

  void start(int64_t slot, Probe& probe) { start(slot, batch_.rows[slot], probe); }

  void start(int64_t slot, int64_t row, Probe& probe) {
    double* prepared = &prepared_[slot * stride_];
    ruler_.prepare(batch_.queries, row, prepared);
    auto [point, error] = distance_.embeds()
                              ? ruler_.embed(batch_.queries, nullptr, row, 1, tree_.origin())
                              : Ruler::Embedded{prepared, 0};
    T* query = &narrowed_[slot * stride_];
    for (int64_t j = 0; j < distance_.dimensions(); ++j) {
      query[j] = narrow_to<T>(point[j]);
      if constexpr (sizeof(T) < sizeof(double))
        if (std::abs(query[j]) < std::numeric_limits<T>::max())
          error += std::abs(query[j] - point[j]);
    }
    // A stored point's rounding is relative to its size: at most the query's plus their distance.
    if (distance_.embeds())
      for (int64_t j = 0; j < distance_.dimensions(); ++j) error += kRounding * std::abs(query[j]);
    states_[slot].error = error + tree_.error();
    probe.query = query;
    probe.count = 0;
  }

  float limit(int64_t slot, double radius) const {
    const double reach = distance_.reach(radius);
    const double rounding = distance_.embeds() ? kRounding * reach * distance_.dimensions() : 0;
    return tree_.scale().limit(reach, states_[slot].error + rounding);
  }

  // What errors of this query's size can add to a key, beyond a thousandth of it.
  float margin(int64_t slot) const { return tree_.scale().limit(0, 100 * states_[slot].error); }

  void set_limits(int64_t slot, double radius, Probe& probe) {
    probe.limit = states_[slot].limit = limit(slot, radius);
  }
  float box_limit(int64_t slot) const { return states_[slot].limit; }
  float kept_limit(int64_t slot) const { return states_[slot].limit; }
  float likely_limit(int64_t slot) const { return states_[slot].limit; }

  void box_keys(int64_t slot, int64_t first, int64_t end, float* keys) const {
    kernels_.box_keys(tree_.view().space, tree_.view().levels[1].nodes, first / kFanOut,
                      divide_up(end, kFanOut), &narrowed_[slot * stride_], keys);
  }

  void scan(int64_t first, int64_t end, Probe* const* probes, int64_t count) const {
    kernels_.scan(tree_.view(), first, end, probes, count);
  }

  void identify(int64_t, Probe&) const {}

  void measure(int64_t slot, uint32_t* positions, int64_t count, double* distances) {
    const double* query = &prepared_[slot * stride_];
    const int64_t features = distance_.features();
    for (int64_t first = 0; !rows_ && first < count; first += kGathered) {
      const int64_t size = std::min(kGathered, count - first);
      for (int64_t i = 0; i < size; ++i) tree_.read(positions[first + i], gathered_ + i * features);
      ruler_.measure(query, {gathered_, kDtype<T>, size, features}, nullptr, size,
                     distances + first);
    }
    for (int64_t i = 0; i < count; ++i) positions[i] = tree_.id(positions[i]);
    if (rows_) ruler_.measure(query, rows_->view(), positions, count, distances);
  }

 private:
  static constexpr int64_t kGathered = 32;
  static constexpr double kRounding = sizeof(T) == 4 ? 1.2e-7 : 0;

  struct State {
    double error;
    float limit;
  };

  const Distance& distance_;
  const FloatTree<T>& tree_;
  const OwnedRows* rows_;
  Batch& batch_;
  const NormKernels& kernels_;
  Ruler ruler_;
  int64_t stride_;
  Buffer<double> prepared_;
  Buffer<T> narrowed_;
  T* gathered_;
  Buffer<State> states_;
};

// Answers queries one by one. Keys alone shrink the limit on the way down; the exact distances
// then confirm that it never got too small, or the query runs again with the limit that they give.
template <class T>
class Descents {
 public:
  Descents(FloatScreen<T>& screen, const FloatTree<T>& tree, Batch& batch)
      : screen_(screen), tree_(tree), batch_(batch) {
    descent_.growth = tree.scale().growth() * tree.scale().growth() * 1.001;
    reserve(std::min(batch.k == kEvery ? 0 : 2 * batch.k, tree.view().count) + 4 * kLeafPoints);
  }

  void run() {
    constexpr int64_t kAhead = 4;
    for (int64_t slot = 0; slot < batch_.count; ++slot) {
      if (slot + kAhead < batch_.count)
        __builtin_prefetch(row_at(batch_.queries, batch_.rows[slot + kAhead]));
      screen_.start(0, batch_.rows[slot], probe_);
      descent_.margin = screen_.margin(0);
      find(batch_.k, batch_.radius(slot));
      if (screen_.limit(0, nearest_.radius()) > probe_.limit) find(kEvery, nearest_.radius());
      batch_.deliver(slot, nearest_.answer(sorter_));
    }
    batch_.work.screened += descent_.leaves_visited * kLeafPoints;
  }

 private:
  void find(int64_t k, double radius) {
    descent_.k = k;
    while (true) {
      probe_.count = 0;
      probe_.limit = screen_.limit(0, radius);
      if (screen_.kernels().descend(tree_.view(), probe_, descent_)) break;
      reserve(4 * descent_.capacity);
    }
    nearest_.reset(batch_.k, radius);
    const auto [distances, ids] = nearest_.room(probe_.count);
    std::copy_n(probe_.positions, probe_.count, ids);
    screen_.measure(0, ids, probe_.count, distances);
    batch_.work.measured += probe_.count;
    nearest_.admit(probe_.count, sorter_);
  }

  void reserve(int64_t capacity) {
    floats_.reserve(3 * (capacity + kOverrun));
    positions_.reserve(capacity);
    descent_.capacity = capacity;
    descent_.scratch = floats_.data() + capacity + kOverrun;
    probe_.keys = floats_.data();
    probe_.positions = positions_.data();
  }

  FloatScreen<T>& screen_;
  const FloatTree<T>& tree_;
  Batch& batch_;
  Probe probe_ = {};
  Descent descent_ = {};
  Buffer<float> floats_;
  Buffer<uint32_t> positions_;
  Nearest nearest_;
  Sorter sorter_;
};

template <class T>
class FloatEngine : public Engine {
 public:
  FloatEngine(std::shared_ptr<const Distance> distance, Rows rows, Runner& runner)
      : distance_(std::move(distance)), shape_(rows), tree_(*distance_, rows, runner) {
    // Without an embedding, the leaves are the only copy.
    if (distance_->embeds()) rows_ = std::make_shared<OwnedRows>(rows, nullptr, rows.count, runner);
    leaves_per_query_ = try_descents(rows);
  }

  const char* name() const override { return sweeps() ? "float scan" : "tree"; }
  int64_t bytes() const override { return tree_.bytes() + (rows_ ? rows_->bytes() : 0); }

  Pace pace(int64_t k) const override {
    const double point_seconds = 1e-10 + 5e-12 * sizeof(T) * distance_->dimensions() *
                                             (tree_.scale().norm() == Norm::power ? 8 : 1);
    const double answer_seconds = (std::min(k, shape_.count) + 10) * distance_->row_seconds();
    if (!sweeps()) {
      const double seconds = answer_seconds + 4 * leaves_per_query_ * kLeafPoints * point_seconds;
      return {seconds, seconds, 1, 1};
    }
    const double scan_seconds = shape_.count * point_seconds;
    return {answer_seconds + scan_seconds, answer_seconds + 4 * scan_seconds, 96,
            divide_up(shape_.count, kBlockPoints * kFanOut)};
  }

  void search(Batch& batch, Part part) const override {
    FloatScreen<T> screen(*distance_, tree_, rows_.get(), batch, sweeps() ? batch.count : 1);
    if (sweeps()) return Sweep(screen, batch, part).run();
    Descents(screen, tree_, batch).run();
  }

  int guides() const override {
    constexpr int64_t kCachedBytes = 256 << 10;
    return tree_.bytes() > kCachedBytes ? tree_.guides() : 0;
  }

  void guide(Rows queries, int64_t begin, int64_t end, float* columns,
             int64_t stride) const override {
    tree_.guide(queries, begin, end, columns, stride);
  }

  std::shared_ptr<const OwnedRows> rows(Runner& runner) const override {
    if (rows_) return rows_;
    auto rows = std::make_shared<OwnedRows>(shape_, shape_.count);
    runner.run(shape_.count, distance_->row_seconds(), [&](int64_t begin, int64_t end) {
      with_type(shape_.dtype, [&](auto value) {
        auto* values = reinterpret_cast<decltype(value)*>(rows->data());
        for (int64_t i = begin; i < end; ++i) tree_.read(i, values + tree_.id(i) * shape_.features);
      });
    });
    return rows;
  }

 private:
  // A sweep skips fewer leaves than a descent does, but pays about this much less for each.
  static constexpr double kSweepAdvantage = 6;

  double leaves() const { return divide_up(shape_.count, kLeafPoints); }
  bool sweeps() const { return leaves_per_query_ > std::max(24.0, leaves() / kSweepAdvantage); }

  // Leaves that a typical descent visits, found by trying stored points as queries.
  double try_descents(Rows rows) const {
    constexpr int kTrials = 8, kDimensionsForSure = 5;
    const int64_t dimensions = distance_->dimensions();
    if (leaves() <= 24 || (dimensions <= kDimensionsForSure && distance_->norm() != Norm::unequal))
      return std::min<double>(leaves(), 4 * dimensions);
    const Buffer<uint32_t> ids = spread_rows(rows.count, kTrials);
    Trial trial(rows, ids.data(), 1, 10);
    FloatScreen<T> screen(*distance_, tree_, rows_.get(), trial, 1);
    int tried = 0;
    // Where the tree is useless, two descents show it.
    for (; tried < kTrials && trial.work.screened < 1.5 * rows.count; ++tried, ++trial.rows)
      Descents(screen, tree_, trial).run();
    return double(trial.work.screened) / kLeafPoints / tried;
  }

  std::shared_ptr<const Distance> distance_;
  Rows shape_;  // Its data is not ours to read.
  FloatTree<T> tree_;
  std::shared_ptr<const OwnedRows> rows_;
  double leaves_per_query_;
};

}  // namespace

std::unique_ptr<Engine> make_float_engine(std::shared_ptr<const Distance> distance, Rows rows,
                                          Runner& runner) {
  if (rows.dtype == Dtype::float64)
    return std::make_unique<FloatEngine<double>>(std::move(distance), rows, runner);
  return std::make_unique<FloatEngine<float>>(std::move(distance), rows, runner);
}

}  // namespace patrec
