// A set of addresses within one range: a bit for each.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>

#include "base/units.h"

namespace sonde::code {

// An array of zeros whose pages cost nothing until they are used. Most of a library is never
// decoded.
template <typename T>
class LazyArray {
 public:
  explicit LazyArray(size_t size) : items_(static_cast<T*>(std::calloc(size, sizeof(T)))) {
    if (!items_) throw std::bad_alloc();
  }
  T& operator[](size_t index) const { return items_.get()[index]; }

 private:
  struct Free {
    void operator()(T* items) const { std::free(items); }
  };
  std::unique_ptr<T, Free> items_;
};

// Addresses outside its bounds are never members.
class AddressSet {
 public:
  explicit AddressSet(LinkRange bounds)
      : begin_(bounds.begin), size_(bounds.size()), words_(size_ / 64 + 1) {}

  [[nodiscard]] bool has(LinkAddress address) const {
    const uint64_t bit = address - begin_;
    return bit < size_ && (words_[bit / 64] >> bit % 64 & 1) != 0;
  }

  void add(LinkAddress address) {
    const uint64_t bit = address - begin_;
    if (bit < size_) words_[bit / 64] |= uint64_t{1} << bit % 64;
  }

  void add(LinkRange range) {
    each_word(range, [&](uint64_t index, uint64_t mask) {
      words_[index] |= mask;
      return true;
    });
  }

  // Of the same bounds. Pages that stay empty are not written.
  void add(const AddressSet& other) {
    for (uint64_t i = 0; i <= size_ / 64; ++i) {
      if (other.words_[i] != 0) words_[i] |= other.words_[i];
    }
  }

  void remove(LinkRange range) {
    each_word(range, [&](uint64_t index, uint64_t mask) {
      words_[index] &= ~mask;
      return true;
    });
  }

  // The lowest member in a range, or else the range's end.
  [[nodiscard]] LinkAddress first_in(LinkRange range) const {
    LinkAddress first = range.end;
    each_word(range, [&](uint64_t index, uint64_t mask) {
      const uint64_t members = words_[index] & mask;
      if (members != 0) first = begin_ + index * 64 + std::countr_zero(members);
      return members == 0;
    });
    return first;
  }

  [[nodiscard]] bool any_in(LinkRange range) const { return first_in(range) != range.end; }

 private:
  template <typename Visit>
  void each_word(LinkRange range, Visit visit) const {
    if (range.end <= begin_) return;
    const uint64_t end = std::min(range.end - begin_, size_);
    for (uint64_t bit = std::max(range.begin, begin_) - begin_; bit < end;) {
      const uint64_t count = std::min(64 - bit % 64, end - bit);
      if (!visit(bit / 64, UINT64_MAX >> (64 - count) << bit % 64)) return;
      bit += count;
    }
  }

  LinkAddress begin_;
  uint64_t size_;
  LazyArray<uint64_t> words_;
};

}  // namespace sonde::code
