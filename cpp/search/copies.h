// Groups identical rows. No bound can tell copies apart, so engines see one row of each group.
#pragma once

#include <memory>

#include "search/nearest.h"
#include "search/rows.h"

namespace patrec {

class Copies {
 public:
  // Null where a sample shows too few copies to matter.
  static std::unique_ptr<Copies> find(Rows rows, Runner& runner);

  // The first row of each group, in rising order.
  Buffer<uint32_t> first_rows() const;
  uint32_t first_row(int64_t group) const { return members_[starts_[group]]; }

  // The group of each row.
  Buffer<uint32_t> groups() const;

  // The k nearest rows, given the k nearest groups.
  void expand(const Neighbours& groups, int64_t k, Neighbours& rows) const;

  int64_t bytes() const { return starts_.bytes() + members_.bytes(); }

 private:
  Buffer<uint32_t> starts_, members_;
};

}  // namespace patrec
