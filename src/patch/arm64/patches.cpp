// Writes what changes in the module itself. A branch into the area is as long as any instruction,
// so each patch is one word, and there are no short doors or islands.
#include "patch/arm64/patches.h"

#include "patch/arm64/thunks.h"
#include "patch/patch_list.h"

namespace sonde::patch::arm64 {
namespace {

void write(const Layout& layout, const Probes& probes, abi::Plan& plan) {
  Thunks thunks(layout, probes);
  thunks.write_all();
  PatchList patches;
  const auto lead = [&](LinkAddress from, bool is_call, uint32_t offset) {
    patches.start(from).put(abi::Fixup::Base::kToArea, branch(offset - from.value, is_call),
                            abi::Fixup::Field::kArm64Branch);
  };
  for (const NearJump& door : layout.near_jumps()) {
    lead(door.address, false, thunks.offset_of(door.label));
  }
  each_branch_to_retarget(layout, [&](const code::Instruction& in, Label label) {
    lead(in.address, in.is_call(), thunks.offset_of(label));
  });
  for (const ImportUse& use : probes.import_uses) {
    const code::Instruction& in = use.instruction;
    if (!layout.moved().has(in.address)) lead(in.address, in.is_call(), thunks.import_thunk(use));
  }
  patches.move_into(plan);
  if (!plan.patches.empty()) thunks.move_into(plan);
}

std::vector<LinkAddress> find_branch_bytes(Bytes bytes, LinkAddress address,
                                           const code::AddressSet& targets) {
  std::vector<LinkAddress> found;
  for (size_t at = 0; at < bytes.size(); at += kSize) {
    const Word word = Word::at(bytes, at);
    const unsigned width = word.condition_width();
    if (width == 0 && !word.is(0x7c000000, kBranch)) continue;
    const int64_t words = width != 0 ? word.signed_bits(5, width) : word.signed_bits(0, 26);
    if (targets.has(address + at + static_cast<uint64_t>(words * kSize))) {
      found.push_back(address + at);
    }
  }
  return found;
}

}  // namespace

constinit const Backend kBackend = {.forms = {.near_size = kSize, .short_size = kSize},
                                    .reach = (1 << 27) - kSize,
                                    .write = write,
                                    .find_branch_bytes = find_branch_bytes,
                                    .retargets_loads = false};

}  // namespace sonde::patch::arm64
