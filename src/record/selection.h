// What the user chose to trace, and the policy for what they left open.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/layer.h"

namespace sonde::record {

struct Selection {
  LayerSet layers = LayerSet::all();
  std::vector<std::string> only;     // Globs over function names. Empty means all.
  std::vector<std::string> skip;     // Wins over `only`.
  std::vector<std::string> inside;   // Libraries, as names_library() takes them.
  std::vector<std::string> symbols;  // Files and folders with debug data.
  bool is_detachable = false;        // The process runs already.
  bool syscall_tracepoints = false;  // Instead of probes.
};

// Whether an --inside argument means this library: `libc`, `libc.so.6`, `c`, a path or a glob.
bool names_library(const std::string& pattern, const std::string& path);

// Whether a library is the user's own, and so traced inside without being asked for.
bool is_users_library(std::string_view path);

}  // namespace sonde::record
