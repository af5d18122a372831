// Many queries among few points. In packets, a look at every point costs less than the upkeep of
// any engine's candidates. A lineup holds the points as floats for one such call.
#pragma once

#include "search/packets.h"

namespace patrec {

class Lineup {
 public:
  static bool suits(const Distance& distance, const Engine& engine, int64_t points, int64_t queries,
                    int64_t k);

  // `engine` has the points, and answers the queries whose last neighbour is too close to call.
  Lineup(const Distance& distance, const Engine& engine, Runner& runner);

  Engine::Pace pace(int64_t k) const;
  void search(Batch& batch) const;

 private:
  const Distance& distance_;
  const Engine& engine_;
  KeyScale scale_;
  Frame frame_;
  Buffer<double> rows_;
  Buffer<float> leaves_;
  Tree tree_;
};

}  // namespace patrec
