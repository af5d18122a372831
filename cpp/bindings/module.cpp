#include "bindings/bindings.h"
#include "simd/isa.h"

using namespace patrec;

PYBIND11_MODULE(_core, module) {
  module.def("supported_isas", [] {
    py::list names;
    for (int isa = 0; isa <= int(best_isa()); ++isa) names.append(kIsaNames[isa]);
    return names;
  });
  module.def("active_isa", [] { return kIsaNames[int(active_isa())]; });
  module.def(
      "select_isa",
      [](int position) {
        require(position >= 0 && position <= int(best_isa()), "no such instruction set here");
        set_active_isa(Isa(position));
      },
      py::arg("position"));

  bind_search(module.def_submodule("search"));
  bind_patch(module.def_submodule("patch"));
}
