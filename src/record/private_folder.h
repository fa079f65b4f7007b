// A folder of files that may be thrown away, and that no other user can have written.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/file.h"

namespace sonde::record {

// Nothing here fails: what cannot be read is absent, and what cannot be written is not kept.
class PrivateFolder {
 public:
  struct Limits {
    uint64_t bytes = 0;
    size_t files = 0;
  };

  // Makes up to `new_levels` folders at the end of the path, which is absolute.
  PrivateFolder(const std::string& path, size_t new_levels, Limits limits);
  explicit operator bool() const { return static_cast<bool>(folder_); }

  // This counts as a use.
  [[nodiscard]] std::optional<std::string> read(const std::string& name) const;
  // Makes room by removing the files that have been unused for longest.
  void write(const std::string& name, std::string_view bytes) const;

 private:
  void make_room(uint64_t size) const;

  Descriptor folder_;
  Limits limits_;
};

}  // namespace sonde::record
