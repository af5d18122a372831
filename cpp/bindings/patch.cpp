#include "bindings/bindings.h"

namespace patrec {

void bind_patch(py::module_) {}

}  // namespace patrec
