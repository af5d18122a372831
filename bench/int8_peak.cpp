// Prints one core's byte multiply-adds per second, with every operand in a register.
#include <chrono>
#include <cstdio>

#include "simd/products.h"

int main() {
  using namespace patrec::simd;
  constexpr int kChains = 10;
  constexpr int64_t kSteps = 10'000'000;
  I32 sums[kChains] = {}, a = splat<int32_t>(1), b = a;
  const auto began = std::chrono::steady_clock::now();
  for (int64_t step = 0; step < kSteps; ++step)
#pragma GCC unroll 12
    for (I32& sum : sums) {
#if defined(__x86_64__)
      asm volatile(""
                   : "+v"(a), "+v"(b),
                     "+v"(sum));  // Keeps each product from being hoisted or merged.
#else
      asm volatile("" : "+w"(a), "+w"(b), "+w"(sum));
#endif
      sum = dot_bytes(sum, a, a, b, b);
    }
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - began;
  std::printf("%g\n", double(kSteps) * kChains * 2 * kBytes / seconds.count());
}
