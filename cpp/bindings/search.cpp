#include "bindings/bindings.h"

namespace patrec {

void bind_search(py::module_) {}

}  // namespace patrec
