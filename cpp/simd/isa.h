// Chooses, at run time, among the copies of a kernel table compiled for each instruction set.
#pragma once

namespace patrec {

// Named as in PATREC_ISA, and listed weakest first.
#if defined(__x86_64__)
enum class Isa { baseline, avx2, avx512 };
inline constexpr const char* kIsaNames[] = {"baseline", "avx2", "avx512"};
#elif defined(__aarch64__)
enum class Isa { baseline, neondot };
inline constexpr const char* kIsaNames[] = {"baseline", "neondot"};
#else
enum class Isa { baseline };
inline constexpr const char* kIsaNames[] = {"baseline"};
#endif

Isa best_isa();
Isa active_isa();
void set_active_isa(Isa isa);

// Each source in kernels/ specialises this for its table and simd::kIsa, and exports nothing else.
template <class Table, Isa isa>
const Table& table_for();

template <class Table>
const Table& active_table() {
  switch (active_isa()) {
#if defined(__x86_64__)
    case Isa::avx512:
      return table_for<Table, Isa::avx512>();
    case Isa::avx2:
      return table_for<Table, Isa::avx2>();
#elif defined(__aarch64__)
    case Isa::neondot:
      return table_for<Table, Isa::neondot>();
#endif
    default:
      return table_for<Table, Isa::baseline>();
  }
}

}  // namespace patrec
