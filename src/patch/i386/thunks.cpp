// The probes that abi/i386/thunk.h describes, and the copies that are particular to i386.
#include <dwarf.h>

#include <algorithm>
#include <cassert>
#include <map>

#include "abi/i386/thunk.h"
#include "code/i386/cpu.h"
#include "patch/i386/backend.h"
#include "patch/x86/patches.h"

namespace sonde::patch::i386 {
namespace {

using code::Flow;
using code::Instruction;
using code::Register;
using code::i386::kEsp;
using x86::kCallNear;
using x86::kJumpNear;
using x86::kLea;
using Base = abi::Fixup::Base;

constexpr uint8_t kEip = 8;
constexpr uint8_t kPush = 0x68;
constexpr uint8_t kMove = 0xb8;  // Of a constant; plus the register.
constexpr uint32_t kImportThunkSize = 32;
constexpr auto kSegments = std::to_array<uint8_t>({0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65});

class Thunks final : public x86::Thunks {
 public:
  Thunks(const Layout& layout, const Probes& probes)
      : x86::Thunks(layout, probes,
                    {.word_size = 4, .stack_pointer = kEsp, .program_counter = kEip}) {}

  [[nodiscard]] uint32_t thunk_for(const ImportUse& use) const override {
    const std::optional<Register> base = doubtful_base(use.instruction);
    return base ? guards_.at({use.import, *base}) : import_thunks_[use.import];
  }

  void retarget_load(const ImportUse& use, PatchList& patches) const override {
    put_thunk_address(use, patches.start(use.instruction.address));
  }

 private:
  [[nodiscard]] Bytes bytes_of(const Instruction& in) const {
    return layout_.map().module().bytes_in(in.range());
  }

  // The register that a call takes for the GOT pointer, unless the ABI vouches for that.
  [[nodiscard]] std::optional<Register> doubtful_base(const Instruction& in) const {
    const uint8_t modrm = bytes_of(in)[in.field - 1];
    const binary::Body* body = layout_.map().functions().body_at(in.address);
    if (!in.is_indirect() || modrm < 0x40 || (body != nullptr && body->stubs)) return std::nullopt;
    return modrm & 7U;
  }

  // As long as the load that it replaces.
  void put_thunk_address(const ImportUse& use, Buffer& out) const {
    const auto holder = static_cast<uint8_t>(bytes_of(use.instruction)[1] >> 3 & 7);
    out.put({0xc7, static_cast<uint8_t>(0xc0 | holder)});  // mov $thunk, %holder
    out.put(Base::kArea, thunk_for(use));
  }

  void write_imports() override {
    if (probes_.imports.empty()) return;
    area_.align(kImportThunkSize, x86::kTrap);
    const uint32_t begin = area_.size();
    for (const ImportProbe& import : probes_.imports) {
      import_thunks_.push_back(area_.size());
      write_call_probe({.function = import.function, .import = import.name}, import.rule,
                       std::nullopt);
      area_.put({0xff, 0x25});  // jmp *slot
      area_.put(Base::kModule, import.slot.value);
      area_.align(kImportThunkSize, x86::kTrap);
    }
    // From the 5th byte of each up to the 15th, one more word is on the stack.
    static constexpr auto kDepth = std::to_array<uint8_t>(
        {DW_CFA_def_cfa_expression, 15, DW_OP_breg4, 4, DW_OP_breg8, 0, DW_OP_lit31, DW_OP_and,
         DW_OP_lit5, DW_OP_minus, DW_OP_lit31, DW_OP_and, DW_OP_lit10, DW_OP_lt, DW_OP_lit2,
         DW_OP_shl, DW_OP_plus});
    unwind_.add_leaf(begin, area_.size(), kDepth);
    write_guards();
  }

  // A call that only looks as if it went through a slot goes where it always did.
  void write_guards() {
    const uint32_t begin = area_.size();
    for (const ImportUse& use : probes_.import_uses) {
      const Instruction& in = use.instruction;
      const std::optional<Register> base = doubtful_base(in);
      if (!base || !guards_.try_emplace({use.import, *base}, area_.size()).second) continue;
      area_.put({0x81, static_cast<uint8_t>(0xf8 | *base)});  // cmp $GOT, %base
      area_.put(Base::kModule, x86::origin_of(in, bytes_of(in)).value);
      area_.put({0x0f, 0x84});  // je
      to_area(import_thunks_[use.import]);
      area_.put({0xff, static_cast<uint8_t>(0xa0 | *base)});  // jmp *displacement(%base)
      area_.put(bytes_of(in).last(4));
    }
    if (!guards_.empty()) unwind_.add_leaf(begin, area_.size());
  }

  void write_entry(const EntryProbe& entry) override {
    unwind_.hold_at(area_.size(), entry.point);
    if (entry.function != abi::kNoFunction) {
      write_call_probe(
          {.function = entry.function, .from_traced_code_only = entry.from_traced_code_only},
          entry.rule, entry.point);
    }
    if (!entry.wrapper) return;
    if (entry.wrapper == abi::Entrance::kUnwindBacktrace) {
      area_.put({kMove + 2});  // mov $_Unwind_GetIP, %edx
      area_.put(Base::kModule, probes_.unwind_get_ip.value);
    }
    area_.put({kMove + 1});  // mov $original, %ecx
    area_.put(Base::kArea, area_.size() + 10);
    through_entrance(0x25, *entry.wrapper);  // jmp
  }

  // `point` is the instruction that it stands before, unless it is an import's.
  void write_call_probe(abi::Probe probe, abi::ReturnRule rule, std::optional<LinkAddress> point) {
    probe.resume = area_.size() + 11 + DROP_TO_RESUME;
    area_.put({kPush});
    area_.put(Base::kArea, probe.resume);
    if (point) unwind_.hold_at(area_.size(), *point, 4);
    through_entrance(0x25, abi::Entrance::kCall);  // jmp
    drop_word();
    if (point) unwind_.hold_at(area_.size(), *point);
    area_.put({x86::kJumpShort, 1, rule_byte(probe, rule)});
    assert(probe.resume == area_.size());
    call_probes_.push_back(probe);
  }

  void write_syscall_probe(abi::Entrance entrance, uint32_t argument,
                           LinkAddress original) override {
    unwind_.hold_at(area_.size(), original);
    area_.put({kPush});
    area_.put32(argument);
    unwind_.hold_at(area_.size(), original, 4);
    through_entrance(0x15, entrance);  // call
    drop_word();
    unwind_.hold_at(area_.size(), original);
  }

  void write_plain(const Instruction& in, Bytes bytes, const ImportUse* use) override {
    if (use != nullptr) {
      put_thunk_address(*use, area_);
    } else if (bytes[0] != kCallNear) {
      area_.put(bytes);
    } else if (in.flow == Flow::kSyscall) {
      area_.put({kCallNear});
      to_module(in.target);
    } else {  // It fetches its own address.
      const code::Registers filled = layout_.map().effects(in).writes;
      area_.put({in.flow == Flow::kPushOrPop
                     ? kPush
                     : static_cast<uint8_t>(kMove + std::countr_zero(filled))});
      area_.put(Base::kModule, in.end().value);
    }
  }

  // The callee must see the original return address: exception tables are searched by it, and the
  // trace names the call site by it.
  void write_call(const Instruction& in, Bytes bytes, const ImportUse* use) override {
    unwind_.hold_at(area_.size(), in.address);
    write_balancing_call(in);
    area_.put({0xc7, 0x04, 0x24});  // movl $end, (%esp)
    area_.put(Base::kModule, in.end().value);
    if (in.flow == Flow::kCall || use != nullptr) {
      area_.put({kJumpNear});
      use != nullptr ? to_area(thunk_for(*use)) : to_target(in);
      return;
    }
    const size_t opcode = std::ranges::find(bytes, 0xff) - bytes.begin();
    const auto modrm = static_cast<uint8_t>((bytes[opcode + 1] & 0xc7) | 0x20);  // jmp *operand
    const Bytes rest = bytes.subspan(opcode + 2);
    area_.put(bytes.first(opcode + 1));
    const std::optional<code::Indirection> from = layout_.map().effects(in).loads;
    if (from && from->base == kEsp) {  // Which is a word lower now.
      area_.put({static_cast<uint8_t>((modrm & 0x3f) | 0x80), rest[0]});
      area_.put32(static_cast<uint64_t>(from->offset) + 4);
    } else {
      area_.put({modrm});
      area_.put(rest);
    }
  }

  void drop_word() { area_.put({kLea, 0x64, 0x24, 4}); }  // lea 4(%esp), %esp

  void through_entrance(uint8_t modrm, abi::Entrance entrance) {
    area_.put({0xff, modrm});
    area_.put(Base::kArea, offset_of(entrance));
  }

  std::map<std::pair<uint32_t, Register>, uint32_t> guards_;  // By import and base.
};

void write(const Layout& layout, const Probes& probes, abi::Plan& plan) {
  Thunks thunks(layout, probes);
  x86::write_plan(layout, probes, thunks, plan);
}

}  // namespace

// Without a red zone no small call can end a moved one, so a door must leave a whole call its room.
// A near branch reaches everywhere.
constinit const Backend kBackend = {x86::jump_forms(5, kSegments), UINT32_MAX, false, write,
                                    x86::find_branch_bytes};

}  // namespace sonde::patch::i386
