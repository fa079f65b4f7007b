// What can be told from x86 bytes without decoding them.
#include "code/x86/patterns.h"

#include "code/x86/cpu.h"

namespace sonde::code::x86 {

std::optional<uint32_t> Cpu::number_before(Bytes before) const {
  if (before.size() < 5 || before.last(5)[0] != 0xb8) return std::nullopt;  // mov $NUMBER, %eax
  return last_word(before);
}

bool Cpu::may_hold(Bytes bytes, uint32_t constant) const {
  bool held = false;
  for (const uint32_t form : {constant, 0 - constant}) {
    // The lowest byte may differ: compilers fold a bias into a comparison.
    find_pairs(bytes, form >> 8 & 0xff, form >> 16 & 0xff, [&](size_t at) {
      held = held || (at + 2 < bytes.size() && bytes[at + 2] == form >> 24);
    });
  }
  return held;
}

LinkAddress Cpu::absolute_operand(Bytes instruction) const {
  if (instruction.size() < 5) return {};
  const bool movabs =
      word_size_ == 8 && instruction.size() == 10 && (instruction[1] & 0xf8) == 0xb8;
  return {last_word(movabs ? instruction.first(6) : instruction)};
}

}  // namespace sonde::code::x86
