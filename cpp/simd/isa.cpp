#include "simd/isa.h"

#include <atomic>

#if defined(__aarch64__) && defined(__linux__)
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

namespace patrec {
namespace {
std::atomic<Isa> active{best_isa()};
}

Isa best_isa() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
  const bool avx512 = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni");
  if (avx2) return avx512 ? Isa::avx512 : Isa::avx2;
#elif defined(__aarch64__) && defined(__linux__)
  if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) return Isa::neondot;
#elif defined(__aarch64__) && defined(__APPLE__)
  return Isa::neondot;  // Every Arm Mac has it.
#endif
  return Isa::baseline;
}

Isa active_isa() { return active.load(std::memory_order_relaxed); }

void set_active_isa(Isa isa) { active.store(isa, std::memory_order_relaxed); }

}  // namespace patrec
