// Writes what changes in the module itself: doors, islands and retargeted instructions.
#include "patch/x86/patches.h"

#include <algorithm>

namespace sonde::patch::x86 {
namespace {

using code::Flow;
using code::Instruction;

class Patches : public PatchList {
 public:
  Patches(const Layout& layout, const Thunks& thunks) : layout_(layout), thunks_(thunks) {}

  void write_jumps() {
    for (const NearJump& jump : layout_.near_jumps()) {
      start(jump.address);
      const auto prefix = std::ranges::find(layout_.prefixes(), jump.address, &DoorPrefix::address);
      if (prefix != layout_.prefixes().end()) out().put({prefix->byte});
      out().put({kJumpNear});
      to_area(thunks_.offset_of(jump.label));
    }
    for (const ShortJump& jump : layout_.short_jumps()) {
      if (jump.door_size == 1) {
        start(jump.address).put({kJumpShort});
      } else if (jump.door_size != 0) {
        const auto distance = static_cast<uint8_t>(jump.island - (jump.address + 2));
        start(jump.address).put({kJumpShort, distance});
      } else if (!layout_.moved().has(jump.address)) {
        const LinkAddress end = instruction_at(jump.address).end();
        start(end - 1).put({static_cast<uint8_t>(jump.island - end)});
      }
    }
  }

  void retarget_branches() {
    each_branch_to_retarget(layout_, [&](const Instruction& branch, Label label) {
      const LinkAddress origin = origin_of(branch, layout_.map().module().bytes_in(branch.range()));
      start(branch.address + branch.field)
          .put(abi::Fixup::Base::kToArea, thunks_.offset_of(label) - origin.value);
    });
  }

  void retarget(const ImportUse& use) {
    const Instruction& in = use.instruction;
    if (layout_.moved().has(in.address)) return;
    if (in.flow == Flow::kIndirectJump) {
      start(in.address).put({kJumpNear});
    } else if (in.flow == Flow::kIndirectCall) {
      // Prefixes without effect keep the length, and so the return address.
      start(in.address);
      for (unsigned size = in.size; size > 6; --size) out().put({0x2e});
      out().put({0x67, kCallNear});
    } else {
      return thunks_.retarget_load(use, *this);
    }
    to_area(thunks_.thunk_for(use));
  }

 private:
  [[nodiscard]] Instruction instruction_at(LinkAddress address) const {
    return layout_.map().at(address).value_or(Instruction{});
  }

  void to_area(uint32_t offset) {
    out().put(abi::Fixup::Base::kToArea, offset - (here().value + 4));
  }

  const Layout& layout_;
  const Thunks& thunks_;
};

}  // namespace

void write_plan(const Layout& layout, const Probes& probes, Thunks& thunks, abi::Plan& plan) {
  thunks.write_all();
  Patches patches(layout, thunks);
  patches.write_jumps();
  thunks.add_patches(patches);
  patches.retarget_branches();
  for (const ImportUse& use : probes.import_uses) patches.retarget(use);
  patches.move_into(plan);
  if (!plan.patches.empty()) thunks.move_into(plan);
}

}  // namespace sonde::patch::x86
