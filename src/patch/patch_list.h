// Collects what changes in the module itself: doors, islands and retargeted instructions.
#pragma once

#include <algorithm>
#include <vector>

#include "patch/buffer.h"
#include "patch/layout.h"

namespace sonde::patch {

class PatchList {
 public:
  // What goes into the buffer from now on is written at that address.
  Buffer& start(LinkAddress address) {
    end_last();
    patches_.push_back({address.value, out_.size()});
    return out_;
  }

  [[nodiscard]] Buffer& out() { return out_; }
  // The address of the next byte.
  [[nodiscard]] LinkAddress here() const {
    return LinkAddress{patches_.back().address + (out_.size() - patches_.back().offset)};
  }

  void move_into(abi::Plan& plan) {
    end_last();
    std::ranges::stable_sort(patches_, {}, &abi::Patch::address);
    plan.patches = std::move(patches_);
    plan.patch_bytes = std::move(out_.bytes);
    plan.patch_fixups = std::move(out_.fixups);
  }

 private:
  void end_last() {
    if (!patches_.empty()) patches_.back().size = out_.size() - patches_.back().offset;
  }

  Buffer out_;
  std::vector<abi::Patch> patches_;
};

// Visits each near branch that stays in place and must be led to a copy, and that copy's label.
template <typename Visit>
void each_branch_to_retarget(const Layout& layout, Visit visit) {
  layout.map().each_branch([&](LinkAddress from, LinkAddress to, bool is_call) {
    if (!layout.moved().has(to) || layout.moved().has(from)) return;
    if (is_call && layout.has_door(to)) return;
    const code::Instruction branch = layout.map().at(from).value_or(code::Instruction{});
    if (branch.operand == code::Operand::kShortBranch || layout.door_serves(branch)) return;
    visit(branch, layout.label_for(branch));
  });
}

}  // namespace sonde::patch
