// What the instructions before an indirect branch tell of where it goes.
#pragma once

#include "callgraph/words.h"
#include "code/code_map.h"

namespace sonde::callgraph {

struct Indirect {
  enum class Kind : uint8_t {
    kKnown,      // Always to `target`.
    kJumpTable,  // To somewhere in its own function.
    kSlot,       // Through that slot of a table to which an object's first word points.
    kPointer,
  };
  Kind kind = Kind::kPointer;
  Target target;
  uint32_t slot = 0;
};

// `far` says that the function loads from the linker's slots, so a long search may pay.
Indirect examine_indirect(const code::CodeMap& map, const Words& words,
                          const code::Instruction& branch, bool far);

}  // namespace sonde::callgraph
