// The probes that abi/thunk.h describes, and the copies that are particular to x86-64.
#include <algorithm>

#include "patch/x86/patches.h"
#include "patch/x86_64/backend.h"

namespace sonde::patch::x86_64 {
namespace {

using code::Flow;
using code::Instruction;
using Base = abi::Fixup::Base;

using x86::kJumpNear;
using x86::kLea;
using x86::kTrap;

constexpr uint32_t kRedZone = 128;
constexpr unsigned kCallEndSize = 4;
// Segments and REX.
constexpr auto kIdlePrefixes =
    std::to_array<uint8_t>({0x26, 0x2e, 0x36, 0x3e, 0x40, 0x41, 0x42, 0x43, 0x44, 0x45,
                            0x46, 0x47, 0x48, 0x49, 0x4a, 0x4b, 0x4c, 0x4d, 0x4e, 0x4f});

class Thunks final : public x86::Thunks {
 public:
  Thunks(const Layout& layout, const Probes& probes)
      : x86::Thunks(layout, probes, {.word_size = 8, .stack_pointer = 7, .program_counter = 16}) {}

  void retarget_load(const ImportUse& use, PatchList& patches) const override;
  void add_patches(PatchList& patches) const override;

 private:
  void write_imports() override;
  void write_entry(const EntryProbe& entry) override;
  void write_syscall_probe(abi::Entrance entrance, uint32_t argument,
                           LinkAddress original) override;
  void write_plain(const Instruction& in, Bytes bytes, const ImportUse* use) override;
  void write_call(const Instruction& in, Bytes bytes, const ImportUse* use) override;

  void write_call_probe(abi::Probe probe, abi::ReturnRule rule);
  void to_entrance(abi::Entrance entrance) { to_area(offset_of(entrance)); }

  std::vector<LinkAddress> call_ends_;  // Where the module gets the end of a moved call.
};

void Thunks::write_imports() {
  if (probes_.imports.empty()) return;
  area_.align(32, kTrap);
  const uint32_t begin = area_.size();
  for (const ImportProbe& import : probes_.imports) {
    import_thunks_.push_back(area_.size());
    area_.put({0xf3, 0x0f, 0x1e, 0xfa});  // endbr64, since a register may come to point here
    write_call_probe({.function = import.function, .import = import.name}, import.rule);
    area_.put({0xff, 0x25});  // jmp *slot(%rip)
    to_module(import.slot);
    area_.align(32, kTrap);
  }
  unwind_.add_leaf(begin, area_.size());
}

void Thunks::write_entry(const EntryProbe& entry) {
  unwind_.hold_at(area_.size(), entry.point);
  if (entry.function != abi::kNoFunction) {
    write_call_probe(
        {.function = entry.function, .from_traced_code_only = entry.from_traced_code_only},
        entry.rule);
  }
  if (!entry.wrapper) return;
  if (entry.wrapper != abi::Entrance::kCancellable) {
    area_.put({0x48, kLea, 0x0d});  // lea original(%rip), %rcx
    refer_to({entry.point, Label::Side::kInner});
    area_.put32(0);
  }
  if (entry.wrapper == abi::Entrance::kUnwindBacktrace) {
    area_.put({0x48, kLea, 0x15});  // lea _Unwind_GetIP(%rip), %rdx
    to_module(probes_.unwind_get_ip);
  }
  area_.put({0xff, 0x25});  // jmp *entrance(%rip)
  to_entrance(*entry.wrapper);
}

void Thunks::write_call_probe(abi::Probe probe, abi::ReturnRule rule) {
  area_.put({0x4c, 0x89, 0x5c, 0x24, 0xf8,  // mov %r11, -8(%rsp)
             0x4c, kLea, 0x1d, 7, 0, 0, 0,  // lea resume(%rip), %r11
             0xff, 0x25});                  // jmp *entrance(%rip)
  to_entrance(abi::Entrance::kCall);
  area_.put({rule_byte(probe, rule)});
  probe.resume = area_.size();
  call_probes_.push_back(probe);
}

void Thunks::write_syscall_probe(abi::Entrance entrance, uint32_t argument, LinkAddress original) {
  unwind_.hold_at(area_.size(), original);
  area_.put({0x48, kLea, 0x64, 0x24, 0x80});  // lea -128(%rsp), %rsp
  unwind_.hold_at(area_.size(), original, kRedZone);
  area_.put({0xb9});  // mov $argument, %ecx
  area_.put32(argument);
  area_.put({0xff, 0x15});  // call *entrance(%rip)
  to_entrance(entrance);
  area_.put({0x48, kLea, 0xa4, 0x24, 0x80, 0, 0, 0});  // lea 128(%rsp), %rsp
  unwind_.hold_at(area_.size(), original);
}

void Thunks::write_plain(const Instruction& in, Bytes bytes, const ImportUse* use) {
  if (use != nullptr) {
    area_.put({bytes[0], kLea, bytes[2]});  // lea thunk(%rip), in place of the load
    to_area(thunk_for(*use));
  } else if (in.refers_to_data()) {
    const Bytes rest = bytes.subspan(in.field + 4);
    area_.put(bytes.first(in.field));
    to_module(in.target, rest.size());
    area_.put(rest);
  } else {
    area_.put(bytes);
  }
}

// The callee must see the original return address: exception tables are searched by it, and the
// trace names the call site by it. The red zone is free at any call, so the target waits there.
void Thunks::write_call(const Instruction& in, Bytes bytes, const ImportUse* use) {
  unwind_.hold_at(area_.size(), in.address);
  area_.put({0x48, 0x89, 0x44, 0x24, 0xe8});  // mov %rax, -24(%rsp)
  if (in.flow == Flow::kCall || use != nullptr) {
    area_.put({0x48, kLea, 0x05});  // lea target(%rip), %rax
    use != nullptr ? to_area(thunk_for(*use)) : to_target(in);
  } else {
    const size_t opcode = std::ranges::find(bytes, 0xff) - bytes.begin();
    uint8_t rex = 0x48;
    for (const uint8_t prefix : bytes.first(opcode)) {
      if (prefix == 0x64 || prefix == 0x65 || prefix == 0x67) area_.put({prefix});  // fs gs addr32
      rex = (prefix & 0xf0) == 0x40 ? 0x48 | (prefix & 3) : 0x48;
    }
    area_.put({rex, 0x8b, static_cast<uint8_t>(bytes[opcode + 1] & 0xc7)});  // mov operand, %rax
    in.refers_to_data() ? to_module(in.target) : area_.put(bytes.subspan(opcode + 2));
  }
  area_.put({0x48, 0x89, 0x44, 0x24, 0xf0,    // mov %rax, -16(%rsp)
             0x48, 0x8b, 0x44, 0x24, 0xe8});  // mov -24(%rsp), %rax

  const LinkAddress call_end = in.end() - kCallEndSize;
  if (in.size >= kCallEndSize && !probes_.self_contained &&
      layout_.is_vacant({call_end, in.end()})) {
    call_ends_.push_back(call_end);
    area_.put({kJumpNear});
    to_module(call_end);
    return;
  }
  const uint32_t pushed = write_balancing_call(in);
  area_.put({0x48, 0x81, 0x04, 0x24});  // addq $distance, (%rsp)
  area_.put(Base::kToModule, in.end().value - pushed);
  area_.put({0xff, 0x64, 0x24, 0xf8});  // jmp *-8(%rsp)
}

void Thunks::retarget_load(const ImportUse& use, PatchList& patches) const {
  const LinkAddress at = use.instruction.address;
  patches.start(at + 1).put({kLea, layout_.map().module().bytes_at(at)[2]});
  patches.out().put(Base::kToArea, thunk_for(use) - use.instruction.end().value);
}

void Thunks::add_patches(PatchList& patches) const {
  for (const LinkAddress at : call_ends_) {
    patches.start(at).put({0xff, 0x54, 0x24, 0xf0});  // call *-16(%rsp)
  }
}

void write(const Layout& layout, const Probes& probes, abi::Plan& plan) {
  Thunks thunks(layout, probes);
  x86::write_plan(layout, probes, thunks, plan);
}

}  // namespace

constinit const Backend kBackend = {x86::jump_forms(kCallEndSize, kIdlePrefixes), INT32_MAX, true,
                                    write, x86::find_branch_bytes};

}  // namespace sonde::patch::x86_64
