// Listens to the planner's pass, and keeps the few instructions that leave their function or take
// an address.
#pragma once

#include <span>
#include <vector>

#include "callgraph/words.h"
#include "code/code_map.h"

namespace sonde::callgraph {

// Half the size of an instruction, of which there would be half a million.
struct Branch {
  uint32_t from = 0;  // Both are offsets into the text.
  uint32_t to = 0;
  uint8_t size = 0;
  code::Flow flow = code::Flow::kInvalid;
};

// In a stripped file, functions without unwind tables have nothing to mark them.
inline bool may_hold_many(const binary::FunctionList& list, const binary::Body* body) {
  return body == nullptr || (body->open_ended && list.stripped);
}

class Listener {
 public:
  Listener(code::CodeMap& map, const Words& words);

  // Scans the map's bodies, the later half on another thread, which decodes with `spare`.
  void scan_in_halves(code::Cpu& spare);
  // Scans all that is left.
  void scan();

  std::vector<Branch> branches;
  std::vector<code::Instruction> loads;
  code::AddressSet pointed_at;  // By an instruction.
  code::AddressSet loads_slot;  // Instructions that may put a function's address in a register.

 private:
  code::CodeMap::Listener ear();
  void hear(std::span<const code::Instruction> batch, bool sure);

  code::CodeMap& map_;
  const Words& words_;
};

}  // namespace sonde::callgraph
