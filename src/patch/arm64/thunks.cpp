#include "patch/arm64/thunks.h"

#include "abi/arm64/thunk.h"

namespace sonde::patch::arm64 {
namespace {

using abi::arm64::kPushed;
using code::Flow;
using code::Instruction;
using code::Register;
using code::arm64::kLink;
using Base = abi::Fixup::Base;
using Field = abi::Fixup::Field;

constexpr Register kScratch = 16;
constexpr Register kZero = 31;
constexpr uint32_t kAdrp = 0x90000000;
constexpr uint32_t kLinks = 1U << 21;            // Tells blr from br.
constexpr uint32_t kJumpByScratch = 0xd61f0200;  // br x16
constexpr uint64_t kPage = 4096;

// adr, to that many instructions ahead.
constexpr uint32_t address_ahead(Register into, uint32_t instructions) {
  return 0x10000000 | instructions << 5 | into;
}

}  // namespace

Word Thunks::word_at(LinkAddress address) const {
  return Word::at(layout_.map().module().bytes_at(address));
}

uint64_t Thunks::key_of(const ImportUse& use) const {
  return uint64_t{use.import} << 32 | (word_at(use.instruction.address).value & ~kLinks);
}

// The caller has loaded the pointer already, so a thunk ends in the caller's own branch. That works
// for any PLT, with lazy binding or authentication, and clobbers nothing.
void Thunks::write_imports() {
  for (const ImportUse& use : probes_.import_uses) {
    const uint64_t key = key_of(use);
    if (!import_thunks_.try_emplace(key, area_.size()).second) continue;
    const ImportProbe& import = probes_.imports[use.import];
    write_call_probe({.function = import.function, .import = import.name}, import.rule,
                     UnwindTables::kLastCall);
    area_.put32(key);
  }
}

void Thunks::write_entry(const EntryProbe& entry) {
  const LinkAddress mark = entry.point - kSize;
  const bool is_signed = word_at(mark).signs_link() && layout_.is_entry(mark);
  unwind_.hold_at(area_.size(), entry.point);
  if (is_signed) area_.put32(code::arm64::kStripLink);
  const LinkAddress original = is_signed ? mark : entry.point;
  unwind_.hold_at(area_.size(), original);
  if (entry.function != abi::kNoFunction) {
    write_call_probe(
        {.function = entry.function, .from_traced_code_only = entry.from_traced_code_only},
        entry.rule, original);
  }
  if (entry.wrapper) write_wrapper(*entry.wrapper);
  if (is_signed) area_.put32(word_at(mark).value);
}

void Thunks::write_call_probe(abi::Probe probe, abi::ReturnRule rule, LinkAddress original) {
  unwind_.hold_at(area_.size(), original);
  area_.put32(0xa9bf47f0);  // stp x16, x17, [sp, #-16]!
  unwind_.hold_at(area_.size(), original, kPushed);
  load_entrance(kScratch, abi::Entrance::kCall);
  area_.put32(address_ahead(17, 3));
  area_.put32(kJumpByScratch);
  area_.put({0, 0, 0, rule_byte(probe, rule)});
  probe.resume = area_.size();
  call_probes_.push_back(probe);
  area_.put32(0xa8c147f0);  // ldp x16, x17, [sp], #16
  unwind_.hold_at(area_.size(), original);
}

void Thunks::write_wrapper(abi::Entrance wrapper) {
  if (wrapper == abi::Entrance::kUnwindBacktrace) load_address(2, probes_.unwind_get_ip);
  load_entrance(kScratch, wrapper);
  if (wrapper != abi::Entrance::kCancellable) area_.put32(address_ahead(3, 2));
  area_.put32(kJumpByScratch);
}

void Thunks::write_syscall(const Instruction& in, const SyscallProbe& probe) {
  write_syscall_probe(abi::Entrance::kBeforeSyscall, probe.after ? 1 : 0, in.address);
  layout_.stays(in.address) ? jump_to_module(in.address) : area_.put32(word_at(in.address).value);
  mark_after();
  if (probe.after) {
    write_syscall_probe(abi::Entrance::kAfterSyscall, probe.number.value_or(UINT32_MAX), in.end());
  }
}

void Thunks::write_syscall_probe(abi::Entrance entrance, uint32_t argument, LinkAddress original) {
  unwind_.hold_at(area_.size(), original);
  area_.put32(0xa9bf7bf0);  // stp x16, x30, [sp, #-16]!
  unwind_.hold_with_link_saved(area_.size(), original, kPushed);
  load_entrance(kLink, entrance);
  // No system call has a larger number, so it may as well be unknown.
  area_.put32(argument > UINT16_MAX ? 0x12800010                    // mov w16, #-1
                                    : 0x52800010 | argument << 5);  // mov w16, #argument
  area_.put32(0xd63f03c0);                                          // blr x30
  area_.put32(0xa8c17bf0);                                          // ldp x16, x30, [sp], #16
  unwind_.hold_at(area_.size(), original);
}

void Thunks::write_copy(const Instruction& in, const ImportUse* use) {
  const Word word = word_at(in.address);
  unwind_.hold_at(area_.size(), in.address);
  if (in.is_call()) {
    write_call(in, word, use);
  } else if (use != nullptr) {
    area_.put32(branch(import_thunk(*use) - area_.size()));
  } else if (in.flow == Flow::kJump) {
    jump_to_target(in);
  } else if (in.flow == Flow::kBranch) {
    write_conditional(in, word);
  } else if (word.is_adrp()) {
    load_page(word.rd(), word.computed_at(in.address));
  } else if (word.is_adr()) {
    if (word.rd() != kZero) load_address(word.rd(), word.computed_at(in.address));
  } else if (word.is_literal_load()) {
    write_literal_load(in, word);
  } else {
    area_.put32(word.value);
  }
}

void Thunks::write_way_back(const Instruction& last) {
  if (last.flow == Flow::kBranch) return;  // Its copy has both ways.
  unwind_.hold_at(area_.size(), last.end());
  jump_to_module(last.end());
}

// No condition reaches far enough, so it only chooses between two branches that do.
void Thunks::write_conditional(const Instruction& in, Word word) {
  const uint32_t field = ((1U << word.condition_width()) - 1) << 5;
  area_.put32((word.value & ~field) | 2 << 5);
  layout_.moved().has(in.end()) ? area_.put32(branch(2 * uint64_t{kSize}))
                                : jump_to_module(in.end());
  jump_to_target(in);
}

// The callee must see the original return address: exception tables are searched by it, and the
// trace names the call site by it.
void Thunks::write_call(const Instruction& in, Word word, const ImportUse* use) {
  if (in.is_indirect() && word.rn() == kLink) {  // There is no other register for its target.
    area_.put32(use != nullptr ? branch(import_thunk(*use) - area_.size(), true) : word.value);
    jump_to_module(in.end());
    return;
  }
  // The old return address is lost halfway, as it is after the call.
  load_address(kLink, in.end());
  if (use != nullptr) {
    area_.put32(branch(import_thunk(*use) - area_.size()));
  } else if (in.is_indirect()) {
    area_.put32(word.value & ~kLinks);
  } else {
    jump_to_target(in);
  }
}

void Thunks::write_literal_load(const Instruction& in, Word word) {
  const uint32_t kind = word.bits(30, 2);
  const LinkAddress literal = in.address + static_cast<uint64_t>(word.signed_bits(5, 19) * kSize);
  if (!word.is_vector_access()) {
    constexpr uint32_t kLoads[] = {0xb9400000, 0xf9400000, 0xb9800000};  // ldr w, ldr x, ldrsw
    if (kind == 3 || word.rd() == kZero) return;                         // prfm
    load_address(word.rd(), literal);
    area_.put32(kLoads[kind] | word.rd() << 5 | word.rd());
    return;
  }
  constexpr uint32_t kLoads[] = {0xbd400000, 0xfd400000, 0x3dc00000, 0};  // ldr s, ldr d, ldr q
  area_.put32(0xf81f0ff0);                                                // str x16, [sp, #-16]!
  unwind_.hold_at(area_.size(), in.address, kPushed);
  load_address(kScratch, literal);
  area_.put32(kLoads[kind] | kScratch << 5 | word.rd());
  area_.put32(0xf84107f0);  // ldr x16, [sp], #16
}

void Thunks::load_entrance(Register into, abi::Entrance entrance) {
  constexpr uint32_t kLiteralReach = 1 << 20;
  if (area_.size() <= kLiteralReach) {
    const uint32_t distance = offset_of(entrance) - area_.size();
    area_.put32(0x58000000 | (distance >> 2 & 0x7ffff) << 5 | into);  // ldr xt, entrance
    return;
  }
  avoid_page_end();
  area_.put32(abi::add_to_field(kAdrp | into, Field::kArm64Page, 0 - area_.size() / kPage * kPage));
  area_.put32(0xf9400000 | offset_of(entrance) / 8 << 10 | into << 5 | into);  // ldr xt, [xt, #n]
}

void Thunks::load_page(Register into, LinkAddress target) {
  avoid_page_end();
  const uint64_t distance = (target.value / kPage - area_.size() / kPage) * kPage;
  area_.put(Base::kToModule, abi::add_to_field(kAdrp | into, Field::kArm64Page, distance),
            Field::kArm64Page);
}

void Thunks::load_address(Register into, LinkAddress target) {
  load_page(into, target);
  area_.put32(0x91000000 | target.value % kPage << 10 | into << 5 | into);  // add xt, xt, #n
}

// On a Cortex-A53, an adrp in the last two words of a page can misdirect a load (erratum 843419).
void Thunks::avoid_page_end() {
  while (area_.size() % kPage >= kPage - 2 * uint64_t{kSize}) area_.put32(code::arm64::kNop);
}

void Thunks::jump_to_module(LinkAddress target) {
  area_.put(Base::kToModule, branch(target.value - area_.size()), Field::kArm64Branch);
}

void Thunks::jump_to_target(const Instruction& in) {
  if (!layout_.moved().has(in.target)) {
    jump_to_module(in.target);
    return;
  }
  refer_to(layout_.label_for(in));
  area_.put32(0);
}

}  // namespace sonde::patch::arm64
