// Owners of descriptors and mappings, and whole-file reads and writes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>

namespace sonde {

using Bytes = std::span<const uint8_t>;

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }
  int release() { return std::exchange(number_, -1); }

 private:
  int number_ = -1;
};

class Mapping {
 public:
  Mapping() = default;
  // Takes over what mmap() or shmat() returned.
  Mapping(void* start, size_t size) : bytes_(static_cast<uint8_t*>(start), size) {}
  Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Mapping();

  [[nodiscard]] std::span<uint8_t> bytes() const { return bytes_; }

 private:
  std::span<uint8_t> bytes_;
};

Descriptor open_to_read(const std::string& path);

// Maps a whole regular file, read-only. `name` is for errors.
Mapping map_file(const Descriptor& file, const std::string& name);

// For the small files of /proc and /sys, which may be absent or vanish. Leaves errno set.
std::optional<std::string> read_file(const std::string& path);
std::optional<std::string> read_link(const std::string& path);

void write_all(int descriptor, Bytes bytes, const std::string& name);

}  // namespace sonde
