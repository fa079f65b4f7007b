// Where the value in a register came from.
#pragma once

#include <functional>
#include <optional>

#include "code/code_map.h"

namespace sonde::code {

// Walks back from `site` along every path, and through copies between registers, to the
// instructions that gave `holder` its value. False if `accept` refuses one of them, or if a path
// cannot be followed within that many instructions.
bool each_writer(const CodeMap& map, LinkAddress site, Register holder, size_t most_steps,
                 const std::function<bool(const Instruction&, const Effects&)>& accept);

// The constant that every path to `site` leaves in `holder`.
std::optional<uint32_t> constant_in(const CodeMap& map, LinkAddress site, Register holder);

}  // namespace sonde::code
