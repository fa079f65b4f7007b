// Every A64 instruction is one word, and only a few classes branch or depend on their address. So
// masks do, where a disassembler would be many times slower and would refuse every extension newer
// than itself. A word in a group that the architecture has opened counts as an instruction.
#include <algorithm>

#include "code/arm64/cpu.h"

namespace sonde::code::arm64 {
namespace {

void set_target(Instruction& in, Flow flow, Operand operand, int64_t words) {
  in.flow = flow;
  in.operand = operand;
  in.target = in.address + static_cast<uint64_t>(words * kSize);
}

Flow flow_by_register(Word word) {
  switch (word.bits(21, 4)) {
    case 0:  // br
      return word.rn() == kLink ? Flow::kReturn : Flow::kIndirectJump;
    case 8:  // braa
      return Flow::kIndirectJump;
    case 1:  // blr
    case 9:  // blraa
      return Flow::kIndirectCall;
    case 2:
      return Flow::kReturn;
    default:
      return Flow::kInvalid;
  }
}

Flow flow_of_system(Word word) {
  if (word.value == kNop || word.value == 0xd4d4d4d4) return Flow::kFill;  // lld pads with that.
  if (word.is(0xffffff3f, 0xd503241f) || word.signs_link()) return Flow::kLandingMark;  // bti
  if (word.is_svc()) return Flow::kSyscall;
  // brk, but for the one that a debugger steps over.
  if (word.is(0xffe0001f, 0xd4200000) && word.bits(5, 16) != 0xf000) return Flow::kStop;
  if (word.value == 0xd50324ff) return Flow::kInvalid;  // pacm: see signs_with_address().
  return word.is(0xfe000000, 0xd4000000) ? Flow::kPlain : Flow::kInvalid;
}

void decode_branch(Word word, Instruction& in) {
  if (word.is(0x7c000000, 0x14000000)) {
    set_target(in, word.bit(31) ? Flow::kCall : Flow::kJump, Operand::kNearBranch,
               word.signed_bits(0, 26));
  } else if (const unsigned width = word.condition_width()) {
    set_target(in, Flow::kBranch, Operand::kShortBranch, word.signed_bits(5, width));
  } else {
    in.flow = word.is(0xfe1f0000, 0xd61f0000) ? flow_by_register(word) : flow_of_system(word);
  }
}

// paciasppc and pacibsppc. A copy would make another signature, so they must never move.
bool signs_with_address(Word word) { return word.is(0xfffffbff, 0xdac1a3fe); }

// ldr xt or str xt, at an offset from the stack pointer or the frame pointer.
void note_stack_word(Word word, Instruction& in) {
  if (!word.is(0xff800000, 0xf9000000) || word.rn() < kFramePointer || word.rn() == kLink) return;
  in.operand = word.rn() == kStackPointer ? Operand::kStack : Operand::kFrame;
  in.target = {word.scaled_offset()};
}

}  // namespace

Instruction decode(Word word, LinkAddress address) {
  Instruction in{.address = address, .size = kSize, .flow = Flow::kPlain};
  switch (word.bits(25, 4)) {
    case 0b0000:
      if (!word.bit(31)) in.flow = Flow::kInvalid;  // The rest is SME.
      break;
    case 0b0001:
    case 0b0011:
      in.flow = Flow::kInvalid;
      break;
    case 0b1000:
      if (!word.is_adr()) break;
      in.operand = Operand::kAddress;
      in.target = word.computed_at(address);
      break;
    case 0b1010:
    case 0b1011:
      decode_branch(word, in);
      break;
    case 0b1100:
    case 0b1110:
      if (word.is_literal_load()) {
        set_target(in, Flow::kPlain, word.bits(24, 8) == 0x58 ? Operand::kLoad : Operand::kMemory,
                   word.signed_bits(5, 19));
      }
      note_stack_word(word, in);
      break;
    default:
      if (signs_with_address(word)) in.flow = Flow::kInvalid;
  }
  return in;
}

Instruction Cpu::decode(Bytes bytes, LinkAddress address) {
  if (bytes.size() >= kSize && address.value % kSize == 0) {
    return arm64::decode(Word::at(bytes), address);
  }
  const size_t size = std::clamp<size_t>(bytes.size(), 1, kSize - address.value % kSize);
  return {.address = address, .size = static_cast<uint8_t>(size)};
}

void Cpu::decode_all(Bytes bytes, LinkAddress address, std::vector<Instruction>& out) {
  for (size_t at = 0; at < bytes.size(); at += kSize) {
    if (out.emplace_back(decode(bytes.subspan(at), address + at)).flow == Flow::kInvalid) return;
  }
}

}  // namespace sonde::code::arm64
