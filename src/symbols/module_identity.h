// Tells whether a file is the one that was traced.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/file.h"

namespace sonde::symbols {

// What a trace remembers of a module's file.
struct ModuleIdentity {
  std::string path;
  std::string build_id;  // In hexadecimal; may be empty.
  uint64_t file_size = 0;
  int64_t modified_ns = 0;
};

// A file that was found and not used.
struct Refusal {
  std::string path;
  std::string reason;  // Such as "its build id is 12ab, and that of /bin/x is 34cd".
};

// The build id is empty for a file that is not ELF.
ModuleIdentity identify(const Descriptor& file, std::string path);

// By build id or, for a module without one, by size and time.
bool is_same(const ModuleIdentity& module, const ModuleIdentity& file);

// Paths come from binaries and traces, so they may name a pipe or a device. Those are not opened.
Descriptor open_if_regular(const std::string& path);

}  // namespace sonde::symbols
