// Many queries among few points. With a query in each lane, a look at every point costs less than
// the upkeep of any engine's candidates. It lasts for one call.
#pragma once

#include "kernels/lineup.h"
#include "search/engine.h"
#include "search/frame.h"
#include "search/key_scale.h"

namespace patrec {

class Lineup {
 public:
  static bool suits(const Distance& distance, int64_t points, int64_t queries, int64_t k);

  // `engine` has the points, and answers the queries whose last neighbour is too close to call.
  Lineup(const Distance& distance, const Engine& engine, Runner& runner);

  Engine::Pace pace(int64_t k) const;
  void search(Batch& batch) const;

 private:
  class Answerer;

  void hand_over(Batch& batch, std::span<const uint32_t> rows) const;

  const Distance& distance_;
  const Engine& engine_;
  KeyScale scale_;
  Frame frame_;
  Buffer<double> values_;
  Buffer<float> columns_;
  LineupPoints points_;
};

}  // namespace patrec
