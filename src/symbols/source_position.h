#pragma once

#include <cstdint>
#include <string>

namespace sonde::symbols {

struct SourcePosition {
  std::string file;
  uint32_t line = 0;

  auto operator<=>(const SourcePosition&) const = default;
};

struct InlinedCopy {
  std::string into;  // The readable name of the real function that holds the copy.
  SourcePosition call;

  auto operator<=>(const InlinedCopy&) const = default;
};

}  // namespace sonde::symbols
