#pragma once

#include <cstdio>
#include <string>
#include <vector>

namespace sonde::cli {

// Prints what `sonde report PATH` does. `symbol_paths` are those of --symbols.
void print_default_report(const std::string& path, std::FILE* stream,
                          const std::vector<std::string>& symbol_paths = {});

}  // namespace sonde::cli
