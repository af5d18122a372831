// Finds, cheaply, the few pixels that a trap could change, and those that decide it.
#pragma once

#include "kernels/patch_bits.h"
#include "kernels/trap_inks.h"

namespace patrec::patch {
namespace {

using WideWindow = Window<uint32_t, kMaxWidth>;

// The colours past which an ink rises or falls by more than a step.
template <int groups>
struct Steps {
  PATREC_INLINE Steps(const Colours<groups>& own, U8 step)
      : high(own.raised(step)), low(own.lowered(step)) {}

  // Non-zero where one ink rises and another falls.
  PATREC_INLINE U32 opposed(const Colours<groups>& other) const {
    return min(other.exceeds(high), low.exceeds(other));
  }

  Colours<groups> high, low;
};

// A soft edge takes its step in parts, so less of one counts there.
constexpr uint8_t soft_step(uint8_t step) { return step * 2 / 3; }

template <int groups>
class Scout {
 public:
  // Traps are up to `widest` wide. `reach` is that, or the patch's where it is more.
  Scout(const Inks<groups>& inks, uint8_t step, Reach widest, Reach reach, ptrdiff_t width, int pad)
      : inks_(inks),
        step_(soft_step(step)),
        widest_(widest),
        reach_(reach),
        width_(width),
        pad_(pad) {}

  explicit operator bool() const { return changes_ && busy && seeds_ && candidates && deciders; }

  // How far the newest row of `deciders` is behind the newest row of colours.
  int lag() const { return 3 * reach_.y + 1; }

  // Takes row y of the colours around a band of `height` rows.
  void advance(const Ring<uint32_t>& colours, ptrdiff_t y, ptrdiff_t height) {
    mark_changes<groups>(colours, y, width_, pad_, changes_);
    y -= reach_.y;
    changes_.dilate(y, reach_.x, reach_.y, busy[y]);
    uint64_t* seeds = seeds_.cleared(y);
    // A trap in the band has its seed in the band or below it, or is black's rim beside one.
    if (y >= -1 && y <= height + widest_.y) find_seeds(colours, y, seeds);
    y -= reach_.y + 1;
    seeds_.dilate(y, reach_.x + 1, reach_.y + 1, candidates[y], busy[y]);
    y -= reach_.y;
    candidates.dilate(y, reach_.x, reach_.y, deciders[y], busy[y]);
  }

 private:
  // Marks rich black, and the later of any two pixels whose inks are opposed.
  void find_seeds(const Ring<uint32_t>& colours, ptrdiff_t y, uint64_t* seeds) {
    const WideWindow rows(colours, y, widest_.y);
    const Reach reach = widest_;
    for_each_marked(busy[y], -reach.x - 1, width_ + reach.x + 1, [&](ptrdiff_t x) {
      const auto own = Colours<groups>::at(rows, 0, x);
      const Steps steps(own, splat(step_));
      U32 found = inks_.is_black(own) ? own.differs(inks_.black_only(own)) : U32{};
      for (int dy = -reach.y; dy <= 0; ++dy) {
        for (ptrdiff_t from = x - reach.x; from < (dy ? x + reach.x + 1 : x); ++from) {
          found |= steps.opposed(Colours<groups>::at(rows, dy, from));
        }
      }
      set_bits_at(seeds, x, nonzero_lanes(found));
    });
  }

  const Inks<groups>& inks_;
  const uint8_t step_;
  const Reach widest_, reach_;
  const ptrdiff_t width_;
  const int pad_;
  const int depth_ = 4 * reach_.y + 3;
  const BitRows changes_{depth_, width_, pad_}, seeds_{depth_, width_, pad_};

 public:
  const BitRows busy{depth_, width_, pad_};        // Within reach of another colour.
  const BitRows candidates{depth_, width_, pad_};  // Every pixel that gives or takes a trap.
  const BitRows deciders{depth_, width_, pad_};    // Every busy one within reach of those.
};

}  // namespace
}  // namespace patrec::patch
