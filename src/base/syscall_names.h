// The numbers of each CPU's system calls, named as strace names them there.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/machine.h"

namespace sonde {

// Empty for a number that has no name. The text is a constant, and a NUL follows it.
std::string_view syscall_name(Machine machine, uint32_t number);

// The name, or for want of one the like of syscall_0x3e8.
std::string syscall_label(Machine machine, int32_t number);

std::optional<uint32_t> syscall_number(Machine machine, std::string_view name);

}  // namespace sonde
