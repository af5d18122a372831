// A look-up table over the binary patterns of a 3x3 or 5x5 patch.
#pragma once

#include "patch/image.h"

namespace patrec::patch {

struct Cell {
  int dy, dx;
};

// The cell behind each bit of a key. Both rings run clockwise from their top left corner, so a
// quarter turn of the patch rotates their bits and a mirror image reverses them.
inline constexpr Cell kCells[25] = {
    {-2, -2}, {-2, -1}, {-2, 0}, {-2, 1}, {-2, 2}, {-1, 2}, {0, 2},  {1, 2},    // outer ring
    {2, 2},   {2, 1},   {2, 0},  {2, -1}, {2, -2}, {1, -2}, {0, -2}, {-1, -2},  //
    {-1, -1}, {-1, 0},  {-1, 1}, {0, 1},  {1, 1},  {1, 0},  {1, -1}, {0, -1},   // inner ring
    {0, 0}};
inline constexpr int kOuterBits = 16, kCentreBit = 24;

// An orientation holds the class of an inner ring, and below that how to turn the outer ring into
// that class's standard position: whether to reverse its bits, and by how many places to rotate
// them down after that.
inline constexpr int kTurnBits = 5;
inline constexpr uint32_t kReverse = 16, kPlaces = 15;

struct Table {
  const uint16_t* orientations;  // One per inner ring. Null in a 3x3 table.
  const uint8_t* entries;  // [centre][class][outer ring], or in a 3x3 table [centre][inner ring].
  uint32_t centre_offset;  // Where the entries for a set centre begin.
};

// What sets a cell's bit. Only `nonzero` can set the centre's.
enum class Key { nonzero, unlike, brighter };

struct Keying {
  Key key;
  double tolerance;
  bool quantize;  // Whether to compare at 8 bits, and not in the image's own units.
};

struct TableKernels {
  Status (*apply)(const Table&, const Keying&, const Band&, uint8_t* labels);
};

}  // namespace patrec::patch
