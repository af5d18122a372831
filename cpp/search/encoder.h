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

// How far points lie from what stands for them.
struct Residues {
  double embedding = 0;
  float squared_full = 0, squared_reduced = 0;

  void include(const Residues& other) {
    embedding = std::max(embedding, other.embedding);
    squared_full = std::max(squared_full, other.squared_full);
    squared_reduced = std::max(squared_reduced, other.squared_reduced);
  }
};

struct Codes {
  Rounded rounded;
  const int8_t *plain, *raised;  // Queries take the second, which have the offset added.
};

struct Encoded {
  Codes full, reduced;
  const double* projections;  // On the guides, then on the other axes.
  double embedding_error;

  Residues residues() const {
    return {embedding_error, full.rounded.squared_residue, reduced.rounded.squared_residue};
  }
};

// One thread's scratch for encoding.
class Encoder {
 public:
  explicit Encoder(const Codebook& book);

  Ruler& ruler() { return ruler_; }

  // Calls visit(i, Encoded) for each i in [begin, end): row ids[i], or row i without `ids`.
  template <class Visit>
  void each(Rows rows, const uint32_t* ids, int64_t begin, int64_t end, Visit visit) {
    for (int64_t first = begin; first < end; first += kRun) {
      const int count = std::min<int64_t>(kRun, end - first);
      const double error = encode(rows, ids, first, count);
      for (int i = 0; i < count; ++i)
        visit(first + i, Encoded{full_.at(i), reduced_.at(i), projections(i), error});
    }
  }

 private:
  static constexpr int kRun = Ruler::kMostRows;

  // The codes of a run of rows on one grid.
  struct Stage {
    int64_t stride;
    Buffer<int8_t> codes{2 * kRun * stride, 0};
    Rounded rounded[kRun] = {};

    Codes at(int i) const {
      return {rounded[i], codes.data() + 2 * i * stride, codes.data() + (2 * i + 1) * stride};
    }
  };

  // Returns the largest error of embedding.
  double encode(Rows rows, const uint32_t* ids, int64_t first, int count);
  double* projections(int i) const { return projections_.data() + i * score_stride_; }

  const Codebook& book_;
  const ConversionKernels& conversion_;
  Ruler ruler_;
  Stage full_, reduced_;
  int64_t score_stride_;
  Buffer<int32_t> scores_;
  Buffer<double> projections_;
};

}  // namespace patrec
