// Writes what changes in the module itself: doors, islands and retargeted instructions.
//
// In ARM state a door is one instruction, so nothing is ever short of room. Thumb-2's is b.w, as
// long as two narrow instructions. Thumb-1 reaches far only by a call, so there it is
// `push {r0, lr}; blx`, and a landing in the area puts lr back.
#include <cstddef>

#include "binary/arm/tables.h"
#include "patch/arm/backend.h"
#include "patch/arm/branches.h"
#include "patch/arm/thunks.h"
#include "patch/patch_list.h"

namespace sonde::patch::arm {
namespace {

using code::Instruction;
using code::arm::Op;
using Base = abi::Fixup::Base;

constexpr JumpForms kArm = {.near_size = 4, .short_size = 4};
constexpr JumpForms kThumb2 = {
    .near_size = 4, .short_size = 2, .call_size = 2, .reach_back = 2046, .reach_forward = 2048};
constexpr JumpForms kThumb1 = {
    .near_size = 6, .short_size = 2, .call_size = 2, .reach_back = 2046, .reach_forward = 2048};
constexpr uint64_t kMegabyte = 1 << 20;
constexpr uint64_t kArmReach = 32 * kMegabyte - 16;
constexpr uint64_t kThumb2Reach = 16 * kMegabyte - 16;
constexpr uint64_t kThumb1Reach = 4 * kMegabyte - 16;

constexpr std::string_view kOpenIndex =
    "it is static, and its exception index has no last entry that could lead to the tracer's";

const JumpForms& forms_at(const code::CodeMap& map, LinkAddress start) {
  const code::arm::Cpu& cpu = cpu_of(map);
  if (!cpu.is_thumb(start)) return kArm;
  return cpu.has_thumb2() ? kThumb2 : kThumb1;
}

LinkRange reach_of_short(const code::CodeMap& map, const Instruction& branch) {
  constexpr uint32_t kNearEnough = 2048;  // To look for an island in.
  const Op op = cpu_of(map).unit_at(branch.address).last();
  const code::arm::Reach reach = reach_of(op);
  return {{op.pc() - std::min({op.pc(), reach.back, kNearEnough})},
          {uint64_t{op.pc()} + std::min(reach.forward, kNearEnough) + 1}};
}

class Patches : public PatchList {
 public:
  Patches(const Layout& layout, Thunks& thunks)
      : layout_(layout), cpu_(cpu_of(layout.map())), thunks_(thunks) {}

  [[nodiscard]] uint64_t reach() const { return reach_; }

  void write_jumps() {
    for (const NearJump& jump : layout_.near_jumps()) {
      start(jump.address);
      if (!cpu_.is_thumb(jump.label.address)) {
        to_area(kArmJump, false, thunks_.offset_of(jump.label));
      } else if (cpu_.has_thumb2()) {
        to_area(kThumbJump, true, thunks_.offset_of(jump.label));
      } else {
        put16(0xb501);  // push {r0, lr}
        call_other_state(true, thunks_.add_landing(jump.label));
      }
    }
    for (const ShortJump& jump : layout_.short_jumps()) {
      if (jump.door_size != 0) {
        start(jump.address);
        put16(narrow_branch(kThumbShortJump, jump.island - jump.address));
      } else if (!layout_.moved().has(jump.address)) {
        aim_at_island(cpu_.unit_at(jump.address).last(), jump.island);
      }
    }
    for (const LinkAddress at : thunks_.call_ends()) {
      start(at);
      put16(0x47f0);  // blx lr
    }
  }

  void retarget_branches() {
    each_branch_to_retarget(layout_, [&](const Instruction& branch, Label label) {
      if (!layout_.map().starts().has(label.address)) return;  // Data has passed for a branch.
      const Op op = cpu_.unit_at(branch.address).last();
      const uint32_t copy = thunks_.offset_of(label);
      const bool links = op.kind == code::arm::Kind::kCall;
      start({op.address});
      if (links && thunks_.is_thumb(copy) != op.thumb) {
        call_other_state(op.thumb, copy);
      } else if (op.thumb) {
        to_area(links ? kThumbCall : kThumbJump, true, copy);
      } else {
        to_area(uint32_t{op.condition} << 28 | ((links ? kArmCall : kArmJump) & 0x0fffffff), false,
                copy);
      }
    });
  }

  void retarget(const ImportUse& use) {
    if (layout_.moved().has(use.instruction.address)) return;
    start(use.instruction.address);
    to_area(kArmJump, false, thunks_.import_thunk(use.import));
  }

  // The last entry of the index covers all higher addresses, and every linker makes it one that
  // cannot unwind.
  void guide_unwinder(abi::Plan& plan) {
    const binary::Module& module = layout_.map().module();
    if (!module.is_program() || !module.interpreter().empty()) return;
    const std::vector<binary::arm::IndexEntry> index = binary::arm::read_exception_index(module);
    if (index.empty()) return;
    const LinkAddress table = index.back().place + 4;
    if (index.back().unwinds || module.segment_at(table)->writable ||
        layout_.map().code().any_in({table, table + 4})) {
      plan.refusal = kOpenIndex;
      return;
    }
    const uint64_t routine = plan.unwind_index + offsetof(abi::arm::UnwindIndex, routine);
    start(table).put(Base::kToArea, (routine - table.value) & INT32_MAX, abi::Fixup::Field::k31);
    plan.area_lies_above = true;
  }

 private:
  void put16(uint16_t bits) {
    out().put({static_cast<uint8_t>(bits), static_cast<uint8_t>(bits >> 8)});
  }

  void call_other_state(bool from_thumb, uint32_t offset) {
    if (from_thumb) {
      to_area(kThumbCallArm, true, offset + here().value % 4);  // It counts from a whole word.
    } else {
      to_area(kArmCallThumb | (offset & 2) << 23, false, offset & ~3U);
    }
  }

  void aim_at_island(const Op& branch, LinkAddress island) {
    const uint64_t distance = island.value - branch.address;
    start({branch.address});
    if (branch.size == 2) return put16(narrow_branch(branch.bits, distance));
    out().put32(reach_of(branch).back > kMegabyte
                    ? near_branch(kThumbJump, true, distance)
                    : wide_conditional_branch(branch.condition, distance));
  }

  void to_area(uint32_t opcode, bool thumb, uint32_t offset) {
    if (thumb) reach_ = cpu_.has_thumb2() ? kThumb2Reach : kThumb1Reach;
    out().put(Base::kToArea, near_branch(opcode, thumb, offset - here().value),
              branch_field(thumb));
  }

  const Layout& layout_;
  const code::arm::Cpu& cpu_;
  Thunks& thunks_;
  uint64_t reach_ = kArmReach;
};

void write(const Layout& layout, const Probes& probes, abi::Plan& plan) {
  Thunks thunks(layout, probes);
  thunks.write_all();
  Patches patches(layout, thunks);
  patches.write_jumps();
  patches.retarget_branches();
  for (const ImportUse& use : probes.import_uses) patches.retarget(use);
  if (patches.out().size() == 0) return;
  thunks.move_into(plan);
  patches.guide_unwinder(plan);
  patches.move_into(plan);
  plan.reach = patches.reach();
  if (plan.cancellable != 0 && cpu_of(layout.map()).is_thumb({plan.cancellable}))
    plan.cancellable |= 1;
}

// The survey has seen every branch.
std::vector<LinkAddress> find_branch_bytes(Bytes, LinkAddress, const code::AddressSet&) {
  return {};
}

}  // namespace

constinit const Backend kBackend = {.forms = {.at = forms_at, .reach_of = reach_of_short},
                                    .reach = kArmReach,
                                    .write = write,
                                    .find_branch_bytes = find_branch_bytes,
                                    .table_finder = "__gnu_Unwind_Find_exidx",
                                    .frame_reader = std::nullopt};

}  // namespace sonde::patch::arm
