// What is known so far of each halfword of a module's text.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "binary/module.h"
#include "code/address_set.h"
#include "code/arm/unit.h"

namespace sonde::code::arm {

// An address of code, with the low bit set for Thumb, as in a pointer.
struct Place {
  uint32_t pointer = 0;

  static Place at(uint32_t address, bool thumb) { return {(address & ~1U) | (thumb ? 1 : 0)}; }
  [[nodiscard]] uint32_t address() const { return pointer & ~1U; }
  [[nodiscard]] bool thumb() const { return (pointer & 1) != 0; }
};

// Where control goes on, if it falls through.
inline Place place_after(const Unit& unit) {
  return Place::at(unit.end(), unit.last().thumb && unit.last().kind != Kind::kToArm);
}

class Text {
 public:
  enum Content : uint8_t {
    kOutside,
    kUnknown,
    kMappedArm,  // A mapping symbol says so, but no instruction has been found here yet.
    kMappedThumb,
    kArm,  // A unit starts here.
    kThumb,
    kInside,
    kData,
  };
  enum Flag : uint8_t {
    kEntry = 8,       // Of a function, or of a stub.
    kFallenTo = 16,   // From an instruction that is neither a call nor fill.
    kLabel = 32,      // A conditional branch, a table or an exception leads here.
    kHasValue = 64,   // Its unit completes an address.
    kSuggested = 128  // A word that may be a pointer leads here.
  };

  explicit Text(const binary::Module& module)
      : module_(module),
        begin_(module.text().front().begin.value & ~1U),
        size_((module.text().back().end.value - begin_) / 2),
        marks_(size_ + 1) {
    for (const LinkRange range : module.text()) {
      fill((range.begin.value + 1) & ~1U, range.end.value & ~1U, kUnknown);
    }
  }

  [[nodiscard]] const binary::Module& module() const { return module_; }

  [[nodiscard]] Content content(uint32_t address) const { return Content(mark(address) & 7); }
  [[nodiscard]] bool has(uint32_t address, Flag flag) const { return (mark(address) & flag) != 0; }
  [[nodiscard]] bool is_start(uint32_t address) const {
    return content(address) == kArm || content(address) == kThumb;
  }
  [[nodiscard]] bool holds_code(uint32_t address) const {
    return content(address) >= kArm && content(address) <= kInside;
  }
  [[nodiscard]] bool is_code(Place place) const {
    return content(place.address()) == (place.thumb() ? kThumb : kArm);
  }
  // It may yet become code.
  [[nodiscard]] bool is_open(Place place) const {
    const Content now = content(place.address());
    return now == kUnknown || now == (place.thumb() ? kMappedThumb : kMappedArm);
  }
  [[nodiscard]] bool may_be_code(Place place) const {
    return (is_code(place) || is_open(place)) && (place.thumb() || place.address() % 4 == 0);
  }
  [[nodiscard]] Place place_of(uint32_t start) const {
    return Place::at(start, content(start) == kThumb);
  }

  // False unless it is valid, and agrees with all that is known.
  bool read(Place place, Unit& unit) const {
    if (!may_be_code(place)) return false;
    decode(bytes_at(place.address()), place.address(), place.thumb(), unit);
    if (!unit.is_valid()) return false;
    if (is_code(place)) return true;
    for (uint32_t at = place.address() + 2; at != unit.end(); at += 2) {
      if (!is_open(Place::at(at, place.thumb())) || has(at, kEntry)) return false;
    }
    return true;
  }

  [[nodiscard]] Bytes bytes_at(uint32_t address) const {
    if (address - cached_begin_ >= cached_.size()) {
      const binary::Segment* segment = module_.segment_at({address});
      if (segment == nullptr || address - segment->range.begin.value >= segment->bytes.size()) {
        return {};
      }
      cached_ = segment->bytes;
      cached_begin_ = segment->range.begin.value;
    }
    return cached_.subspan(address - cached_begin_);
  }
  [[nodiscard]] std::optional<uint32_t> number_at(uint32_t address, unsigned width) const {
    const Bytes bytes = bytes_at(address);
    if (bytes.size() < width) return std::nullopt;
    uint32_t number = 0;
    while (width-- > 0) number = number << 8 | bytes[width];
    return number;
  }

  void add(uint32_t address, Flag flag) {
    if (content(address) != kOutside) marks_[(address - begin_) / 2] |= flag;
  }
  void set(uint32_t address, Content what) {
    const uint32_t index = (address - begin_) / 2;
    if (index < size_) marks_[index] = (marks_[index] & ~7) | what;
  }
  // Its state is settled at once, so that no path that runs past a call can give it the other.
  void add_entry(Place place) {
    add(place.address(), kEntry);
    if (content(place.address()) == kUnknown)
      set(place.address(), place.thumb() ? kMappedThumb : kMappedArm);
  }
  void fill(uint32_t begin, uint32_t end, Content what) {
    for (uint32_t at = begin; at < end; at += 2) set(at, what);
  }
  void add_code(Place place, uint32_t end) {
    set(place.address(), place.thumb() ? kThumb : kArm);
    fill(place.address() + 2, end, kInside);
  }
  // What an instruction reads is data, even if it had passed for code.
  void add_data(uint32_t address, uint32_t size) {
    uint32_t at = address & ~1U;
    uint32_t end = address + size;
    while (content(at) == kInside) at -= 2;
    while (content(end + 1) == kInside) end += 2;
    for (; at < end; at += 2) {
      if (content(at) != kOutside) set(at, kData);
    }
  }

 private:
  [[nodiscard]] uint8_t mark(uint32_t address) const {
    return marks_[std::min((address - begin_) / 2, size_)];
  }

  const binary::Module& module_;
  uint32_t begin_;
  uint32_t size_;  // In halfwords. One more mark stands for all that is outside.
  LazyArray<uint8_t> marks_;
  mutable Bytes cached_;  // The segment that was read last.
  mutable uint32_t cached_begin_ = 0;
};

}  // namespace sonde::code::arm
