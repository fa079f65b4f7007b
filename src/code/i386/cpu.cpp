#include "code/i386/cpu.h"

#include <algorithm>
#include <map>

#include "binary/i386/pc_thunk.h"
#include "code/code_map.h"
#include "code/own_bytes.h"
#include "code/x86/patterns.h"

namespace sonde::code::i386 {
namespace {

using namespace std::string_view_literals;
using x86::last_word;
using x86::set_of;
using x86::text_of;

constexpr std::string_view kCallToNext = "\xe8\0\0\0\0"sv;

// What gas pads with, since the first CPUs had no long nop.
bool is_idle(std::string_view in) {
  if (in.starts_with('\x2e')) in.remove_prefix(1);               // cs
  for (const std::string_view form : {"\x89\xf6"sv,              // mov %esi, %esi
                                      "\x8d\x76\0"sv,            // lea 0(%esi), %esi
                                      "\x8d\x74\x26\0"sv,        // Likewise, and ever longer.
                                      "\x8d\xb6\0\0\0\0"sv,      //
                                      "\x8d\xb4\x26\0\0\0\0"sv,  //
                                      "\x8d\xbf\0\0\0\0"sv,      // lea 0(%edi), %edi
                                      "\x8d\xbc\x27\0\0\0\0"sv}) {
    if (in == form) return true;
  }
  return false;
}

struct Addition {
  Register holder = 0;
  uint32_t constant = 0;
};

// If the bytes start with `add $CONSTANT, %REGISTER`, in its long form.
std::optional<Addition> addition_in(Bytes bytes) {
  if (bytes.size() >= 5 && bytes[0] == 0x05) return Addition{kEax, last_word(bytes.first(5))};
  if (bytes.size() < 6 || bytes[0] != 0x81 || (bytes[1] & 0xf8) != 0xc0) return std::nullopt;
  return Addition{bytes[1] & 7U, last_word(bytes.first(6))};
}

void drop_operand(Instruction& in) {
  in.operand = Operand::kNone;
  in.target = {};
}

}  // namespace

const Conventions& Cpu::conventions() const {
  static constexpr Conventions kSystemV = {
      .stack_pointer = kEsp,
      .frame_pointer = kEbp,
      .syscall_number = kEax,
      .first_argument = kTopOfStack,
      .preserved = set_of({3, 4, 5, 6, 7}),  // ebx esp ebp esi edi
      .arguments = set_of({0, 1, 2}),        // eax ecx edx, with regparm
      .results = set_of({0, 2}),             // eax edx
      .return_slot = -4,
      .frame_return_slot = 4,
      .longest_instruction = 15,
      .munmap_number = 91,
      .exit_number = 1,
  };
  return kSystemV;
}

void Cpu::study(const CodeMap& map) {
  module_ = &map.module();
  functions_ = &map.functions();
  text_ = map.bounds();
  find_got();
  find_gates();
  slots_.clear();
  for (const binary::ImportSlot& import : map.imports()) {
    // A slot that is bound lazily starts out pointing into the PLT, which alone uses it.
    const Bytes word = module_->bytes_in({import.slot, import.slot + 4});
    if (word.size() < 4 || !text_.contains({last_word(word)})) slots_.push_back(import.slot);
  }
}

// Linkers differ in where the GOT pointer points, and no tag tells. So the first few fetches vote.
void Cpu::find_got() {
  constexpr int kEnough = 4;
  std::map<LinkAddress, int> votes;
  got_.reset();
  for (const LinkRange text : module_->text()) {
    const Bytes bytes = module_->bytes_in(text);
    for (size_t at = 0; at < bytes.size(); ++at) {
      const std::optional<Addition> addition = addition_in(bytes.subspan(at));
      const std::optional<LinkAddress> fetched =
          addition ? fetched_before(text.begin + at, addition->holder) : std::nullopt;
      if (!fetched) continue;
      const LinkAddress sum = displaced(*fetched, addition->constant);
      const binary::Segment* segment = module_->segment_at(sum);
      if (segment == nullptr || !segment->writable) continue;
      if (++votes[sum] > votes[got_.value_or(LinkAddress())]) got_ = sum;
      if (votes[sum] == kEnough) return;
    }
  }
}

std::optional<Register> Cpu::fetched_by(LinkAddress call) const {
  const Bytes bytes = module_->bytes_at(call);
  if (bytes.size() <= kCallSize || bytes[0] != kCallOpcode) return std::nullopt;
  const std::optional<unsigned> holder = binary::i386::pc_thunk_register(
      module_->bytes_at(displaced(call + kCallSize, last_word(bytes.first(kCallSize)))));
  // A function that returns __builtin_return_address(0) has the same code.
  return holder == kEax && !addition_in(bytes.subspan(kCallSize)) ? std::nullopt : holder;
}

std::optional<LinkAddress> Cpu::fetched_before(LinkAddress user, Register holder) const {
  if (fetched_by(user - kCallSize) == holder) return user;
  const Bytes bytes = module_->bytes_at(user - kCallSize - 1);
  const bool popped = bytes.size() > kCallSize && text_of(bytes).starts_with(kCallToNext) &&
                      bytes[kCallSize] == 0x58 + holder;  // pop
  return popped ? std::optional(user - 1) : std::nullopt;
}

bool Cpu::ends_fetch(LinkAddress address) const {
  return text_of(module_->bytes_at(address - kCallSize)).starts_with(kCallToNext) ||
         fetched_by(address - kCallSize);
}

Instruction Cpu::decode(Bytes bytes, LinkAddress address) {
  Instruction in = x86::Cpu::decode(bytes, address);
  if (in.flow != Flow::kInvalid) refine(in, bytes);
  return in;
}

void Cpu::decode_all(Bytes bytes, LinkAddress address, std::vector<Instruction>& out) {
  const size_t first = out.size();
  x86::Cpu::decode_all(bytes, address, out);
  for (Instruction& in : std::span(out).subspan(first)) {
    if (in.flow != Flow::kInvalid) refine(in, bytes.subspan(in.address - address));
  }
}

// `bytes` start at the instruction, and may go on past it.
void Cpu::refine(Instruction& in, Bytes bytes) const {
  const Bytes own = bytes.first(in.size);
  const uint8_t opcode = own[0];
  if (in.is_call()) refine_call(in, bytes);
  if (in.flow == Flow::kPlain && (opcode == 0x8d || opcode == 0x89 || opcode == 0x2e) &&
      is_idle(text_of(own))) {
    in.flow = Flow::kFill;
    drop_operand(in);
  } else if (opcode == 0xcd && own[1] == 0x80) {  // int $0x80
    in.flow = Flow::kSyscall;
  } else if (opcode == 0xa1 && !module_->position_independent()) {  // mov ADDRESS, %eax
    in = {in.address, {last_word(own)}, in.size, 1, in.flow, Operand::kMemory};
  } else if (in.refers_to_data() && opcode != kCallOpcode) {
    refine_memory(in, own);
  } else if (const std::optional<Addition> addition = addition_in(own)) {
    std::optional<LinkAddress> fetched = fetched_before(in.address, addition->holder);
    // clang may put other instructions between the two.
    if (!fetched && got_ && ends_fetch(displaced(*got_, 0 - addition->constant))) {
      fetched = displaced(*got_, 0 - addition->constant);
    }
    if (!fetched) return;
    in.operand = Operand::kAddress;
    in.target = displaced(*fetched, addition->constant);
    in.field = in.size - 4;
  }
}

void Cpu::refine_call(Instruction& in, Bytes bytes) const {
  if (calls_gate(bytes, in.address)) {
    in.flow = Flow::kSyscall;
    in.operand = Operand::kNone;
    return;
  }
  if (bytes[0] != kCallOpcode) return;
  const bool pushes = in.target == in.end();
  if (!pushes && !fetched_by(in.address)) return;
  in.flow = pushes ? Flow::kPushOrPop : Flow::kPlain;
  drop_operand(in);
  const std::string_view next = text_of(module_->bytes_in({in.end(), in.end() + 128}));
  const auto to_got = static_cast<uint32_t>(got_.value_or(LinkAddress()) - in.end());
  if (!addition_in(bytes.subspan(in.size)) &&
      next.find({reinterpret_cast<const char*>(&to_got), sizeof to_got}) ==
          std::string_view::npos) {
    // Assembly keeps the address itself, and may reach any of its own bytes from there.
    in.operand = Operand::kAddress;
    in.target = in.end();
  }
}

void Cpu::refine_memory(Instruction& in, Bytes bytes) const {
  const uint32_t displacement = last_word(bytes.first(in.field + 4U));
  const uint8_t modrm = bytes[in.field - 1];
  const Register base = modrm & 7U;
  const Operand operand = in.operand;
  drop_operand(in);
  if (bytes[0] == 0x64 || bytes[0] == 0x65) return;  // fs, gs
  if (modrm < 0x40) {
    // An immediate may be the address of code, which matters more.
    if (module_->position_independent() || in.size >= in.field + 8) return;
    in.operand = operand;
    in.target = {displacement};
    return;
  }
  const bool computes = operand == Operand::kAddress;
  std::optional<LinkAddress> origin = computes ? fetched_before(in.address, base) : std::nullopt;
  if (!origin && !got_) return;
  const LinkAddress target = displaced(origin ? *origin : *got_, displacement);
  // Any register may hold the GOT pointer. A pin too many does no harm, and ebx holds it in a PLT.
  // Other uses of slots are for resolve() to judge, which knows them by their bare target.
  if (origin ||
      (computes ? text_.contains(target) : in.flow == Flow::kIndirectJump && base == kEbx)) {
    in.operand = operand;
    in.target = target;
  } else if (!computes && std::ranges::binary_search(slots_, target)) {
    in.target = target;
  }
}

Effects Cpu::effects(Bytes bytes) const {
  Effects effects = x86::Cpu::effects(bytes);
  if (bytes.empty()) return effects;
  const LinkAddress address = address_of(*module_, bytes);
  const auto result_in = [](Register holder, Registers reads) {
    return Effects{.reads = reads, .writes = only(holder), .replaces = only(holder)};
  };
  if (text_of(bytes) == "\xcd\x80" || calls_gate(bytes, address)) return result_in(kEax, 0xff);
  if (text_of(bytes) == kCallToNext) effects.pushes = 4;
  if (const std::optional<Register> holder =
          bytes[0] == kCallOpcode ? fetched_by(address) : std::nullopt) {
    return result_in(*holder, 0);
  }
  if (bytes[0] == 0x8d && bytes.size() == 6) effects.destination = bytes[1] >> 3 & 7U;  // lea

  if (bytes[0] == 0x68 || bytes[0] == 0x6a) {  // push $CONSTANT
    effects.constant = bytes.size() == 5 ? last_word(bytes) : static_cast<int8_t>(bytes.back());
  }
  const bool stores =
      text_of(bytes).starts_with("\xc7\x04\x24") ||  // movl $CONSTANT, (%esp)
      (bytes.size() == 3 && (bytes[1] & 0xc7) == 0x04 && bytes[2] == 0x24 && !effects.loads);
  if (stores || has(effects.writes, kEsp)) effects.writes |= only(kTopOfStack);
  return effects;
}

}  // namespace sonde::code::i386
