// The operations on bytes and table look-ups that images need. See vectors.h for the rules.
#pragma once

#include "simd/vectors.h"

#if defined(PATREC_AVX512)
#define PATREC_X86(operation, a, b) _mm512_##operation(__m512i(a), __m512i(b))
#elif defined(PATREC_AVX2)
#define PATREC_X86(operation, a, b) _mm256_##operation(__m256i(a), __m256i(b))
#elif defined(__x86_64__)
#define PATREC_X86(operation, a, b) _mm_##operation(__m128i(a), __m128i(b))
#endif

namespace patrec::simd {
namespace {

PATREC_INLINE U8 add_saturated(U8 a, U8 b) {
#if defined(__x86_64__)
  return U8(PATREC_X86(adds_epu8, a, b));
#else
  return a + min(b, ~a);
#endif
}

PATREC_INLINE U8 subtract_saturated(U8 a, U8 b) {
#if defined(__x86_64__)
  return U8(PATREC_X86(subs_epu8, a, b));
#elif defined(__aarch64__)
  return U8(vqsubq_u8(uint8x16_t(a), uint8x16_t(b)));
#else
  return a - min(a, b);
#endif
}

// One bit for each 32-bit lane that is not zero, first lane lowest.
PATREC_INLINE uint32_t nonzero_lanes(U32 v) {
#if defined(PATREC_AVX512)
  return _mm512_test_epi32_mask(__m512i(v), __m512i(v));
#elif defined(PATREC_AVX2)
  return 0xFF ^ _mm256_movemask_ps(__m256(v == 0));
#elif defined(__x86_64__)
  return 0xF ^ _mm_movemask_ps(__m128(v == 0));
#else
  const U32 bits = U32(v != 0) & U32{1, 2, 4, 8};
  return bits[0] + bits[1] + bits[2] + bits[3];
#endif
}

// All ones in each 32-bit lane whose bit is set.
PATREC_INLINE U32 lanes_of(uint32_t bits) {
#if defined(PATREC_AVX512)
  return U32(_mm512_movm_epi32(bits));
#else
  constexpr uint32_t kBits[] = {1, 2, 4, 8, 16, 32, 64, 128};
  return U32((splat(bits) & load<U32>(kBits)) != 0);
#endif
}

// Loads one byte into each 32-bit lane.
PATREC_INLINE U32 load_widened(const uint8_t* from) {
#if defined(PATREC_AVX512)
  return U32(_mm512_maskz_cvtepu8_epi32(0xFFFF, load<__m128i>(from)));
#elif defined(PATREC_AVX2)
  return U32(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(load<int64_t>(from))));
#else
  return U32{from[0], from[1], from[2], from[3]};
#endif
}

// Stores the lowest byte of each 32-bit lane.
PATREC_INLINE void store_narrowed(uint8_t* to, U32 v) {
#if defined(PATREC_AVX2)
  const auto halves = Vec<uint32_t>(PATREC_X86(shuffle_epi8, v, splat(0x0C080400u)));
  store(to, halves[0]);
  store(to + 4, halves[4]);
#else
  store(to, __builtin_convertvector(v, Vec<uint8_t, kLanes<uint32_t> >));
#endif
}

#if defined(PATREC_AVX512) || defined(PATREC_AVX2)
#define PATREC_GATHERS

// table[index] in each lane.
PATREC_INLINE U32 gather(const uint32_t* table, U32 index) {
#if defined(PATREC_AVX512)
  return U32(_mm512_mask_i32gather_epi32(__m512i{}, 0xFFFF, __m512i(index), table, 4));
#else
  return U32(_mm256_i32gather_epi32(reinterpret_cast<const int*>(table), __m256i(index), 4));
#endif
}
#endif

#if defined(PATREC_GATHERS) || defined(__aarch64__)
#define PATREC_SHUFFLES

// table[index] in each byte, for a table of 16 and indices below that.
PATREC_INLINE U8 look_up_16(const uint8_t* table, U8 index) {
#if defined(PATREC_AVX512)
  return U8(
      PATREC_X86(shuffle_epi8, _mm512_maskz_broadcast_i32x4(0xFFFF, load<__m128i>(table)), index));
#elif defined(PATREC_AVX2)
  return U8(PATREC_X86(shuffle_epi8, _mm256_broadcastsi128_si256(load<__m128i>(table)), index));
#else
  return U8(vqtbl1q_u8(vld1q_u8(table), uint8x16_t(index)));
#endif
}
#endif

}  // namespace
}  // namespace patrec::simd

#undef PATREC_X86
