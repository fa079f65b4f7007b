// Writes what changes in the module itself: doors, islands and retargeted instructions.
#include "patch/x86_64/patches.h"

#include <algorithm>

#include "patch/x86_64/thunks.h"

namespace sonde::patch::x86_64 {
namespace {

using code::Flow;
using code::Instruction;

class Patches {
 public:
  Patches(const Layout& layout, const Thunks& thunks) : layout_(layout), thunks_(thunks) {}

  void write_jumps() {
    for (const NearJump& jump : layout_.near_jumps()) {
      start(jump.address);
      const auto prefix = std::ranges::find(layout_.prefixes(), jump.address, &DoorPrefix::address);
      if (prefix != layout_.prefixes().end()) out_.put({prefix->byte});
      out_.put({kJumpNear});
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
    for (const LinkAddress at : thunks_.call_ends()) {
      start(at).put({0xff, 0x54, 0x24, 0xf0});  // call *-16(%rsp)
    }
  }

  void retarget_branches() {
    layout_.map().each_branch([&](LinkAddress from, LinkAddress to, bool is_call) {
      if (!layout_.moved().has(to) || layout_.moved().has(from)) return;
      if (is_call && layout_.has_door(to)) return;
      const Instruction branch = instruction_at(from);
      if (branch.operand == code::Operand::kShortBranch || layout_.door_serves(branch)) return;
      start(from + branch.field);
      to_area(thunks_.offset_of(layout_.label_for(branch)));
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
      for (unsigned size = in.size; size > 6; --size) out_.put({0x2e});
      out_.put({0x67, kCallNear});
    } else {
      start(in.address + 1).put({kLea, layout_.map().module().bytes_at(in.address)[2]});
    }
    to_area(thunks_.import_thunk(use.import));
  }

  void move_into(abi::Plan& plan) {
    end_last();
    std::ranges::stable_sort(patches_, {}, &abi::Patch::address);
    plan.patches = std::move(patches_);
    plan.patch_bytes = std::move(out_.bytes);
    plan.patch_fixups = std::move(out_.fixups);
  }

 private:
  [[nodiscard]] Instruction instruction_at(LinkAddress address) const {
    return layout_.map().at(address).value_or(Instruction{});
  }

  Buffer& start(LinkAddress address) {
    end_last();
    patches_.push_back({address.value, out_.size()});
    return out_;
  }

  void end_last() {
    if (!patches_.empty()) patches_.back().size = out_.size() - patches_.back().offset;
  }

  void to_area(uint32_t offset) {
    const uint64_t end = patches_.back().address + (out_.size() - patches_.back().offset) + 4;
    out_.put(abi::Fixup::Base::kToArea, offset - end);
  }

  const Layout& layout_;
  const Thunks& thunks_;
  Buffer out_;
  std::vector<abi::Patch> patches_;
};

void write(const Layout& layout, const Probes& probes, abi::Plan& plan) {
  Thunks thunks(layout, probes);
  Patches patches(layout, thunks);
  patches.write_jumps();
  patches.retarget_branches();
  for (const ImportUse& use : probes.import_uses) patches.retarget(use);
  patches.move_into(plan);
  if (!plan.patches.empty()) thunks.move_into(plan);
}

}  // namespace

constinit const Backend kBackend = {kForms, INT32_MAX, true, write, find_branch_bytes};

}  // namespace sonde::patch::x86_64
