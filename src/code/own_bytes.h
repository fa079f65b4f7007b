// Cpu::effects() gets only bytes, and on some CPUs their meaning depends on their address.
#pragma once

#include <cstdint>

#include "binary/module.h"

namespace sonde::code {

// 0 for bytes that are not the module's own code.
inline LinkAddress address_of(const binary::Module& module, Bytes bytes) {
  for (const binary::Segment& segment : module.segments()) {
    const uintptr_t offset = reinterpret_cast<uintptr_t>(bytes.data()) -
                             reinterpret_cast<uintptr_t>(segment.bytes.data());
    if (segment.executable && offset < segment.bytes.size()) return segment.range.begin + offset;
  }
  return {};
}

}  // namespace sonde::code
