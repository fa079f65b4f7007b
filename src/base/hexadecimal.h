#pragma once

#include <fmt/core.h>

#include <string>

#include "base/file.h"

namespace sonde {

inline std::string hexadecimal(Bytes bytes) {
  std::string text;
  for (const uint8_t byte : bytes) text += fmt::format("{:02x}", byte);
  return text;
}

}  // namespace sonde
