#include "inject/live_patch.h"

#include <algorithm>

#include "base/error.h"
#include "inject/stacks.h"

namespace sonde::inject {
namespace {

using namespace std::chrono_literals;
using Rescue = abi::Ledger::Rescue;
using Way = abi::Copy::Way;

// Where a thread stands, as the patches see it.
class Spot {
 public:
  Spot(std::span<const Prepared> code, RunAddress pc) {
    const auto module = std::ranges::find_if(
        code, [&](const Prepared& each) { return each.segment.range.contains(pc); });
    if (module == code.end()) return;
    const abi::Plan& plan = *module->segment.module.plan;
    const uint64_t address = pc.value - module->segment.module.bias;
    const auto copy = std::ranges::upper_bound(
        plan.copies, address, {}, [](const abi::Copy& each) { return each.address + each.size; });
    if (copy != plan.copies.end() && copy->address == address) {
      way_ = copy->way;
      copy_ = module->area + copy->offset;
      return;
    }
    const auto patch = std::ranges::upper_bound(
        plan.patches, address, {}, [](const abi::Patch& each) { return each.address + each.size; });
    is_torn_ = (copy != plan.copies.end() && copy->address < address) ||
               (patch != plan.patches.end() && patch->address < address);
  }

  // In the middle of what moves or changes as one, such as a Thumb IT block.
  [[nodiscard]] bool is_torn() const { return is_torn_; }
  [[nodiscard]] bool is(Way way) const { return way_ == way; }
  [[nodiscard]] RunAddress copy() const { return copy_; }

 private:
  std::optional<Way> way_;
  RunAddress copy_;
  bool is_torn_ = false;
};

// Moves the thread, and where its signal handlers return to, out of the bytes that will change.
// Returns false if that cannot be done where it is.
bool clear_the_way(Hold& hold, HeldThread& thread, std::span<const MemoryArea> areas,
                   std::span<const Prepared> code) {
  const Spot spot(code, thread.pc());
  if (spot.is_torn() || !thread.can_be_diverted(hold.memory())) return false;
  for (const auto& frame :
       read_stacks(hold.memory(), hold.machine(), areas, thread).signal_frames) {
    const Spot interrupted(code, frame.pc);
    if (interrupted.is_torn()) return false;
    if (interrupted.is(Way::kNone))
      redirect(hold.memory(), hold.machine(), frame, interrupted.copy());
  }
  if (spot.is(Way::kDoor)) thread.go_on_at(thread.pc() + (thread.is_in_short_state() ? 1 : 0));
  // A call that has yet to begin must pass its probe: it may be a fork.
  if (spot.is(Way::kNone) || (spot.is(Way::kStays) && !thread.call())) thread.go_on_at(spot.copy());
  return true;
}

// Calls `visit` for the parts of the segment that lie in a page with a hook, or else for the
// others.
void each_part(const CodeSegment& segment, bool with_hooks,
               const std::function<void(RunRange)>& visit) {
  RunAddress at = segment.range.begin;
  for (const abi::Span hook : segment.module.plan->hooks) {
    const RunRange pages = pages_of(segment.module.at_run_time(hook));
    const RunAddress begin = std::clamp(pages.begin, at, segment.range.end);
    const RunAddress end = std::clamp(pages.end, begin, segment.range.end);
    visit(with_hooks ? RunRange{begin, end} : RunRange{at, begin});
    at = end;
  }
  if (!with_hooks) visit({at, segment.range.end});
}

}  // namespace

void make_way(Hold& hold, std::span<const Prepared> code) {
  const auto areas = memory_areas(hold.threads().front().tid());
  const auto must_move = [&](HeldThread& thread) {
    return !clear_the_way(hold, thread, areas, code);
  };
  if (!hold.nudge(must_move, 1s)) {
    fail(
        "one of its threads stays in the middle of code that would change\n"
        "Try again, or leave that function out with --skip");
  }
}

void patch_held(Hold& hold, const Resident& agent, std::span<const Prepared> code,
                bool has_old_hooks) {
  hold.insure(agent.way_back().begin, agent.rescue());
  agent.set_rescue(has_old_hooks ? Rescue::kSpareHooks : Rescue::kDropPatches);
  // The pages that a rescue spares go last.
  for (const bool with_hooks : {false, true}) {
    for (const Prepared& each : code) {
      each_part(each.segment, with_hooks, [&](RunRange part) {
        write_patches(hold.memory(), {each.segment.module, part}, each.area);
      });
    }
  }
  agent.set_rescue(Rescue::kNothing);
  hold.settle();
}

}  // namespace sonde::inject
