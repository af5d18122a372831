#include "search/copies.h"

#include <cmath>
#include <numeric>
#include <vector>

#include "search/sample.h"

namespace patrec {
namespace {

constexpr int64_t kFewestRows = 64;
constexpr double kCopiesThatMatter = 4;  // Of a typical row.

// Adding zero first makes -0 hash as 0 does.
template <class T>
uint64_t hash_values(const T* values, int64_t count) {
  const auto mix = [](uint64_t hash, uint64_t word) {
    const auto product = static_cast<unsigned __int128>(hash ^ word) * 0x9E3779B97F4A7C15;
    return uint64_t(product) ^ uint64_t(product >> 64);
  };
  const auto add = [&](uint64_t hash, int64_t at) {
    uint64_t word = 0;
    const T value = values[at] + 0;
    std::memcpy(&word, &value, sizeof value);
    return mix(hash, word);
  };
  constexpr int kRun = 32 / sizeof(T);
  uint64_t hash = 0x243F6A8885A308D3;
  int64_t at = 0;
  if (count >= kRun) {
    uint64_t hashes[4] = {1, 2, 3, 4};
    for (; at + kRun <= count; at += kRun) {
      T run[kRun];
      for (int j = 0; j < kRun; ++j) run[j] = values[at + j] + 0;
      uint64_t words[4];
      std::memcpy(words, run, sizeof words);
      for (int lane = 0; lane < 4; ++lane) hashes[lane] = mix(hashes[lane], words[lane]);
    }
    hash = std::accumulate(hashes, hashes + 4, hash, mix);
  }
  for (; at < count; ++at) hash = add(hash, at);
  return mix(hash, 0);
}

// Numbers distinct rows in the order in which it meets them.
class Numbering {
 public:
  explicit Numbering(Rows rows) : rows_(rows), slots_(1024, 0) {}

  uint32_t hash(int64_t row) const {
    return with_type(rows_.dtype, [&](auto type) {
      return hash_values(values(type, row), rows_.features) >> 32;
    });
  }

  uint32_t number(uint32_t row, uint32_t hash) {
    if (4 * std::ssize(groups) > slots_.size()) grow();
    for (uint32_t at = hash;; ++at) {
      uint32_t& slot = slots_[at & (slots_.size() - 1)];
      if (!slot) {
        groups.push_back({row, hash, 0});
        slot = groups.size();
      }
      Group& group = groups[slot - 1];
      if (group.hash == hash &&
          (group.first == row || same_values(rows_, row, rows_, group.first))) {
        ++group.size;
        return slot - 1;
      }
    }
  }

  struct Group {
    uint32_t first, hash, size;
  };
  std::vector<Group> groups;

 private:
  template <class T>
  const T* values(T, int64_t row) const {
    return static_cast<const T*>(rows_.data) + row * rows_.features;
  }

  // The table stays as small as the groups allow, and so in the cache.
  void grow() {
    slots_ = Buffer<uint32_t>(2 * slots_.size(), 0);
    for (size_t g = 0; g < groups.size(); ++g) {
      uint32_t at = groups[g].hash;
      while (slots_[at & (slots_.size() - 1)]) ++at;
      slots_[at & (slots_.size() - 1)] = g + 1;
    }
  }

  Rows rows_;
  Buffer<uint32_t> slots_;
};

// Draws rows independently: an even spread would miss copies that lie side by side.
bool has_many_copies(Rows rows) {
  const int64_t draws = 2 * std::sqrt(rows.count);
  std::vector<uint32_t> drawn(draws);
  uint64_t random = 1;
  for (uint32_t& row : drawn) row = draw_below(rows.count, random);
  std::sort(drawn.begin(), drawn.end());
  drawn.erase(std::unique(drawn.begin(), drawn.end()), drawn.end());
  Numbering numbering(rows);
  for (const uint32_t row : drawn) numbering.number(row, numbering.hash(row));
  double pairs = 0;
  for (const auto& group : numbering.groups) pairs += group.size * (group.size - 1.0);
  return pairs * rows.count >= kCopiesThatMatter * draws * draws;
}

}  // namespace

std::unique_ptr<Copies> Copies::find(Rows rows, Runner& runner) {
  if (rows.count < kFewestRows || !has_many_copies(rows)) return nullptr;
  Numbering numbering(rows);
  Buffer<uint32_t> labels(rows.count);  // First hashes, then groups.
  runner.run(rows.count, row_bytes(rows) * kByteSeconds, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) labels[row] = numbering.hash(row);
  });
  // Numbering is serial. It goes in short runs, so that Ctrl-C is noticed between them.
  const int64_t run = 1 + (1 << 25) / (row_bytes(rows) + 256);
  for (int64_t first = 0; first < rows.count; first += run) {
    const int64_t end = std::min(rows.count, first + run);
    runner.run(1, (end - first) * 2e-8, [&](int64_t, int64_t) {
      for (int64_t row = first; row < end; ++row) labels[row] = numbering.number(row, labels[row]);
    });
  }

  auto copies = std::make_unique<Copies>();
  const int64_t groups = numbering.groups.size();
  copies->starts_ = Buffer<uint32_t>(groups + 1, 0);
  copies->members_ = Buffer<uint32_t>(rows.count);
  uint32_t* next = copies->starts_.data() + 1;
  for (int64_t g = 1; g < groups; ++g) next[g] = next[g - 1] + numbering.groups[g - 1].size;
  for (int64_t row = 0; row < rows.count; ++row) copies->members_[next[labels[row]]++] = row;
  copies->smallest_group_ = std::ranges::min(numbering.groups, {}, &Numbering::Group::size).size;
  return copies;
}

Buffer<uint32_t> Copies::first_rows() const {
  Buffer<uint32_t> rows(starts_.size() - 1);
  for (int64_t g = 0; g < rows.size(); ++g) rows[g] = members_[starts_[g]];
  return rows;
}

Buffer<uint32_t> Copies::groups() const {
  Buffer<uint32_t> groups(members_.size());
  for (int64_t g = 0; g + 1 < starts_.size(); ++g)
    for (uint32_t at = starts_[g]; at < starts_[g + 1]; ++at) groups[members_[at]] = g;
  return groups;
}

void Copies::expand(Found groups, int64_t k, Neighbours& rows) const {
  rows.count = 0;
  for (int64_t i = 0; i < groups.count && rows.count < k;) {
    const double distance = groups.distances[i];
    const int64_t before = rows.count, first = i;
    for (; i < groups.count && groups.distances[i] == distance; ++i) {
      const uint32_t start = starts_[groups.ids[i]];
      const int64_t count = std::min<int64_t>(starts_[groups.ids[i] + 1] - start, k - before);
      rows.reserve(rows.count + count);
      std::copy_n(&members_[start], count, &rows.ids[rows.count]);
      std::fill_n(&rows.distances[rows.count], count, distance);
      rows.count += count;
    }
    if (i > first + 1) std::sort(&rows.ids[before], &rows.ids[rows.count]);
  }
  rows.count = std::min(rows.count, k);
}

}  // namespace patrec
