#include "search/byte_engine.h"

#include <mutex>

#include "kernels/prefetch.h"
#include "search/boxes.h"
#include "search/encoder.h"
#include "search/rough_pass.h"
#include "search/spatial_order.h"
#include "search/sweep.h"

namespace patrec {
namespace {

constexpr int64_t kBlockPoints = 4 * kPanelPoints;

class ByteEngine final : public Engine {
 public:
  // Unless `from` is the view of `rows`, it fills them from there.
  ByteEngine(std::shared_ptr<const Distance> distance, std::shared_ptr<const OwnedRows> rows,
             Rows from, const BytePlan& plan, Runner& runner)
      : distance_(std::move(distance)),
        rows_(std::move(rows)),
        count_(rows_->view().count),
        book_(*distance_, from, plan),
        panels_(count_, scanned_bytes()) {
    if (book_.reduced_dimensions) full_codes_ = CodeRows(count_, distance_->dimensions());
    book_.guides ? fill_in_order(from, runner) : fill(from, runner);
    try_stored_points();
  }

  const char* name() const override {
    if (book_.grid.code_bytes() == 2) return "two-byte scan";
    return book_.reduced_dimensions ? "byte scan on principal axes" : "byte scan";
  }

  int64_t bytes() const override {
    return rows_->bytes() + panels_.bytes() + full_codes_.bytes() + ids_.bytes() + boxes_.bytes() +
           book_.axes.bytes();
  }

  Pace pace(int64_t k) const override {
    const double scan_seconds = share_scanned_ * count_ * (scanned_bytes() + 12) * 2.5e-12;
    const double row_seconds = distance_->row_seconds() / 2;
    const double answer_seconds = (1.5 * std::min(k, count_) + 27) * row_seconds;
    const double measuring = answer_seconds + share_measured_ * count_ * row_seconds;
    return {measuring + scan_seconds,
            measuring + 8 * scan_seconds,
            answer_seconds,
            192,
            divide_up(count_, kBlockPoints * (book_.guides ? kFanOut : 4)),
            share_scanned_ * count_};
  }

  void search(Batch& batch, Part part) const override;

  int guides(int64_t queries, int64_t) const override {
    return queries < kFewestToOrder ? 0 : book_.guides;
  }

  void guide(Rows queries, int64_t begin, int64_t end, float* columns,
             int64_t stride) const override {
    Encoder(book_).each_run(queries, nullptr, begin, end, [&](int64_t first, const Encoded& run) {
      for (int c = 0; c < book_.guides; ++c)
        for (int i = 0; i < run.count; ++i) columns[c * stride + first + i] = run.projected(i)[c];
    });
  }

  std::shared_ptr<const OwnedRows> rows(Runner&) const override { return rows_; }

 private:
  class Screen;

  int64_t scanned_bytes() const {
    return book_.reduced_dimensions ? book_.reduced_dimensions
                                    : distance_->dimensions() * book_.grid.code_bytes();
  }

  const Codes& scanned(const Encoded& run) const {
    return book_.reduced_dimensions ? run.reduced : run.full;
  }

  template <class Visit>
  void encode_all(Rows from, Runner& runner, Visit visit) {
    const bool copies = from.data != rows_->data();
    std::mutex mutex;
    const auto encode = [&](int64_t begin, int64_t end) {
      Residues residues;
      Encoder encoder(book_);
      const auto keep = [&](int64_t first, const Encoded& run) {
        residues.include(run);
        for (int i = 0; book_.reduced_dimensions && i < run.count; ++i)
          full_codes_.put(first + i, run.full.rounded.biases[i], run.full.plain(i));
        visit(first, run);
      };
      const auto take = [&](int64_t first, int64_t stop) {
        encoder.each_run(rows_->view(), nullptr, first, stop, keep);
      };
      copies ? rows_->fill(from, begin, end, kRunRows, take) : take(begin, end);
      const std::lock_guard lock(mutex);
      residues_.include(residues);
    };
    const double row_seconds = distance_->row_seconds() / (distance_->embeds() ? 1 : 3);
    runner.run(count_, row_seconds + copies * row_bytes(from) * kByteSeconds / 3, encode,
               kPanelPoints, true);
  }

  void fill(Rows from, Runner& runner) {
    encode_all(from, runner, [&](int64_t first, const Encoded& run) {
      panels_.put(first, scanned(run).list(), scanned(run).rounded.biases);
    });
  }

  void fill_in_order(Rows from, Runner& runner) {
    const int guides = book_.guides;
    CodeRows unordered(count_, scanned_bytes());
    Buffer<float> coordinates(count_ * guides);
    SpatialOrder order(count_, guides);
    encode_all(from, runner, [&](int64_t first, const Encoded& run) {
      for (int64_t i = 0, id = first; i < run.count; ++i, ++id) {
        unordered.put(id, scanned(run).rounded.biases[i], scanned(run).plain(i));
        for (int c = 0; c < guides; ++c)
          order.columns()[c * order.stride() + id] = coordinates[id * guides + c] =
              run.projected(i)[c];
      }
    });
    ids_ = order.sort(kBlockPoints, runner);

    boxes_ = Boxes<float>(divide_up(count_, kBlockPoints), guides);
    const auto fill = [&](int64_t begin, int64_t end) {
      float sides[kMostGuides][kBlockPoints];
      for (int64_t first = begin; first < end; first += kBlockPoints) {
        const int64_t count = std::min(kBlockPoints, end - first);
        for (int64_t at = first; at < first + count; at += kRunRows)
          panels_.put(at, unordered, ids_.data());
        visit_rows(coordinates.data(), guides, &ids_[first], count,
                   [&](int64_t i, const float* at) {
                     for (int c = 0; c < guides; ++c) sides[c][i] = at[c];
                   });
        for (int c = 0; c < guides; ++c) boxes_.enclose(first / kBlockPoints, c, sides[c], count);
      }
    };
    runner.run(count_, (scanned_bytes() + 200) * kByteSeconds, fill, kBlockPoints);
  }

  // Learns what the boxes skip and what the screen lets through.
  void try_stored_points() {
    constexpr int64_t kQueries = 5;
    share_measured_ = share_measured(*this, count_, rows_->view(), kQueries);
    if (!book_.guides || count_ < kQueries) return;
    const Buffer<uint32_t> ids = spread_rows(count_, kQueries);
    Trial trial(rows_->view(), ids.data(), kQueries, 10);
    search(trial, {0, 1});
    share_scanned_ = double(trial.work.screened) / (kQueries * count_);
  }

  std::shared_ptr<const Distance> distance_;
  std::shared_ptr<const OwnedRows> rows_;
  int64_t count_;
  Codebook book_;
  Residues residues_;
  CodePanels panels_;
  CodeRows full_codes_;   // Where the panels hold reduced ones.
  Buffer<uint32_t> ids_;  // Of the point at each position, where there are guides.
  Boxes<float> boxes_;
  double share_scanned_ = 1, share_measured_ = 0;
};

class ByteEngine::Screen {
 public:
  Screen(const ByteEngine& engine, Batch& batch)
      : engine_(engine),
        book_(engine.book_),
        batch_(batch),
        encoder_(book_),
        selection_(active_table<SelectionKernels>()),
        box_kernels_(active_table<FloatKernels>().get(false, Norm::squares)),
        stride_(book_.distance.stride()),
        full_stride_(book_.grid.stride()),
        code_stride_(full_stride_ + round_up(book_.reduced_dimensions, 64)),
        prepared_((book_.distance.embeds() ? batch.count : 1) * stride_),
        codes_(batch.count * code_stride_),
        states_(batch.count),
        stored_full_(book_.grid.residue(engine.residues_.squared_full)),
        stored_reduced_(book_.reduced_grid.residue(engine.residues_.squared_reduced)) {
    encoder_.each_run(batch.queries, batch.rows, 0, batch.count,
                      [&](int64_t first, const Encoded& run) {
                        for (int i = 0; i < run.count; ++i) take(first + i, run, i);
                      });
  }

  // Without boxes to keep tight, short rows go in longer blocks.
  int64_t block_points() const {
    return !has_boxes() && engine_.scanned_bytes() <= 64 ? 4 * kBlockPoints : kBlockPoints;
  }
  int64_t points() const { return engine_.count_; }
  int64_t point_bytes() const { return row_bytes(engine_.rows_->view()); }
  bool has_boxes() const { return book_.guides; }
  bool refines() const { return book_.reduced_dimensions; }

  // The longer the rows, the less it pays to measure some just to shrink the radius.
  int64_t patience() const {
    return refines() ? 3 : std::min<int64_t>(2 + point_bytes() / 192, 24);
  }

  void start(int64_t slot, Probe& probe) {
    if (book_.distance.embeds())
      encoder_.ruler().prepare(batch_.queries, batch_.rows[slot], &prepared_[slot * stride_]);
    probe.query = codes(slot) + (refines() ? full_stride_ : 0);
    probe.squared_codes = states_[slot].scanned_squared_codes;
  }

  // Each stage's codes are within a residue of the last stage's, so each bound adds two residues.
  void set_limits(int64_t slot, double radius, Probe& probe) {
    State& state = states_[slot];
    const double likely = book_.steps(radius, state.embedding_error, engine_.residues_.embedding);
    const double full = likely + state.full_residue + stored_full_;
    const double scanned = refines() ? full * book_.reduced_grid.inverse_step() +
                                           state.reduced_residue + stored_reduced_
                                     : full;
    // Projections are at most 128 * sqrt(kMostByteFeatures), and boxes hold them as floats.
    const double boxed = full * (1 + 1e-5) + 0.02;
    state.box_limit = as_limit(boxed * boxed);
    state.kept_limit = as_limit(full * full);
    state.likely_limit = as_limit(likely * likely + state.full_residue * state.full_residue +
                                  stored_full_ * stored_full_);
    probe.limit = as_limit(scanned * scanned);
    const double lowest_score = (probe.squared_codes - double(probe.limit)) / 2;
    probe.losing_score = std::max<double>(std::ceil(lowest_score) - 1, INT32_MIN);
  }

  float box_limit(int64_t slot) const { return states_[slot].box_limit; }
  float kept_limit(int64_t slot) const { return states_[slot].kept_limit; }
  float likely_limit(int64_t slot) const { return states_[slot].likely_limit; }

  void box_keys(int64_t slot, int64_t first, int64_t end, float* keys) const {
    box_kernels_.box_keys({book_.guides, 0, 0}, engine_.boxes_.level().nodes, first / kFanOut,
                          divide_up(end, kFanOut), states_[slot].guides, keys);
  }

  void scan(int64_t first, int64_t end, Probe* const* probes, int64_t count) const {
    const ByteKernels& kernels = book_.kernels;
    (book_.grid.code_bytes() == 2 ? kernels.scan_wide : kernels.scan_narrow)(
        engine_.panels_.view(), first, end, probes, count);
  }

  void identify(int64_t slot, Probe& fresh) {
    if (has_boxes())
      for (int64_t i = 0; i < fresh.count; ++i)
        fresh.positions[i] = engine_.ids_[fresh.positions[i]];
    if (!refines()) return;
    const CodeRows& rows = engine_.full_codes_;
    book_.kernels.key_rows(rows.row(0), rows.groups(), fresh.positions, fresh.count, codes(slot),
                           states_[slot].squared_codes, fresh.keys);
    batch_.work.refined += fresh.count;
    selection_.keep(fresh, kBelowAllKeys, kept_limit(slot));
  }

  void rule_out(std::span<Slot> slots) {
    rule_out_in_floats(book_.distance, engine_.rows_->view(), batch_, slots);
  }

  void measure(int64_t slot, const uint32_t* ids, int64_t count, double* distances) {
    encoder_.ruler().measure(prepared(slot), engine_.rows_->view(), ids, count, distances);
  }

 private:
  struct State {
    float box_limit, kept_limit, likely_limit;
    int32_t squared_codes, scanned_squared_codes;
    double embedding_error, full_residue, reduced_residue;
    float guides[kMostGuides];
  };

  void take(int64_t slot, const Encoded& run, int i) {
    State& state = states_[slot];
    state.embedding_error = run.embedding_error;
    state.full_residue = book_.grid.residue(run.full.rounded.squared_residues[i]);
    state.reduced_residue = book_.reduced_grid.residue(run.reduced.rounded.squared_residues[i]);
    state.squared_codes = run.full.rounded.squared_codes[i];
    state.scanned_squared_codes = engine_.scanned(run).rounded.squared_codes[i];
    std::copy_n(run.projected(i), book_.guides, state.guides);
    std::copy_n(run.full.raised(i), full_stride_, codes(slot));
    std::copy_n(run.reduced.raised(i), code_stride_ - full_stride_, codes(slot) + full_stride_);
  }

  // A plain query is converted when it is needed: a batch's doubles would crowd the cache.
  const double* prepared(int64_t slot) {
    if (book_.distance.embeds()) return &prepared_[slot * stride_];
    if (batch_.queries.dtype == Dtype::float64)
      return reinterpret_cast<const double*>(row_at(batch_.queries, batch_.rows[slot]));
    if (std::exchange(prepared_slot_, slot) != slot)
      encoder_.ruler().prepare(batch_.queries, batch_.rows[slot], prepared_.data());
    return prepared_.data();
  }

  int8_t* codes(int64_t slot) const { return &codes_[slot * code_stride_]; }

  const ByteEngine& engine_;
  const Codebook& book_;
  Batch& batch_;
  Encoder encoder_;
  const SelectionKernels& selection_;
  const NormKernels& box_kernels_;
  int64_t stride_, full_stride_, code_stride_;
  Buffer<double> prepared_;
  int64_t prepared_slot_ = -1;
  Buffer<int8_t> codes_;
  Buffer<State> states_;
  double stored_full_, stored_reduced_;  // The largest residues of stored points.
};

void ByteEngine::search(Batch& batch, Part part) const {
  Screen screen(*this, batch);
  Sweep(screen, batch, part).run();
}

}  // namespace

std::unique_ptr<Engine> make_byte_engine(std::shared_ptr<const Distance> distance,
                                         std::shared_ptr<const OwnedRows> rows,
                                         const BytePlan& plan, Runner& runner) {
  return std::make_unique<ByteEngine>(std::move(distance), rows, rows->view(), plan, runner);
}

std::unique_ptr<Engine> make_byte_engine(std::shared_ptr<const Distance> distance, Rows rows,
                                         Runner& runner) {
  return std::make_unique<ByteEngine>(
      std::move(distance), std::make_shared<OwnedRows>(rows, rows.count), rows, BytePlan{}, runner);
}

}  // namespace patrec
