// Turns points into what the byte engine stores and queries with: codes, and their projections.
#pragma once

#include <cmath>

#include "search/byte_engine.h"
#include "search/grid.h"
#include "search/ruler.h"

namespace patrec {

struct Codebook {
  Codebook(const Distance& distance, Rows rows, const BytePlan& plan);

  const Distance& distance;
  const ByteKernels& kernels;
  Buffer<double> origin;
  Grid grid;
  int guides;
  int64_t reduced_dimensions;  // 0 where there is no smaller space.
  std::vector<double> scales;
  CodePanels axes;
  Grid reduced_grid;  // In units of the first grid's step.
};

// The largest distances between points and what stands for them.
struct Residues {
  double embedding = 0, full = 0, reduced = 0;

  void include(const Residues& other) {
    embedding = std::max(embedding, other.embedding);
    full = std::max(full, other.full);
    reduced = std::max(reduced, other.reduced);
  }
};

struct Encoded {
  Rounded full, reduced;
  const int8_t *codes, *reduced_codes;
  const int8_t *query_codes, *reduced_query_codes;  // The same plus the offset.
  const double* projections;                        // On the guides, then on the other axes.
  Residues residues;
};

// One thread's scratch for encoding.
class Encoder {
 public:
  explicit Encoder(const Codebook& book);

  Ruler& ruler() { return ruler_; }

  // Calls visit(i, Encoded) for each i in [begin, end): row ids[i], or row i without `ids`.
  template <class Visit>
  void each(Rows rows, const uint32_t* ids, int64_t begin, int64_t end, Visit visit) {
    for (int64_t first = begin; first < end; first += Ruler::kMostRows) {
      const int count = std::min<int64_t>(Ruler::kMostRows, end - first);
      start(rows, ids, first, count);
      for (int i = 0; i < count; ++i) visit(first + i, finish(i));
    }
  }

 private:
  void start(Rows rows, const uint32_t* ids, int64_t first, int count);
  Encoded finish(int i);

  const Codebook& book_;
  Ruler ruler_;
  int64_t stride_, score_stride_;
  Buffer<int8_t> codes_;  // Codes, then query codes: for each row of a run, and one reduced.
  Buffer<int32_t> scores_;
  Buffer<double> projections_;
  Rounded rounded_[Ruler::kMostRows];
  double embedding_error_ = 0;
};

}  // namespace patrec
