// Every instruction of a program is decoded before it starts, and Zydis takes some 60 ns for each.
// But all that we want of one, its *shape*, follows from the bytes before its displacement and its
// immediate, and a megabyte of code has only a few thousand such openings. So Zydis is asked once
// for each, and a trie remembers the answer. An entry of the trie is 0, a child's index, or a
// shape.
#include <Zydis/Zydis.h>

#include <algorithm>
#include <cstring>

#include "code/x86/cpu.h"

namespace sonde::code::x86 {
namespace {

constexpr uint16_t kShape = 0x8000;

constexpr uint16_t pack(unsigned size, Flow flow, Operand operand, unsigned field) {
  return static_cast<uint16_t>(kShape | size | static_cast<unsigned>(flow) << 4 |
                               static_cast<unsigned>(operand) << 8 | field << 11);
}
constexpr uint16_t kInvalid = pack(1, Flow::kInvalid, Operand::kNone, 0);

const ZydisDecoder& zydis(unsigned word_size) {
  static const std::array<ZydisDecoder, 2> decoders = [] {
    std::array<ZydisDecoder, 2> made;
    ZydisDecoderInit(&made.front(), ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32);
    ZydisDecoderInit(&made.back(), ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return made;
  }();
  return decoders[word_size / 8];
}

bool is_long(const ZydisDecodedInstruction& in) { return in.stack_width == 64; }

Flow flow_of(const ZydisDecodedInstruction& in) {
  const bool direct = in.raw.imm[0].is_relative != 0;
  const bool far = in.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;
  switch (in.mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
      if (far) return Flow::kInvalid;
      return direct ? Flow::kCall : Flow::kIndirectCall;
    case ZYDIS_MNEMONIC_JMP:
      if (far) return Flow::kStop;
      return direct ? Flow::kJump : Flow::kIndirectJump;
    case ZYDIS_MNEMONIC_RET:
      return Flow::kReturn;
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_HLT:
      return Flow::kStop;
    case ZYDIS_MNEMONIC_NOP:
    case ZYDIS_MNEMONIC_INT3:
      return Flow::kFill;
    case ZYDIS_MNEMONIC_ENDBR32:
      return is_long(in) ? Flow::kPlain : Flow::kLandingMark;
    case ZYDIS_MNEMONIC_ENDBR64:
      return Flow::kLandingMark;
    case ZYDIS_MNEMONIC_SYSCALL:
      return Flow::kSyscall;
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_POP:
      return Flow::kPushOrPop;
    case ZYDIS_MNEMONIC_INSB:  // No program has these, but text decodes to them.
    case ZYDIS_MNEMONIC_INSD:
    case ZYDIS_MNEMONIC_OUTSB:
    case ZYDIS_MNEMONIC_OUTSD:
    case ZYDIS_MNEMONIC_ARPL:
    case ZYDIS_MNEMONIC_BOUND:
      return Flow::kInvalid;
    default:
      return direct ? Flow::kBranch : Flow::kPlain;
  }
}

// Leaves out what names a stack slot without caring for its value, as `lock or $0, (%rsp)` does.
bool uses_word(const ZydisDecodedInstruction& in) {
  if (in.raw.imm[0].size != 0 && in.mnemonic == ZYDIS_MNEMONIC_OR) return false;
  return in.mnemonic != ZYDIS_MNEMONIC_LEA && in.mnemonic != ZYDIS_MNEMONIC_NOP &&
         (in.attributes & ZYDIS_ATTRIB_HAS_LOCK) == 0;
}

uint16_t shape_of(const ZydisDecodedInstruction& in) {
  const Flow flow = flow_of(in);
  if (flow == Flow::kInvalid) return kInvalid;
  const auto shape = [&](Operand operand, unsigned field) {
    return pack(in.length, flow, operand, field);
  };
  if (const auto& immediate = in.raw.imm[0]; immediate.is_relative != 0) {
    if (immediate.size == 16) return kInvalid;
    return shape(immediate.size == 8 ? Operand::kShortBranch : Operand::kNearBranch,
                 immediate.offset);
  }
  const auto& modrm = in.raw.modrm;
  if ((in.attributes & ZYDIS_ATTRIB_HAS_MODRM) == 0 || modrm.mod == 3) {
    return shape(Operand::kNone, 0);
  }
  const bool has_sib = (in.attributes & ZYDIS_ATTRIB_HAS_SIB) != 0;
  if (in.raw.disp.size == 32 && !has_sib && (modrm.mod == 0 || !is_long(in))) {
    if (in.address_width != in.stack_width) return kInvalid;
    if (in.mnemonic == ZYDIS_MNEMONIC_LEA) return shape(Operand::kAddress, in.raw.disp.offset);
    const bool load = in.mnemonic == ZYDIS_MNEMONIC_MOV && in.opcode == 0x8b &&
                      in.operand_width == in.stack_width && in.length == (is_long(in) ? 7 : 6);
    return shape(load ? Operand::kLoad : Operand::kMemory, in.raw.disp.offset);
  }
  const bool low_registers =
      in.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY
          ? in.raw.rex.B == 0 && in.raw.rex.X == 0
          : in.encoding == ZYDIS_INSTRUCTION_ENCODING_VEX && in.raw.vex.B != 0 && in.raw.vex.X != 0;
  if (low_registers && uses_word(in)) {
    if (has_sib && in.raw.sib.base == 4 && in.raw.sib.index == 4) {
      return shape(Operand::kStack, modrm.offset);
    }
    if (modrm.mod == 1 && modrm.rm == 5) return shape(Operand::kFrame, in.raw.disp.offset);
  }
  return shape(Operand::kNone, 0);
}

uint64_t wide(const uint8_t* field) {
  int32_t value = 0;
  std::memcpy(&value, field, sizeof value);
  return static_cast<uint64_t>(int64_t{value});
}

uint64_t narrow(const uint8_t* field) {
  return static_cast<uint64_t>(int64_t{static_cast<int8_t>(*field)});
}

[[gnu::always_inline]] inline void unpack(uint16_t shape, const uint8_t* bytes, LinkAddress address,
                                          Instruction& in) {
  in.address = address;
  in.size = shape & 15;
  in.flow = static_cast<Flow>(shape >> 4 & 15);
  in.operand = static_cast<Operand>(shape >> 8 & 7);
  in.field = shape >> 11 & 15;
  if (in.operand == Operand::kNone) return;
  const uint8_t* field = bytes + in.field;
  if (in.operand == Operand::kStack) {  // The field is the ModRM byte, and a SIB byte follows.
    if (*field >= 0x40) in.target = {*field >= 0x80 ? wide(field + 2) : narrow(field + 2)};
  } else if (in.operand == Operand::kFrame) {
    in.target = {narrow(field)};
  } else {
    in.target = in.end() + (in.operand == Operand::kShortBranch ? narrow(field) : wide(field));
  }
}

// Reads an instruction's operands in one of the two modes.
struct Mode {
  unsigned word_size;

  [[nodiscard]] Register number_of(ZydisRegister name) const {
    // rax rcx rdx rbx rsp rbp rsi rdi. All others, and those of i386, keep their own numbers.
    constexpr std::array<Register, 8> kDwarf = {0, 2, 1, 3, 7, 6, 4, 5};
    const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15) return kNoRegister;
    const auto index = static_cast<Register>(whole - ZYDIS_REGISTER_RAX);
    return word_size == 8 && index < kDwarf.size() ? kDwarf[index] : index;
  }

  [[nodiscard]] Register register_in(const ZydisDecodedOperand& operand) const {
    return operand.type == ZYDIS_OPERAND_TYPE_REGISTER ? number_of(operand.reg.value) : kNoRegister;
  }

  // Nothing for what is relative to the instruction or to a thread.
  [[nodiscard]] std::optional<Indirection> indirection_in(
      const ZydisDecodedOperand& operand) const {
    if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY || operand.size != 8 * word_size ||
        operand.mem.base == ZYDIS_REGISTER_RIP || operand.mem.segment == ZYDIS_REGISTER_FS ||
        operand.mem.segment == ZYDIS_REGISTER_GS) {
      return std::nullopt;
    }
    return Indirection{number_of(operand.mem.base), operand.mem.disp.value,
                       operand.mem.index != ZYDIS_REGISTER_NONE};
  }
};

std::optional<int32_t> pushed_by(const ZydisDecodedInstruction& in,
                                 const ZydisDecodedOperand& second) {
  const bool immediate = second.type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
  const auto amount = [](int64_t value) {
    return static_cast<int32_t>(std::clamp<int64_t>(value, -INT32_MAX, INT32_MAX));
  };
  if (in.mnemonic == ZYDIS_MNEMONIC_PUSHAD) return 32;
  if (in.mnemonic == ZYDIS_MNEMONIC_POPAD) return -32;
  if (in.meta.category == ZYDIS_CATEGORY_PUSH) return in.stack_width / 8;
  if (in.meta.category == ZYDIS_CATEGORY_POP) return -in.stack_width / 8;
  if (in.mnemonic == ZYDIS_MNEMONIC_CALL) return 0;
  if (in.mnemonic == ZYDIS_MNEMONIC_SUB && immediate) return amount(second.imm.value.s);
  if (in.mnemonic == ZYDIS_MNEMONIC_ADD && immediate) return -amount(second.imm.value.s);
  if (in.mnemonic == ZYDIS_MNEMONIC_LEA &&
      second.mem.base == (is_long(in) ? ZYDIS_REGISTER_RSP : ZYDIS_REGISTER_ESP) &&
      second.mem.index == ZYDIS_REGISTER_NONE) {
    return -amount(second.mem.disp.value);
  }
  return std::nullopt;
}

}  // namespace

Cpu::Cpu(unsigned word_size) : word_size_(word_size) {
  memo_.reserve(4096);
  memo_.emplace_back();
}

[[gnu::always_inline]] inline uint16_t Cpu::recall(Bytes bytes) {
  uint16_t entry = 0;
  for (const uint8_t byte : bytes) {
    entry = memo_[entry][byte];
    if (entry >= kShape) return (entry & 15U) <= bytes.size() ? entry : kInvalid;
    if (entry == 0) return learn(bytes);
  }
  return kInvalid;
}

uint16_t Cpu::learn(Bytes bytes) {
  ZydisDecodedInstruction in;
  if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&zydis(word_size_), nullptr, bytes.data(),
                                                  bytes.size(), &in))) {
    return kInvalid;
  }
  const uint16_t shape = shape_of(in);
  size_t opening = in.length;
  if (in.raw.imm[0].size != 0) opening = in.raw.imm[0].offset;
  if (in.raw.disp.size != 0) opening = in.raw.disp.offset;
  if (memo_.size() + opening >= kShape) return shape;
  uint16_t node = 0;
  for (const uint8_t byte : bytes.first(opening - 1)) {
    if (memo_[node][byte] == 0) {
      memo_[node][byte] = static_cast<uint16_t>(memo_.size());
      memo_.emplace_back();
    }
    node = memo_[node][byte];
  }
  memo_[node][bytes[opening - 1]] = shape;
  return shape;
}

Instruction Cpu::decode(Bytes bytes, LinkAddress address) {
  Instruction in;
  unpack(recall(bytes), bytes.data(), address, in);
  return in;
}

void Cpu::decode_all(Bytes bytes, LinkAddress address, std::vector<Instruction>& out) {
  while (!bytes.empty()) {
    const uint16_t shape = recall(bytes);
    unpack(shape, bytes.data(), address, out.emplace_back());
    if (shape == kInvalid) return;
    bytes = bytes.subspan(shape & 15U);
    address = address + (shape & 15U);
  }
}

Effects Cpu::effects(Bytes bytes) const {
  ZydisDecodedInstruction in;
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands;
  if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&zydis(word_size_), bytes.data(), bytes.size(), &in,
                                           operands.data()))) {
    return {.reads = UINT32_MAX, .writes = UINT32_MAX, .pushes = std::nullopt};
  }
  const Mode mode{word_size_};
  Effects effects;
  if (in.mnemonic == ZYDIS_MNEMONIC_NOP) return effects;
  for (const ZydisDecodedOperand& operand : std::span(operands).first(in.operand_count)) {
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) {
      effects.reads |=
          only(mode.number_of(operand.mem.base)) | only(mode.number_of(operand.mem.index));
    }
    const Registers one = only(mode.register_in(operand));
    if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0) effects.reads |= one;
    if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0) effects.writes |= one;
    if ((operand.actions & ZYDIS_OPERAND_ACTION_WRITE) != 0 && operand.size >= 32) {
      effects.replaces |= one;
    }
  }
  const ZydisDecodedOperand& first = operands[0];
  const ZydisDecodedOperand& second = operands[1];
  if (in.mnemonic == ZYDIS_MNEMONIC_SYSCALL) {
    effects.reads |= conventions().arguments | only(10);
    effects.writes |= only(conventions().syscall_number);
  } else if (in.mnemonic == ZYDIS_MNEMONIC_CALL || in.mnemonic == ZYDIS_MNEMONIC_JMP) {
    effects.source = mode.register_in(first);
    effects.loads = mode.indirection_in(first);
  } else if (in.mnemonic == ZYDIS_MNEMONIC_ADD && second.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
    effects.adds = second.imm.value.s;
  } else if (in.mnemonic == ZYDIS_MNEMONIC_MOV && first.size >= 32) {
    effects.destination = mode.register_in(first);
    effects.source = mode.register_in(second);
    effects.whole = first.size == 8 * word_size_;
    effects.loads = mode.indirection_in(second);
    if (second.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
      effects.constant = static_cast<uint32_t>(second.imm.value.u);
    }
  } else if (in.mnemonic == ZYDIS_MNEMONIC_LEA && second.mem.base == ZYDIS_REGISTER_RIP) {
    effects.destination = mode.register_in(first);
  } else if (in.mnemonic == ZYDIS_MNEMONIC_XOR && first.size >= 32 &&
             mode.register_in(first) != kNoRegister &&
             mode.register_in(first) == mode.register_in(second)) {
    effects.destination = mode.register_in(first);
    effects.constant = 0;
    effects.reads = 0;
  }
  if (has(effects.writes, conventions().stack_pointer)) effects.pushes = pushed_by(in, second);
  return effects;
}

}  // namespace sonde::code::x86
