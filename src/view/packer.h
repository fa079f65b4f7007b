// The bulk of the page's data: varints and texts, in an order that page/unpack.js knows.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

#include "base/text.h"

namespace sonde::view {

class Packer {
 public:
  void number(uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes_ += static_cast<char>(value | 0x80);
    bytes_ += static_cast<char>(value);
  }
  void numbers(auto... values) { (number(static_cast<uint64_t>(values)), ...); }
  void text(std::string_view value) { sized(printable(value)); }
  // A reader can skip it, and come back.
  void part(const Packer& inner) { sized(inner.bytes_); }
  void list(const auto& items, const auto& pack_one) {
    number(items.size());
    for (const auto& item : items) pack_one(item);
  }

  [[nodiscard]] const std::string& bytes() const { return bytes_; }

 private:
  void sized(std::string_view bytes) {
    number(bytes.size());
    bytes_ += bytes;
  }

  std::string bytes_;
};

// Texts that repeat, numbered from 1.
class Texts {
 public:
  size_t number_of(const std::string& text) {
    const auto [found, is_new] = numbers_.try_emplace(text, numbers_.size() + 1);
    if (is_new) packed_.text(text);
    return found->second;
  }
  [[nodiscard]] const Packer& packed() const { return packed_; }

 private:
  std::unordered_map<std::string, size_t> numbers_;
  Packer packed_;
};

}  // namespace sonde::view
