// Applies a table to an image: grey bytes, 8-bit colours, or any values as they are.
#include "kernels/patch_bits.h"
#include "kernels/patch_keys.h"

namespace patrec::patch {
namespace {

constexpr int kReach = 2;

// One call's arguments, and what its three forms share.
struct Job {
  Table table;
  Keying keying;
  const Band& band;
  uint8_t* labels;

  ptrdiff_t width() const { return band.rows.width; }
  uint8_t tolerance() const { return min(keying.tolerance, 255.0); }

  // read(y) returns whether row y was in range; label(y, to, lookups) writes labels, up to a vector
  // past the row's end, or leaves their keys to be looked up.
  template <class Read, class Label>
  PATREC_INLINE Status sweep(Read read, Label label) const {
    const Ring<uint8_t> row(1, 1, width(), 0);
    Lookups lookups(table, width());
    if (!row || !lookups) return Status::out_of_memory;
    for (ptrdiff_t y = -2 * kReach; y < band.rows.height; ++y) {
      if (!read(y + kReach)) return Status::out_of_range;
      if (y < 0) continue;
      // Rows that follow overwrite whatever spills into them.
      const bool direct = (band.rows.height - 1 - y) * width() >= kBytes;
      uint8_t* to = direct ? labels + y * width() : row[0];
      lookups.clear();
      label(y, to, lookups);
      lookups.fetch(to);
      if (!direct) __builtin_memcpy(labels + y * width(), row[0], width());
    }
    return Status::done;
  }
};

#ifdef PATREC_SHUFFLES
// table[index] for 16 << levels entries, from a tree of choices on the index's upper bits.
template <int levels>
PATREC_INLINE U8 look_up_bytes(const uint8_t* table, U8 index) {
  if constexpr (levels == 0) {
    return look_up_16(table, index & 15);
  } else {
    const U8 lower = look_up_bytes<levels - 1>(table, index);
    const U8 upper = look_up_bytes<levels - 1>(table + (8 << levels), index);
    return (index & splat<uint8_t>(8 << levels)) != 0 ? upper : lower;
  }
}
#endif

template <Key key>
PATREC_INLINE U8 look_up_3x3(const uint8_t* entries, U8 inner, U8 centre) {
#ifdef PATREC_SHUFFLES
  const U8 labels = look_up_bytes<4>(entries, inner);
  if constexpr (key != Key::nonzero) return labels;
  return centre != 0 ? look_up_bytes<4>(entries + 256, inner) : labels;
#else
  uint8_t labels[kBytes];
  for (int i = 0; i < kBytes; ++i) labels[i] = entries[centre[i] << 8 | inner[i]];
  return load<U8>(labels);
#endif
}

// `parts` are the keys' four bytes. Most keys of a drawing repeat the first, and share its look-up.
PATREC_INLINE void look_up_5x5(const Table& table, const U8 (&parts)[4], ptrdiff_t x, uint8_t* to,
                               Lookups& lookups) {
  U8 variation = {};
  for (const U8& part : parts) variation |= part ^ part[0];
  const uint32_t first = parts[0][0] | parts[1][0] << 8 | parts[2][0] << 16 | parts[3][0] << 24;
  store(to + x, splat(look_up(table, first)));
  const uint64_t others = byte_bits(U8(variation != 0));
  if (!others) return;
  for (int i = 0; i < kBytes; i += kPixels) {
    if (!(others >> i & kAllPixels)) continue;
    U32 keys = {};
    for (int part = 0; part < 4; ++part) {
      keys |= load_widened(reinterpret_cast<const uint8_t*>(&parts[part]) + i) << 8 * part;
    }
    lookups.add(x + i, keys);
  }
}

// Marks the pixels whose column of the patch, or whose right-hand neighbour, differs from them.
PATREC_INLINE uint64_t changes_at(const Window<uint8_t>& rows, ptrdiff_t x) {
  const U8 own = load<U8>(rows[0] + x);
  U8 variation = own ^ load<U8>(rows[0] + x + 1);
  for (int dy = -kReach; dy <= kReach; ++dy) variation |= own ^ load<U8>(rows[dy] + x);
  return byte_bits(U8(variation != 0));
}

template <Key key>
void label_grey_row(const Table table, const Window<uint8_t> rows, ptrdiff_t width,
                    uint8_t tolerance, uint8_t* to, Lookups& lookups) {
  const bool skips_flat = key != Key::nonzero && table.orientations;
  const U8 flat = splat(look_up(table, 0));
  uint64_t before = 0, here = 0, next = skips_flat ? changes_at(rows, 0) : 0;
  for (ptrdiff_t x = 0; x < width; x += kBytes) {
    if (skips_flat) {
      before = here, here = next, next = x + kBytes < width ? changes_at(rows, x + kBytes) : 0;
      if (!(before >> (kBytes - kReach) | here | (next & ((1 << kReach) - 1)))) {
        store(to + x, flat);
        continue;
      }
    }
    const U8 own = load<U8>(rows[0] + x);
    const U8 high = add_saturated(own, splat(tolerance));
    const U8 low = subtract_saturated(own, splat(tolerance));
    const auto test = [&](Cell cell) __attribute__((always_inline)) {
      const U8 other = load<U8>(rows[cell.dy] + x + cell.dx);
      if constexpr (key == Key::nonzero) return other != 0;
      if constexpr (key == Key::brighter) return other > high;
      if constexpr (key == Key::unlike) return U8(other - low) > U8(high - low);
    };
    const U8 inner = pack_cells<U8, 16, 24, 16>(test);
    const U8 centre = key == Key::nonzero ? pack_cells<U8, 24, 25, 24>(test) : U8{};
    if (table.orientations) {
      const U8 parts[] = {pack_cells<U8, 0, 8>(test), pack_cells<U8, 8, 16, 8>(test), inner,
                          centre};
      look_up_5x5(table, parts, x, to, lookups);
    } else {
      store(to + x, look_up_3x3<key>(table.entries, inner, centre));
    }
  }
}

Status apply_to_grey(const Job& job) {
  const Ring<uint8_t> ring(2 * kReach + 1, 1, job.width(), kReach);
  if (!ring) return Status::out_of_memory;
  const auto label_row = job.keying.key == Key::nonzero  ? label_grey_row<Key::nonzero>
                         : job.keying.key == Key::unlike ? label_grey_row<Key::unlike>
                                                         : label_grey_row<Key::brighter>;
  return job.sweep(
      [&](ptrdiff_t y) {
        const Image row = row_of(job.band, y);
        const bool inside = quantize(row.sample, row.data, row.pixel_stride, row.width, ring[y]);
        repeat_ends(ring[y], row.width, kReach);
        return inside;
      },
      [&](ptrdiff_t y, uint8_t* to, Lookups& lookups) {
        label_row(job.table, Window(ring, y), job.width(), job.tolerance(), to, lookups);
      });
}

// Only patches that hold a change of colour reach the table.
template <int groups>
Status apply_to_colours(const Job& job) {
  const ptrdiff_t width = job.width();
  const Ring<uint32_t> ring(2 * kReach + 1, groups, width, kReach + 17);
  const BitRows changes(2 * kReach + 1, width, kReach), busy(1, width, kReach);
  if (!ring || !changes || !busy) return Status::out_of_memory;
  const uint8_t flat = look_up(job.table, 0), tolerance = job.tolerance();
  return job.sweep(
      [&](ptrdiff_t y) {
        const bool inside = read_colours(row_of(job.band, y), ring[y], ring.pitch, kReach + 16);
        mark_changes<groups>(ring, y, width, kReach, changes);
        return inside;
      },
      [&](ptrdiff_t y, uint8_t* to, Lookups& lookups) {
        const Window rows(ring, y);
        __builtin_memset(to, flat, width);
        changes.dilate(y, kReach, kReach, busy[0]);
        Prefetcher ahead;
        ahead.aim(row_of(job.band, y + kReach + 1));
        for_each_marked(busy[0], 0, width, [&](ptrdiff_t x) {
          ahead.step();
          const U32 keys = unlike_keys<groups>(rows, x, tolerance);
          if (any(keys)) lookups.add(x, keys);
        });
      });
}

// Sets the keys' bits from `first` up, for one channel.
template <Key key, int first>
void add_keys(const Window<double> rows, ptrdiff_t plane, ptrdiff_t width, double tolerance,
              uint32_t* keys) {
  using Narrow = Vec<uint32_t, kLanes<double>>;
  for (ptrdiff_t x = 0; x < width; x += kLanes<double>) {
    const F64 own = load<F64>(rows[0] + plane + x);
    const auto wide =
        pack_cells<Vec<uint64_t>, first, kCentreBit>([&](Cell cell) __attribute__((always_inline)) {
          const F64 rise = load<F64>(rows[cell.dy] + plane + x + cell.dx) - own;
          return (key == Key::unlike ? F64(Vec<int64_t>(rise) & INT64_MAX) : rise) > tolerance;
        });
    store(keys + x, load<Narrow>(keys + x) | __builtin_convertvector(wide, Narrow));
  }
}

// Returns whether all were finite.
bool read_values(const Image& row, int channel, double* __restrict to) {
  int64_t broken = 0;
  with_sample_type(row.sample, [&]<class T>(T) {
    read_samples<T>(row.data + channel * row.channel_stride, row.pixel_stride, row.width,
                    [&, to](ptrdiff_t x, double value) {
                      to[x] = value;
                      if (sizeof(T) > 2) broken |= value - value != 0;
                    });
  });
  repeat_ends(to, row.width, kReach);
  return !broken;
}

Status apply_to_values(const Job& job) {
  const ptrdiff_t width = job.width();
  const int channels = job.band.rows.channels;
  const Ring<double> ring(2 * kReach + 1, channels, width, kReach);
  const Ring<uint32_t> key_row(1, 1, width, 0);
  if (!ring || !key_row) return Status::out_of_memory;
  const bool unlike = job.keying.key == Key::unlike;
  const auto add = job.table.orientations
                       ? (unlike ? add_keys<Key::unlike, 0> : add_keys<Key::brighter, 0>)
                   : unlike ? add_keys<Key::unlike, kOuterBits>
                            : add_keys<Key::brighter, kOuterBits>;
  return job.sweep(
      [&](ptrdiff_t y) {
        bool finite = true;
        for (int c = 0; c < channels; ++c) {
          finite &= read_values(row_of(job.band, y), c, ring[y] + c * ring.pitch);
        }
        return finite;
      },
      [&](ptrdiff_t y, uint8_t*, Lookups& lookups) {
        uint32_t* keys = key_row[0];
        __builtin_memset(keys, 0, width * sizeof *keys);
        for (int c = 0; c < channels; ++c) {
          add(Window(ring, y), c * ring.pitch, width, job.keying.tolerance, keys);
        }
        for (ptrdiff_t x = 0; x < width; x += kPixels) {
          lookups.add(x, load<U32>(keys + x));
        }
      });
}

Status apply(const Table& table, const Keying& keying, const Band& band, uint8_t* labels) {
  const Job job{table, keying, band, labels};
  if (band.rows.sample != Sample::uint8 && !keying.quantize) return apply_to_values(job);
  if (band.rows.channels == 1) return apply_to_grey(job);
  return with_groups(band.rows.channels,
                     [&]<int groups>() { return apply_to_colours<groups>(job); });
}

constexpr TableKernels kKernels{apply};

}  // namespace
}  // namespace patrec::patch

template <>
const patrec::patch::TableKernels&
patrec::table_for<patrec::patch::TableKernels, patrec::simd::kIsa>() {
  return patch::kKernels;
}
