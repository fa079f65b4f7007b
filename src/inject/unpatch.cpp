// The part of live_patch.h that ends a recording. It needs no plan, since the recording may have
// been another recorder's: the agent gives the patched pages back to their files.
//
// That leaves the frames whose return is redirected. They return as ever, but an exception passes
// them only while the *hooks* are there, the patches by which unwinders find the agent's tables. So
// the real return addresses are put back, and where that cannot be shown to be safe, the hooks
// stay.
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "base/error.h"
#include "inject/live_patch.h"
#include "inject/stacks.h"
#include "inject/target.h"

namespace sonde::inject {
namespace {

using namespace std::chrono_literals;
using Regions = std::vector<Resident::Region>;

constexpr int kMostJumps = 4;                // A door, a step, an island.
constexpr uint64_t kMostSearched = 8 << 20;  // Some milliseconds.

const Resident::Region* region_holding(const Regions& regions, RunAddress address) {
  const auto found = std::ranges::find_if(
      regions, [&](const Resident::Region& region) { return region.range.contains(address); });
  return found == regions.end() ? nullptr : &*found;
}

// Going back to the file would undo what the program has written, so such a module stays as it is.
// Returns whether there is one.
bool give_up_rewritten_code(const Memory& memory, const Resident& agent,
                            std::span<const MemoryArea> areas) {
  bool is_any = false;
  for (const Resident::Region& code : agent.regions(abi::kPatched)) {
    const auto is_open = [&](const MemoryArea& area) {
      return area.writable && area.range.overlaps(code.range);
    };
    if ((code.flags & abi::kHook) == 0 && std::ranges::none_of(areas, is_open)) continue;
    is_any = true;
    for (const Resident::Region& each : agent.regions(abi::kPatched | abi::kHook)) {
      if (each.range.overlaps(code.range))
        memory.write(each.flags_address, std::array<uint8_t, sizeof each.flags>{});
    }
  }
  return is_any;
}

class Unpatcher {
 public:
  Unpatcher(Hold& hold, const Resident& agent)
      : hold_(hold),
        memory_(hold.memory()),
        agent_(agent),
        areas_(memory_areas(hold.threads().front().tid())),
        patched_(agent.regions(abi::kPatched)),
        tracer_(agent.regions(abi::kTracerCode)) {}

  // Lets the threads leave the agent, and if they do so soon, the areas and the stubs.
  void empty_the_tracer() {
    const auto is_in_agent = [&](HeldThread& thread) {
      const auto* region = region_holding(tracer_, thread.pc());
      return region != nullptr && region->range.begin == agent_.address();
    };
    // One that waits for the recorder takes a while to notice.
    hold_.nudge(is_in_agent, 2s);
    hold_.nudge(
        [&](HeldThread& thread) {
          return is_in_agent(thread) ||
                 (!thread.call() && region_holding(tracer_, thread.pc()) != nullptr);
        },
        50ms);
  }

  // In the area of a program that sonde started, a moved call ends in a patch.
  void see_off_dependent_copies() {
    if (std::ranges::all_of(
            patched_, [](const auto& region) { return (region.flags & abi::kDetachable) != 0; })) {
      return;
    }
    const auto must_move = [&](HeldThread& thread) {
      // One that waits in the agent goes on into a copy.
      const auto* region = region_holding(tracer_, thread.pc());
      return (region != nullptr && region->range.begin == agent_.address()) ||
             (!thread.call() && (region != nullptr || is_at_patch(thread.pc()))) ||
             is_interrupted_in_tracer(stacks_of(thread));
    };
    // A thread that only makes calls is hardly ever out of the probes.
    if (!hold_.nudge(must_move, 10s)) fail("one of its threads stays within a probe\nTry again");
  }

  void drop_patches() {
    const auto pages = hook_pages();
    const auto must_move = [&](HeldThread& thread) { return !step_off_patches(thread); };
    if (!hold_.nudge(must_move, 1s)) fail("one of its threads stays within a patch");
    HeldThread& thread = lender(hold_);
    hold_.insure(agent_.way_back().begin, agent_.rescue());
    agent_.set_rescue(abi::Ledger::Rescue::kSpareHooks);
    for (const auto& [address, bytes] : pages) memory_.write(address, bytes);
    Loan(hold_, thread).call(agent_.way_back(), agent_.rescue());
    hold_.settle();
    if (agent_.ledger().has_failed != 0)
      fail("the kernel would not give its code back to its files");
  }

  bool leave() {
    empty_the_tracer();
    bool is_in_use = false;
    HeldThread& thread = lender(hold_);
    std::vector<Stacks> stacks;
    bool needs_hooks = agent_.ledger().has_fibers != 0;
    for (const HeldThread& each : hold_.threads()) {
      const Stacks& own = stacks.emplace_back(stacks_of(each));
      const bool is_in_tracer = region_holding(tracer_, each.pc()) != nullptr;
      is_in_use = is_in_use || is_interrupted_in_tracer(own) || (is_in_tracer && !each.call());
      // A handler may run under one of the agent's wrappers, and so may a cancellable call.
      needs_hooks = needs_hooks || is_in_tracer || !own.is_whole || !own.signal_frames.empty();
    }
    needs_hooks = needs_hooks || may_have_other_stacks() || !restore_returns(stacks);

    agent_.change_ledger([&](abi::Ledger& ledger) { ledger.is_in_use = is_in_use ? 1 : 0; });
    if (!needs_hooks) agent_.set_rescue(abi::Ledger::Rescue::kDropPatches);
    Loan loan(hold_, thread);
    agent_.run(loan, abi::Ledger::Errand::kLeave);
    return !agent_.regions(abi::kHook).empty();
  }

 private:
  [[nodiscard]] Stacks stacks_of(const HeldThread& thread) const {
    return read_stacks(memory_, hold_.machine(), areas_, thread);
  }

  [[nodiscard]] bool is_interrupted_in_tracer(const Stacks& stacks) const {
    return std::ranges::any_of(stacks.signal_frames, [&](const Stacks::SignalFrame& frame) {
      return region_holding(tracer_, frame.pc) != nullptr;
    });
  }

  // What the file holds for a range of its code; nothing if the file cannot be had.
  [[nodiscard]] std::vector<uint8_t> original(RunRange range) const {
    const MemoryArea* area = area_at(areas_, range.begin);
    if (area == nullptr) return {};
    const Descriptor file = open_mapped(hold_.threads().front().tid(), *area);
    std::vector<uint8_t> bytes(static_cast<size_t>(range.size()));
    const auto offset = static_cast<off_t>(area->offset.value + (range.begin - area->range.begin));
    if (pread(file.get(), bytes.data(), bytes.size(), offset) <= 0) bytes.clear();
    return bytes;
  }

  [[nodiscard]] bool is_at_patch(RunAddress pc) const {
    if (region_holding(patched_, pc) == nullptr) return false;
    const auto bytes = original({pc, pc + 2});
    return !bytes.empty() && bytes != memory_.read_array<uint8_t>(pc, bytes.size());
  }

  // To take a jump does no harm, whoever wrote it.
  [[nodiscard]] RunAddress past_jumps(RunAddress pc) const {
    const auto follow = thread_abi(hold_.machine()).follow_jump;
    for (int i = 0; i < kMostJumps && region_holding(patched_, pc) != nullptr; ++i) {
      std::array<uint8_t, 8> code{};
      const uint64_t rest = area_at(areas_, pc)->range.end - pc;
      memory_.read(
          pc, std::span(code).first(static_cast<size_t>(std::min<uint64_t>(code.size(), rest))));
      const std::optional<RunAddress> target = follow(code, pc);
      if (!target) break;
      pc.value =
          word_size(hold_.machine()) == 8 ? target->value : static_cast<uint32_t>(target->value);
    }
    return pc;
  }

  // Where to go on instead, as a pointer. An island, or a door's second instruction, may lie where
  // the file has no instruction. Nothing if the thread cannot be moved from there.
  [[nodiscard]] std::optional<RunAddress> way_off(RunAddress pc, bool is_in_short_state) const {
    if (thread_abi(hold_.machine()).short_instructions == 0) return past_jumps(pc);
    if (!is_in_short_state || !is_at_patch(pc)) return pc;
    const RunAddress next = past_jumps(pc);
    return next != pc ? std::optional(next + 1) : std::nullopt;
  }

  bool step_off_patches(HeldThread& thread) const {
    if (!thread.can_be_diverted(memory_)) return false;
    if (thread.abi().follow_jump == nullptr) return true;
    const std::optional<RunAddress> own = way_off(thread.pc(), thread.is_in_short_state());
    if (!own) return false;
    if (*own != thread.pc()) thread.go_on_at(*own);
    return std::ranges::all_of(
        stacks_of(thread).signal_frames, [&](const Stacks::SignalFrame& frame) {
          const std::optional<RunAddress> next = way_off(frame.pc, frame.is_in_short_state);
          if (next && *next != frame.pc) redirect(memory_, hold_.machine(), frame, *next);
          return next.has_value();
        });
  }

  // The pages that hold hooks, with no other patch.
  [[nodiscard]] std::map<RunAddress, std::vector<uint8_t>> hook_pages() const {
    std::map<RunAddress, std::vector<uint8_t>> pages;
    for (const Resident::Region& hook : agent_.regions(abi::kHook)) {
      for (RunAddress at = pages_of(hook.range).begin; at < hook.range.end; at = at + page_size()) {
        std::vector<uint8_t>& page = pages[at];
        if (page.empty()) page = original({at, at + page_size()});
        if (page.empty())
          fail("one of its libraries has been replaced, and only root can read the old one");
        const RunRange part{std::max(at, hook.range.begin),
                            std::min(at + page_size(), hook.range.end)};
        memory_.read(part.begin, std::span(page).subspan(static_cast<size_t>(part.begin - at),
                                                         static_cast<size_t>(part.size())));
      }
    }
    return pages;
  }

  // The areas that may hold a stack on which no thread runs, such as a fiber's.
  [[nodiscard]] std::vector<RunRange> idle_memory() const {
    std::set<const MemoryArea*> in_use;
    for (const HeldThread& thread : hold_.threads()) in_use.insert(area_at(areas_, thread.sp()));
    std::vector<RunRange> idle;
    for (const MemoryArea& area : areas_) {
      if (!area.writable || !(area.path.empty() || area.path.starts_with('['))) continue;
      // Without a guard below it, an area may be several allocations.
      const MemoryArea* below = area_at(areas_, area.range.begin - 1);
      const bool is_one_stack =
          area.path == "[stack]" || (below != nullptr && !below->writable && below->inode == 0);
      if (!is_one_stack || !in_use.contains(&area)) idle.push_back(area.range);
    }
    return idle;
  }

  // The recorder knows of fibers only if it has seen calls on two stacks.
  [[nodiscard]] bool may_have_other_stacks() const try {
    if (agent_.regions(abi::kHasUnwinder).empty()) return false;
    const std::vector<RunRange> idle = idle_memory();
    uint64_t total = 0;
    for (const RunRange range : idle) total += range.size();
    if (total > kMostSearched) return true;
    Regions sites = agent_.regions(abi::kStubs);  // That of a tail call holds such an address.
    for (auto& [range, flags, place] : sites) range = {range.end, range.end + range.size()};
    Stacks memory;
    for (const RunRange range : idle) {
      memory.pieces.push_back({range.begin, memory_.read_array<uint8_t>(
                                                range.begin, static_cast<size_t>(range.size()))});
    }
    const StubReader stubs(hold_, agent_);
    bool is_found = false;
    memory.each_word(hold_.machine(), [&](RunAddress slot, uint64_t word) {
      is_found = is_found || (stubs.is_return(word) && region_holding(sites, slot) == nullptr);
    });
    return is_found;
  } catch (const Error&) {  // Some of it cannot be read.
    return true;
  }

  // Returns whether no frame is left that returns to a stub.
  bool restore_returns(const std::vector<Stacks>& stacks) {
    const StubReader stubs(hold_, agent_);
    // An unwinder may be half way through such a frame. And of 32 bits, data may look the same.
    bool is_safe = agent_.ledger().has_unwound == 0 && word_size(hold_.machine()) == 8;
    std::vector<std::pair<RunAddress, uint64_t>> slots;
    for (const Stacks& each : stacks) {
      each.each_word(hold_.machine(), [&](RunAddress slot, uint64_t word) {
        if (!stubs.is_return(word)) return;
        slots.emplace_back(slot, word);
        is_safe = is_safe && !stubs.is_signed(word);
      });
    }
    std::vector<std::pair<HeldThread*, uint64_t>> links;
    for (HeldThread& thread : hold_.threads()) {
      const uint64_t word = thread.abi().link ? thread.plain().get(*thread.abi().link) : 0;
      if (!stubs.is_return(word)) continue;
      links.emplace_back(&thread, word);
      is_safe = is_safe && !stubs.is_signed(word);
    }
    if (!is_safe) return slots.empty() && links.empty();
    for (const auto& [slot, word] : slots) {
      const uint64_t real = stubs.real_return(word);
      memory_.write(slot, {reinterpret_cast<const uint8_t*>(&real), sizeof real});
    }
    for (const auto& [thread, word] : links) thread->set_link(stubs.real_return(word));
    hold_.settle();
    return true;
  }

  Hold& hold_;
  const Memory& memory_;
  const Resident& agent_;
  std::vector<MemoryArea> areas_;
  Regions patched_;
  Regions tracer_;
};

}  // namespace

bool unpatch_held(Hold& hold, const Resident& agent) {
  check_threads(hold, false);
  const std::vector<MemoryArea> areas = memory_areas(hold.threads().front().tid());
  agent.forget_unmapped(areas);
  const bool is_rewritten = give_up_rewritten_code(hold.memory(), agent, areas);
  Unpatcher unpatcher(hold, agent);
  unpatcher.see_off_dependent_copies();
  unpatcher.drop_patches();
  const bool keeps_hooks = unpatcher.leave();
  if (is_rewritten) fail("it has made its own code writable, and would lose what it wrote there");
  return keeps_hooks;
}

StubReader::StubReader(Hold& hold, const Resident& agent)
    : hold_(&hold), batches_(agent.regions(abi::kStubs)), stub_size_(agent.ledger().stub_size) {
  for (const HeldThread& thread : hold.threads())
    address_mask_ |= std::bit_ceil(thread.sp().value) - 1;
  address_mask_ |= std::bit_ceil(agent.address().value) - 1;
  if (!thread_abi(hold.machine()).link) address_mask_ = UINT64_MAX;
}

// No call returns to a stub's first instruction.
const Resident::Region* StubReader::batch_of(uint64_t word) const {
  const Resident::Region* batch = region_holding(batches_, {word & address_mask_});
  return batch != nullptr && stub_size_ != 0 && word % stub_size_ != 0 ? batch : nullptr;
}

// The sites follow their stubs, and each begins with its return address.
uint64_t StubReader::real_return(uint64_t word) const {
  const RunAddress site{round_down(word & address_mask_, stub_size_) +
                        batch_of(word)->range.size()};
  const uint64_t real = hold_->memory().read_word(site, hold_->machine());
  return real != 0 ? real : word;
}

}  // namespace sonde::inject
