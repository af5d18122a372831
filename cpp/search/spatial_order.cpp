#include "search/spatial_order.h"

#include <cmath>
#include <cstring>
#include <vector>

#include "kernels/float_screen.h"
#include "kernels/selection.h"
#include "simd/isa.h"

namespace patrec {
namespace {

constexpr int64_t kCellInCache = 1 << 15;

// The columns of a cell are on one of two sides, and change side at each split.
struct Cell {
  int64_t first, count;
  int side;
};

class Splitter {
 public:
  Splitter(const Columns (&sides)[2], int64_t leaf_size, uint32_t* order)
      : kernels_(active_table<SelectionKernels>()),
        sides_(sides),
        leaf_size_(leaf_size),
        order_(order) {}

  std::pair<Cell, Cell> split(Cell cell) {
    int64_t unit = leaf_size_;
    while (unit * kFanOut < cell.count) unit *= kFanOut;
    const int64_t left = (divide_up(cell.count, unit) / 2) * unit;
    scratch_.reserve(2 * (cell.count + kOverrun));
    kernels_.split(sides_[cell.side], sides_[!cell.side], cell.first, cell.count, left,
                   scratch_.data());
    return {{cell.first, left, !cell.side}, {cell.first + left, cell.count - left, !cell.side}};
  }

  void finish(Cell cell) {
    if (cell.count <= leaf_size_) {
      const Columns& columns = sides_[cell.side];
      std::memcpy(order_ + cell.first,
                  columns.data + columns.coordinates * columns.stride + cell.first,
                  cell.count * sizeof(uint32_t));
      return;
    }
    const auto [left, right] = split(cell);
    finish(left);
    finish(right);
  }

 private:
  const SelectionKernels& kernels_;
  const Columns (&sides_)[2];
  int64_t leaf_size_;
  uint32_t* order_;
  Buffer<float> scratch_;
};

}  // namespace

// An odd number of cache lines apart, the columns do not compete for the same cache sets.
SpatialOrder::SpatialOrder(int64_t count, int coordinates)
    : count_(count),
      coordinates_(coordinates),
      stride_(round_up(count, 32) + 16 * 5),
      columns_(2 * (coordinates + 1) * stride_) {}

Buffer<uint32_t> SpatialOrder::sort(int64_t leaf_size, Runner& runner) {
  const Columns sides[2] = {{columns(), stride_, coordinates_},
                            {columns() + (coordinates_ + 1) * stride_, stride_, coordinates_}};
  float* ids = columns() + coordinates_ * stride_;
  runner.run(count_, 4 * kByteSeconds, [&](int64_t begin, int64_t end) {
    for (uint32_t id = begin; id < end; ++id) std::memcpy(ids + id, &id, sizeof id);
  });

  Buffer<uint32_t> order(count_);
  const double point_seconds = (coordinates_ + 4) * 1.5 * kByteSeconds;
  std::vector<Cell> cells = {{0, count_, 0}}, small_cells;
  while (true) {
    const auto is_small = [&](Cell cell) {
      return cell.count <= std::max(kCellInCache, leaf_size);
    };
    std::copy_if(cells.begin(), cells.end(), std::back_inserter(small_cells), is_small);
    std::erase_if(cells, is_small);
    if (cells.empty()) break;
    std::vector<Cell> halves(2 * cells.size());
    runner.run(cells.size(), cells[0].count * point_seconds, [&](int64_t begin, int64_t end) {
      Splitter splitter(sides, leaf_size, order.data());
      for (int64_t i = begin; i < end; ++i)
        std::tie(halves[2 * i], halves[2 * i + 1]) = splitter.split(cells[i]);
    });
    cells = std::move(halves);
  }
  const double cell_size = double(count_) / small_cells.size();
  runner.run(small_cells.size(), cell_size * point_seconds * std::log2(1 + cell_size / leaf_size),
             [&](int64_t begin, int64_t end) {
               Splitter splitter(sides, leaf_size, order.data());
               for (int64_t i = begin; i < end; ++i) splitter.finish(small_cells[i]);
             });
  return order;
}

}  // namespace patrec
