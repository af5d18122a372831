// What colours mean on a press: paper, black, darkness and the ink that a trap needs.
#pragma once

#include "kernels/patch_keys.h"
#include "patch/trap.h"

namespace patrec::patch {
namespace {

constexpr uint8_t kPaperLevel = 12;   // No ink above 5%: as good as paper.
constexpr uint8_t kBlackLevel = 243;  // A black ink at 95% or more: solid black.
constexpr uint32_t kDarkest = 0x1FFFFFFF;

// Leaving out a share e of each ink lightens a colour by less than 0.738 * e * slope in neutral
// density, where the slope sums absorbed / reflected light over its inks. A step of 0.1 is seen.
constexpr float kHiddenReduction = 0.13f * 256, kLargestReduction = 0.5f * 256;

template <int groups>
class Inks {
 public:
  using Pixels = Colours<groups>;

  explicit Inks(const TrapSettings& settings) : settings_(settings) {
    for (int ink = 0; ink < 4 * groups; ++ink) {
      if (settings.black[ink]) black_[ink / 4] |= 0xFFu << 8 * (ink % 4), ++black_inks_;
    }
  }

  bool has_one_black() const { return black_inks_ == 1; }

  PATREC_INLINE static I32 is_paper(const Pixels& pixels) {
    return pixels.lowered(splat(kPaperLevel)).differs(Pixels{}) == 0;
  }

  PATREC_INLINE I32 is_black(const Pixels& pixels) const {
    return black_only(pixels).lowered(splat<uint8_t>(kBlackLevel - 1)).differs(Pixels{}) != 0;
  }

  PATREC_INLINE Pixels black_only(Pixels pixels) const {
    for (int g = 0; g < groups; ++g) pixels.group[g] &= U8(splat(black_[g]));
    return pixels;
  }

  // Ordered as neutral density is, and below kDarkest. A tint's density is a logarithm of the light
  // that it reflects, so a sum of them needs only a product.
  PATREC_INLINE U32 darkness(const Pixels& pixels) const {
    F32 light = splat(1.0f);
#pragma GCC unroll 16
    for (int ink = 0; ink < 4 * groups; ++ink) light *= 1 - absorbed(pixels, ink);
    return kDarkest - 1 - (U32(light) >> 1);
  }

  // `own` over the inks that lighter colours spread under it.
  PATREC_INLINE Pixels overprinted(const Pixels& own, Pixels spread) const {
    for (int g = 0; g < groups; ++g) spread.group[g] &= U8(spread.group[g] > own.group[g]);
    const U32 reduction =
        settings_.reduction < 0 ? hidden_reduction(spread) : splat(uint32_t(settings_.reduction));
    using U16 = Vec<uint16_t>;
    const U16 factor = U16(reduction | reduction << 16);
    for (int g = 0; g < groups; ++g) {
      const U16 pairs = U16(spread.group[g]);
      const U8 left_out = U8((pairs & 0xFF) * factor >> 8 | ((pairs >> 8) * factor & 0xFF00));
      spread.group[g] = max(own.group[g], spread.group[g] - left_out);
    }
    return settings_.ink_limit < 0 ? spread : limited(own, spread);
  }

 private:
  PATREC_INLINE U32 hidden_reduction(const Pixels& spread) const {
    F32 light = splat(1.0f), slope_times_light = {};
#pragma GCC unroll 16
    for (int ink = 0; ink < 4 * groups; ++ink) {
      const F32 share = absorbed(spread, ink);
      slope_times_light = slope_times_light * (1 - share) + light * share;
      light *= 1 - share;
    }
    return as_integer(min(kHiddenReduction * light / slope_times_light, splat(kLargestReduction)));
  }

  // Scales down what `trapped` adds to `own`, so that the total stays within the ink limit.
  PATREC_INLINE Pixels limited(const Pixels& own, const Pixels& trapped) const {
    U32 before = {}, after = {};
    for (int ink = 0; ink < 4 * groups; ++ink)
      before += level(own, ink), after += level(trapped, ink);
    const U32 wanted = after - before;
    const U32 room = min(wanted, max(before, splat(uint32_t(settings_.ink_limit))) - before);
    Pixels result = own;
    for (int ink = 0; ink < 4 * groups; ++ink) {
      const U32 share = (level(trapped, ink) - level(own, ink)) * room;
      const U32 added = as_integer(as_float(share) / as_float(max(wanted, splat(1u))));
      result.group[ink / 4] += U8(added << 8 * (ink % 4));
    }
    return result;
  }

  PATREC_INLINE F32 absorbed(const Pixels& pixels, int ink) const {
    return as_float(level(pixels, ink)) * settings_.absorption[ink];
  }
  PATREC_INLINE static U32 level(const Pixels& pixels, int ink) {
    return U32(pixels.group[ink / 4]) >> 8 * (ink % 4) & 0xFF;
  }
  PATREC_INLINE static F32 as_float(U32 v) { return __builtin_convertvector(I32(v), F32); }
  PATREC_INLINE static U32 as_integer(F32 v) { return U32(__builtin_convertvector(v, I32)); }

  const TrapSettings settings_;
  uint32_t black_[groups] = {};
  int black_inks_ = 0;
};

// Where `own` lies strictly between two colours, as the soft edge between them does.
template <int groups>
PATREC_INLINE I32 is_blend(const Colours<groups>& own, const Colours<groups>& a,
                           const Colours<groups>& b) {
  Colours<groups> clamped;
  for (int g = 0; g < groups; ++g) {
    clamped.group[g] =
        min(max(own.group[g], min(a.group[g], b.group[g])), max(a.group[g], b.group[g]));
  }
  return (own.differs(clamped) == 0 ? min(own.differs(a), own.differs(b)) : U32{}) != 0;
}

}  // namespace
}  // namespace patrec::patch
