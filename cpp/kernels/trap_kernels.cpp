// Traps a band of rows in three steps, each a few rows behind the one before:
//
//   survey   each pixel's shape and darkness
//   rank     whether it may spread, and under which of its neighbours
//   apply    its own trap, from every pixel within the width
//
// Each step visits only the pixels that the scout marks. What the rings hold for the others is
// stale but harmless, since their inks oppose none of their neighbours'.
#include "kernels/trap_output.h"
#include "kernels/trap_scout.h"

namespace patrec::patch {
namespace {

constexpr int kPatchReach = 2;
// A noisy colour counts as solid at a sharp edge: where no step is between these two.
constexpr uint8_t kGrain = 8, kSharpStep = 48;

// Flags above a pixel's darkness. Two pixels that share one can show no gap.
constexpr uint32_t kInBlack = 1u << 29;            // Solid in the only black ink.
constexpr uint32_t kNearPaper = 1u << 30;          // Paper lies within the width,
constexpr uint32_t kNearPaperForBlack = 1u << 31;  // or within the black width.

constexpr uint32_t kEdgeShapes = 1 << kEdge1 | 1 << kEdge2 | 1 << kNotch;
constexpr uint32_t kDrawnShapes = kEdgeShapes | 1 << kFlat | 1 << kThinLine;
constexpr uint32_t kEnclosedShapes = 1 << kCorner | 1 << kThinLine;

// The lanes that hold one of a set of shapes.
PATREC_INLINE uint32_t among(U32 shapes, uint32_t set) {
  return nonzero_lanes(splat(set) >> (shapes & 31) & 1);
}

PATREC_INLINE U32 look_up_each(const Table& table, U32 keys) {
  U32 labels = {};
  for (int i = 0; i < kPixels; ++i) labels[i] = look_up(table, keys[i]);
  return labels;
}

template <int groups>
class Trapper {
 public:
  Trapper(const Table& edges, const TrapSettings& settings, const Band& band)
      : edges_(edges), settings_(settings), inks_(settings), band_(band) {}

  Status run(const Image* out, uint8_t* kinds) {
    if (!(colours_ && darkness_ && ranks_ && scout_ && lookups_ && shapes_ && pending_ && paper_ &&
          drawn_ && blends_ && rims_ && near_)) {
      return Status::out_of_memory;
    }
    const ptrdiff_t height = band_.rows.height;
    const int surveyed = widest_.y + reach_.y, halo = surveyed + kPatchReach;
    for (ptrdiff_t newest = -halo; newest < height + surveyed + scout_.lag(); ++newest) {
      if (newest < height + halo && !read(newest)) return Status::out_of_range;
      scout_.advance(colours_, newest, height);
      ahead_.aim(row_of(band_, newest + 1));
      ptrdiff_t y = newest - scout_.lag();
      if (y >= -surveyed) survey(y);
      if ((y -= reach_.y) >= -widest_.y) rank(y);
      if ((y -= widest_.y) < 0) continue;
      out ? write_trapped(y, row_of(*out, y)) : write_kinds(y, kinds + y * width_);
    }
    return Status::done;
  }

 private:
  using Pixels = Colours<groups>;

  bool read(ptrdiff_t y) {
    uint32_t* row = colours_[y];
    const bool inside = read_colours(row_of(band_, y), row, colours_.pitch, pad_ + 16);
    // A channel that is no ink reads as empty.
    for (int g = 0; 4 * g < band_.rows.channels; ++g) {
      uint32_t ignored = 0;
      for (int c = 4 * g; c < min(4 * g + 4, band_.rows.channels); ++c) {
        if (settings_.absorption[c] == 0) ignored |= 0xFFu << 8 * (c % 4);
      }
      if (!ignored) continue;
      uint32_t* plane = row + g * colours_.pitch;
      for (ptrdiff_t x = -pad_ - 16, stop = width_ + pad_ + 16; x < stop; ++x) plane[x] &= ~ignored;
    }
    return inside;
  }

  void survey(ptrdiff_t y) {
    const Window rows(colours_, y);
    uint64_t *paper = paper_.cleared(y), *drawn = drawn_[y];
    uint64_t *blends = blends_.cleared(y), *rims = rims_.cleared(y);
    uint32_t* darkness = darkness_[y];
    drawn_.invert(scout_.busy[y], drawn);
    lookups_.clear();
    const int pad = pad_ - kPatchReach;
    for_each_marked(scout_.deciders[y], -pad, width_ + pad, [&](ptrdiff_t x) {
      const Pixels own = Pixels::at(rows, 0, x);
      const U32 keys = unlike_keys<groups, true>(rows, x, 0);
      lookups_.add(x, keys);
      ahead_.step();
      set_bits_at(paper, x, nonzero_lanes(U32(inks_.is_paper(own))));
      store(darkness + x, inks_.darkness(own));

      // A blend differs from two opposite neighbours.
      if (!any(keys & keys >> 4 & 0xF << kOuterBits)) return;
      I32 blend = {}, rim = {};
      for_each_axis(rows, x, [&](Cell, const Pixels& a, const Pixels& b) {
        const I32 between = is_blend(own, a, b);
        blend |= between;
        rim |= between &
               ((inks_.is_paper(a) & inks_.is_black(b)) | (inks_.is_black(a) & inks_.is_paper(b)));
      });
      set_bits_at(blends, x, nonzero_lanes(U32(blend)));
      set_bits_at(rims, x, nonzero_lanes(U32(rim)));
    });
    uint8_t* shapes = shapes_[0];
    lookups_.fetch(shapes);
    for (ptrdiff_t i = 0; i < lookups_.size(); ++i) {
      const ptrdiff_t x = lookups_.start(i);
      set_bits_at(drawn, x, among(load_widened(shapes + x), kDrawnShapes));
    }
  }

  void rank(ptrdiff_t y) {
    const Window rows(colours_, y), darkness(darkness_, y, 1);
    uint64_t *artwork = near_[0], *paper = near_[1], *paper_for_black = near_[two_widths_ ? 2 : 1];
    const uint64_t* blends = blends_[y];
    uint32_t* ranks = ranks_[y];
    drawn_.dilate(y, kPatchReach, kPatchReach, artwork);
    paper_.dilate(y, settings_.width.x, settings_.width.y, paper);
    if (two_widths_)
      paper_.dilate(y, settings_.black_width.x, settings_.black_width.y, paper_for_black);
    for_each_marked(scout_.candidates[y], -widest_.x, width_ + widest_.x, [&](ptrdiff_t x) {
      uint32_t solid = bits_at(artwork, x);
      if (solid != kAllPixels) {
        const U32 keys = unlike_keys<groups>(rows, x, kGrain);
        const U32 sharp = keys == unlike_keys<groups>(rows, x, kSharpStep) ? keys : U32{};
        if (any(sharp)) solid |= among(look_up_each(edges_, sharp), kEdgeShapes);
      }
      const Pixels own = Pixels::at(rows, 0, x);
      U32 rank = load<U32>(darkness[0] + x);
      // A blend can be lighter than both its sides, but must not spread under the lighter one.
      if (bits_at(blends, x) & solid) {
        for_each_axis(rows, x, [&](Cell cell, const Pixels& a, const Pixels& b) {
          const U32 lighter = min(load<U32>(darkness[cell.dy] + x + cell.dx),
                                  load<U32>(darkness[-cell.dy] + x - cell.dx));
          rank = is_blend(own, a, b) ? max(rank, lighter + 1) : rank;
        });
      }
      if (inks_.has_one_black()) rank |= U32(inks_.is_black(own)) & kInBlack;
      store(ranks + x, rank | (lanes_of(~solid) & kDarkest) |
                           (lanes_of(bits_at(paper, x)) & kNearPaper) |
                           (lanes_of(bits_at(paper_for_black, x)) & kNearPaperForBlack));
    });
  }

  // Calls write(x, lanes, before, after) wherever lanes may change.
  template <class Write>
  PATREC_INLINE void apply(ptrdiff_t y, Write write) {
    const WideWindow rows(colours_, y, widest_.y), ranks(ranks_, y, widest_.y);
    uint64_t* soft = near_[0];
    const uint64_t *candidates = scout_.candidates[y], *rims = rims_[y];
    blends_.dilate(y, widest_.x, widest_.y, soft);
    Pending *const first = reinterpret_cast<Pending*>(pending_[0]), *last = first;
    for_each_marked(candidates, 0, width_, [&](ptrdiff_t x) {
      const Pixels own = Pixels::at(rows, 0, x);
      const U32 rank = load<U32>(ranks[0] + x);
      const U32 open = lanes_of(bits_at(candidates, x)) & U32((rank & kDarkest) != kDarkest) &
                       ~U32(inks_.is_paper(own));
      if (!any(open)) return;
      const U32 black = U32(inks_.is_black(own)) | lanes_of(bits_at(rims, x));
      const U32 pulled = open & black & U32(I32(rank) < 0);
      Pixels base = inks_.black_only(own);
      for (int g = 0; g < groups; ++g) base.group[g] |= own.group[g] & ~U8(pulled);

      const U8 step = splat(settings_.step_limit), part = splat(soft_step(settings_.step_limit));
      const U8 limit = step - ((step - part) & U8(lanes_of(bits_at(soft, x))));
      const Receiver receiver{{base, limit}, rank};
      Pixels spread = {};
      if (!two_widths_) {
        receive(receiver, open, settings_.width, kNearPaper, rows, ranks, x, spread);
      } else {
        receive(receiver, open & ~black, settings_.width, kNearPaper, rows, ranks, x, spread);
        receive(receiver, open & black, settings_.black_width, kNearPaperForBlack, rows, ranks, x,
                spread);
      }
      ahead_.step();
      *last = {base, spread, x};
      last += any(spread.differs(Pixels{}) | pulled);
    });
    // Apart from the search, these long chains of arithmetic overlap.
    for (const Pending* next = first; next < last; ++next) {
      const Pixels own = Pixels::at(rows, 0, next->x);
      const Pixels trapped = inks_.overprinted(next->base, next->spread);
      const uint32_t on_page = (1u << min(width_ - next->x, ptrdiff_t{kPixels})) - 1;
      write(next->x, nonzero_lanes(trapped.differs(own)) & on_page, own, trapped);
    }
  }

  struct Pending {
    Pixels base, spread;  // Once black is pulled back; and what spreads under that.
    ptrdiff_t x;
  };

  struct Receiver {
    Steps<groups> steps;
    U32 rank;
  };

  // Raises `spread`, in the given lanes, to every lighter colour within reach that needs a trap.
  PATREC_INLINE static void receive(const Receiver& own, U32 lanes, Reach reach,
                                    uint32_t paper_flag, const WideWindow& rows,
                                    const WideWindow& ranks, ptrdiff_t x, Pixels& spread) {
    if (!any(lanes)) return;
    // A flag that both have outranks any darkness.
    const U32 counted = kDarkest | (own.rank & (paper_flag | kInBlack)),
              darkness = own.rank & kDarkest;
    Pixels most = {};
    for (int dy = -reach.y; dy <= reach.y; ++dy) {
      for (ptrdiff_t from = x - reach.x; from <= x + reach.x; ++from) {
        const Pixels other = Pixels::at(rows, dy, from);
        const U32 opposed = own.steps.opposed(other);
        const U32 spreads = (load<U32>(ranks[dy] + from) & counted) <= darkness ? opposed : U32{};
        for (int g = 0; g < groups; ++g) {
          most.group[g] = max(most.group[g], U8(spreads != 0 ? U32(other.group[g]) : U32{}));
        }
      }
    }
    for (int g = 0; g < groups; ++g) spread.group[g] |= most.group[g] & U8(lanes);
  }

  void write_trapped(ptrdiff_t y, const Image row) {
    copy_row(row_of(band_, y), row);
    apply(y, [&](ptrdiff_t x, uint32_t lanes, const Pixels& before, const Pixels& after) {
      write_changes(row, x, lanes, before, after);
    });
  }

  void write_kinds(ptrdiff_t y, uint8_t* kinds) {
    const Window rows(colours_, y);
    const uint64_t* blends = blends_[y];
    __builtin_memset(kinds, kNone, width_);
    apply(y, [&](ptrdiff_t x, uint32_t lanes, const Pixels& before, const Pixels& after) {
      const U32 keys = unlike_keys<groups>(rows, x, kEdgeTolerance);
      const uint32_t choked =
          among(look_up_each(edges_, keys), kEnclosedShapes) & ~bits_at(blends, x);
      const uint32_t gained = nonzero_lanes(after.exceeds(before));
      for (; lanes; lanes &= lanes - 1) {
        const int i = __builtin_ctz(lanes);
        kinds[x + i] = !(gained >> i & 1) ? kKeepAway : choked >> i & 1 ? kChoke : kSpread;
      }
    });
  }

  // Calls visit(cell, a, b) with the two neighbours on each line through the pixels.
  template <class Visit>
  PATREC_INLINE static void for_each_axis(const Window<uint32_t>& rows, ptrdiff_t x, Visit visit) {
#pragma GCC unroll 4
    for (int bit = kOuterBits; bit < kOuterBits + 4; ++bit) {
      const Cell cell = kCells[bit];
      visit(cell, Pixels::at(rows, cell.dy, x + cell.dx), Pixels::at(rows, -cell.dy, x - cell.dx));
    }
  }

  const Table edges_;
  const TrapSettings settings_;
  const Inks<groups> inks_;
  const Band& band_;
  const ptrdiff_t width_ = band_.rows.width;
  const bool two_widths_ =
      settings_.width.x != settings_.black_width.x || settings_.width.y != settings_.black_width.y;
  const Reach widest_{max(settings_.width.x, settings_.black_width.x),
                      max(settings_.width.y, settings_.black_width.y)};
  const Reach reach_{max(widest_.x, kPatchReach), max(widest_.y, kPatchReach)};
  const int pad_ = widest_.x + reach_.x + kPatchReach;
  const int depth_ = 3 * reach_.y + 1;  // From the row surveyed to the top of the one applied.

  Scout<groups> scout_{inks_, settings_.step_limit, widest_, reach_, width_, pad_};
  const Ring<uint32_t> colours_{depth_ + scout_.lag(), groups, width_, pad_ + 17};
  Lookups lookups_{edges_, width_ + 2 * pad_};
  const Ring<uint8_t> shapes_{1, 1, width_, pad_};
  const Ring<uint32_t> pending_{1, 1, (width_ / kPixels + 1) * ptrdiff_t(sizeof(Pending) / 4), 0};
  Prefetcher ahead_;
  const Ring<uint32_t> darkness_{reach_.y + 2, 1, width_, pad_};
  const Ring<uint32_t> ranks_{2 * widest_.y + 1, 1, width_, pad_};
  const BitRows paper_{depth_, width_, pad_};
  const BitRows drawn_{depth_, width_, pad_};   // Part of a shape of exactly one colour.
  const BitRows blends_{depth_, width_, pad_};  // On a soft edge.
  const BitRows rims_{depth_, width_, pad_};    // On a soft edge between black and paper.
  const BitRows near_{3, width_, pad_};         // Room for dilations of the above.
};

Status trap(const Table& edges, const TrapSettings& settings, const Band& band, const Image* out,
            uint8_t* kinds) {
  return with_groups(band.rows.channels, [&]<int groups>() {
    return Trapper<groups>(edges, settings, band).run(out, kinds);
  });
}

constexpr TrapKernels kKernels{trap};

}  // namespace
}  // namespace patrec::patch

template <>
const patrec::patch::TrapKernels&
patrec::table_for<patrec::patch::TrapKernels, patrec::simd::kIsa>() {
  return patch::kKernels;
}
