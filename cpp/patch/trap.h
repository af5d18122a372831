// What the trapping kernel takes. docs/trapping.md states the rule.
#pragma once

#include "patch/table.h"

namespace patrec::patch {

// As in patrec.Edge and patrec.image.Trap.
enum Edge : uint32_t { kFlat, kEdge1, kEdge2, kCorner, kThinLine, kTexture, kNotch };
enum TrapKind : uint8_t { kNone, kSpread, kChoke, kKeepAway };

inline constexpr int kMaxWidth = 32;
inline constexpr uint8_t kEdgeTolerance = 24;  // The default of classify_edges.

struct Reach {
  int x, y;
};

struct TrapSettings {
  Reach width, black_width;
  uint8_t step_limit;
  int reduction;  // In 256ths of the lighter colour; negative for as much as stays hidden.
  int ink_limit;  // On a pixel's summed 8-bit inks; negative for none.
  float absorption[kMaxChannels];  // Share of the light that one level takes; 0 if not an ink.
  bool black[kMaxChannels];
};

struct TrapKernels {
  // Writes the trapped rows to `out`, which may be the band's own, or else only their `kinds`.
  Status (*trap)(const Table& edges, const TrapSettings&, const Band&, const Image* out,
                 uint8_t* kinds);
};

}  // namespace patrec::patch
