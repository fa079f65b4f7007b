// The file that -o names, for a command that makes one from a trace.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/file.h"

namespace sonde::cli {

// `-` is standard output. A regular file appears only once `write` has returned, so a failure
// leaves no half of one. It refuses to replace any of the `traces`.
void write_output(const std::string& path, const std::vector<std::string>& traces,
                  const std::function<void(Descriptor)>& write);

}  // namespace sonde::cli
