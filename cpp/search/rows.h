// Points as users give them: row after row, in their own dtype.
#pragma once

#include <cstring>
#include <stdexcept>

#include "kernels/search_types.h"
#include "search/buffer.h"
#include "search/runner.h"

namespace patrec {

inline constexpr double kLargestValue = 1e150;  // Sums of squared differences then stay finite.

struct OutOfRange : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

template <class Visit>
decltype(auto) with_type(Dtype dtype, Visit visit) {
  if (dtype == Dtype::float32) return visit(float{});
  if (dtype == Dtype::float64) return visit(double{});
  return visit(uint8_t{});
}

inline int64_t row_bytes(Rows rows) {
  return rows.features * with_type(rows.dtype, [](auto value) { return sizeof value; });
}

inline const char* row_at(Rows rows, int64_t row) {
  return static_cast<const char*>(rows.data) + row * row_bytes(rows);
}

// Throws OutOfRange for NaN, infinity and values past kLargestValue.
void require_in_range(Rows rows, int64_t begin, int64_t end);
void require_in_range(Rows rows, Runner& runner);

class OwnedRows {
 public:
  // Room for `count` rows shaped like these.
  OwnedRows(Rows like, int64_t count)
      : bytes_(count * row_bytes(like)), view_{bytes_.data(), like.dtype, count, like.features} {}

  // A copy of the listed rows, or of the first `count` where `ids` is null.
  OwnedRows(Rows from, const uint32_t* ids, int64_t count, Runner& runner);

  // A copy of all the rows, checked as by require_in_range while each is in the cache.
  static std::shared_ptr<OwnedRows> checked(Rows from, Runner& runner);

  Rows view() const { return view_; }
  char* data() const { return bytes_.data(); }
  int64_t bytes() const { return bytes_.bytes(); }

 private:
  Buffer<char> bytes_;
  Rows view_;
};

// Copies row ids[i], or row i where `ids` is null, to row i of `out`.
void copy_rows(Rows from, const uint32_t* ids, int64_t count, char* out, Runner& runner);

}  // namespace patrec
