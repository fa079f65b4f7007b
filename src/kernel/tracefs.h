// The kernel's descriptions of its tracepoints.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"

struct tep_handle;
struct tep_event;

namespace sonde::kernel {

// Where a value lies in a tracepoint's record. One that does not exist reads as nothing.
struct Field {
  uint16_t offset = 0;
  uint16_t size = 0;
  bool is_signed = false;
  bool indirect = false;  // It holds the place and length of the value.

  [[nodiscard]] uint64_t number(Bytes record, size_t index = 0) const;
  [[nodiscard]] uint64_t largest() const { return size == 4 ? UINT32_MAX : UINT64_MAX; }
  [[nodiscard]] std::string_view text(Bytes record) const;
};

// Valid as long as its Tracefs.
class Tracepoint {
 public:
  explicit Tracepoint(tep_event* event) : event_(event) {}

  [[nodiscard]] uint64_t id() const;
  [[nodiscard]] Field field(const char* name) const;
  [[nodiscard]] std::string fields_as_text(Bytes record) const;

 private:
  tep_event* event_;
};

class Tracefs {
 public:
  // Where tracefs is not mounted, by itself or inside debugfs, this mounts it for itself alone.
  Tracefs();

  // Why it cannot be read, as an errno; 0 if it can.
  [[nodiscard]] int error() const { return error_; }
  [[nodiscard]] bool mounted_for_all() const { return mounted_for_all_; }

  // `name` is GROUP:NAME.
  std::optional<Tracepoint> find(std::string_view name);
  [[nodiscard]] std::vector<std::string> names() const;

 private:
  [[nodiscard]] std::optional<std::string> read(std::string_view path) const;

  Descriptor root_;
  int error_ = 0;
  bool mounted_for_all_ = false;
  std::unique_ptr<tep_handle, void (*)(tep_handle*)> parser_;
};

}  // namespace sonde::kernel
