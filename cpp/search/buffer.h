// Uninitialised, aligned memory with room for the kernels' overrun.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>

#if defined(__linux__)
#include <sys/mman.h>
#endif

namespace patrec {

inline constexpr int64_t divide_up(int64_t count, int64_t size) {
  return (count + size - 1) / size;
}

inline constexpr int64_t round_up(int64_t count, int64_t size) {
  return divide_up(count, size) * size;
}

template <class T>
class Buffer {
 public:
  Buffer() = default;

  explicit Buffer(int64_t size) : size_(size) {
    int64_t bytes = size * sizeof(T) + kPaddingBytes;
    // Half a huge page is worth a whole one.
    if (bytes % kHugePage >= kHugePage / 2) bytes = round_up(bytes, kHugePage);
    const int64_t alignment = bytes >= kHugePage ? kHugePage : 64;
    block_.reset(std::malloc(bytes + alignment));
    if (!block_) throw std::bad_alloc();
    data_ = reinterpret_cast<T*>(round_up(reinterpret_cast<intptr_t>(block_.get()), alignment));
#if defined(__linux__)
    // Huge pages fault in several times faster, and make scattered reads cheaper.
    if (alignment == kHugePage) madvise(data_, bytes, MADV_HUGEPAGE);
#endif
  }

  Buffer(int64_t size, T value) : Buffer(size) { std::fill_n(data_, size, value); }

  // Grows to at least `size`, and keeps the first `kept` elements.
  void reserve(int64_t size, int64_t kept = 0) {
    if (size <= size_) return;
    Buffer larger(std::max(size, 2 * size_));
    std::copy_n(data_, kept, larger.data_);
    *this = std::move(larger);
  }

  T* data() const { return data_; }
  T& operator[](int64_t i) const { return data_[i]; }
  int64_t size() const { return size_; }
  int64_t bytes() const { return size_ * sizeof(T); }

 private:
  static constexpr int64_t kPaddingBytes = 128, kHugePage = 2 << 20;

  struct Free {
    void operator()(void* block) const { std::free(block); }
  };
  std::unique_ptr<void, Free> block_;
  T* data_ = nullptr;
  int64_t size_ = 0;
};

}  // namespace patrec
