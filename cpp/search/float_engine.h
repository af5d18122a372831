// Points in the leaves of a k-d tree, screened in their own precision.
//
// Where boxes rule out most leaves, each query descends the tree. Elsewhere a batch sweeps it.
#pragma once

#include "search/engine.h"

namespace patrec {

std::unique_ptr<Engine> make_float_engine(std::shared_ptr<const Distance> distance, Rows rows,
                                          Runner& runner);

}  // namespace patrec
