// A call is shown before the calls inside it, but its duration is known only after them, and it
// may hold a billion. So the events are played twice. The first time notes how the few large calls
// end. The second time, those are handed over at once, and only small calls have to wait.
#include "analyze/flow.h"

#include <unordered_map>

#include "analyze/kept.h"
#include "base/text.h"

namespace sonde::analyze {
namespace {

constexpr uint64_t kLargeCall = 16'384;  // Events inside it.

using LargeCalls = std::unordered_map<uint64_t, FlowEvent>;  // By their number in the flow.

// Picks the events that are shown, and numbers them. `Pass` hears of those.
template <typename Pass>
class Picker : public calls::Visitor {
 public:
  struct Data {
    uint64_t number;
    Ticks start;
    uint32_t depth;  // Of the calls inside it.
    bool inside;     // A target, or below one.
    bool shown;
    bool has_detail;
    bool is_call;      // Not the bottom.
    uint8_t borrowed;  // That many events before it end with it.
  };

  Picker(const Scope& scope, size_t most_depth, Pass& pass)
      : scope_(scope), most_depth_(most_depth), pass_(pass) {
    for (const CalleeId id : scope.model().callee_of_site()) {
      sites_.push_back({id, scope.shows(id), !scope.has_function() || scope.is_target(id)});
    }
  }

  void begin_thread(const trace::Thread& thread) { thread_ = &thread; }
  [[nodiscard]] bool satisfied() const { return pass_.satisfied(); }
  [[nodiscard]] uint64_t events() const { return next_number_; }

  void enter(Data& call, Data parent, const calls::Entry& entry) {
    const SiteFacts& site = sites_[entry.site];
    const uint8_t borrowed = parent.is_call ? 0 : borrow_origin(parent, site.callee, entry);
    const bool inside = parent.inside || (site.opens && leader_ == nullptr);
    const bool shown = inside && site.shown && parent.depth < most_depth_;
    call = {next_number_, entry.time, parent.depth + (shown ? 1 : 0), inside, shown, false,
            true,         borrowed};
    if (!shown) return;
    pass_.begin(next_number_++, [&] {
      return FlowEvent{thread_, parent.depth, site.callee, entry.time, !entry.counted};
    });
  }

  void detail(Data& call, std::string_view message) {
    if (!call.shown) return;
    if (details_.size() <= call.depth) details_.resize(call.depth + 1);
    if (!std::exchange(call.has_detail, true)) details_[call.depth].clear();
    details_[call.depth] += message;  // Protobuf messages merge when joined.
  }

  void leave(const Data& call, const Data& parent, const calls::Exit& exit) {
    if (!parent.is_call && leader_ == nullptr) last_call_ = {call.start, exit.time};
    const auto end = [&](uint64_t number) {
      pass_.end(number, next_number_ - number, [&](FlowEvent& event) {
        event.ending = exit.ending;
        event.ticks = exit.ticks;
        if (exit.is_timed) {
          event.tracer_ticks = exit.time - call.start - exit.ticks - exit.probe_ticks;
        }
        if (call.has_detail) event.detail = details_[call.depth];
      });
    };
    if (call.shown) end(call.number);
    for (uint64_t level = 1; level <= call.borrowed; ++level) end(call.number - level);
  }

  void play(const std::optional<calls::CallPlace>& call) {
    if (!call) {
      return scope_.replay_groups(*this, [](const calls::Threads&, const calls::ThreadTimes&) {});
    }
    is_one_call_ = true;
    calls::replay_call(scope_.model().reader(), scope_.roles(), *call, *this);
    if (!satisfied()) play_teams_of(*call->thread);
  }

 private:
  struct SiteFacts {
    CalleeId callee;
    bool shown;
    bool opens;  // The flow covers what is inside it.
  };

  void play_teams_of(const trace::Thread& leader) {
    const Model& model = scope_.model();
    if (!model.regions().any_fork(leader, last_call_)) return;
    leader_ = &leader;
    calls::Threads team = scope_.threads();
    std::erase_if(team, [&](const trace::ThreadEvents* thread) {
      return thread->id == leader.id || thread->pid != leader.pid ||
             calls::chunks_until(*thread, last_call_).empty();
    });
    calls::Replay replay(model.reader(), scope_.roles(), team, last_call_, *this);
    for (const trace::ThreadEvents* thread : team) replay.play(*thread);
  }

  // Puts the fork, and the function that made it, above a worker's share of an OpenMP region.
  [[gnu::noinline]] uint8_t borrow_origin(Data& bottom, CalleeId callee,
                                          const calls::Entry& entry) {
    const Regions& regions = scope_.model().regions();
    const Fork* fork = regions.fork_of(callee, *thread_, entry.time);
    if (fork == nullptr) return 0;
    const std::vector<CalleeId> path = regions.path_of(*fork);
    bottom.inside = is_one_call_ ? leader_ != nullptr && fork->thread == leader_->id
                                 : !scope_.has_function() ||
                                       std::ranges::any_of(
                                           path, [&](CalleeId id) { return scope_.is_target(id); });
    uint8_t borrowed = 0;
    for (const CalleeId id : std::span(path).last(std::min<size_t>(path.size(), 2))) {
      if (!bottom.inside || !scope_.shows(id) || bottom.depth >= most_depth_) continue;
      pass_.begin(next_number_++, [&] {
        return FlowEvent{.thread = thread_,
                         .depth = bottom.depth,
                         .callee = id,
                         .start = entry.time,
                         .resumed = true,
                         .borrowed = true};
      });
      ++bottom.depth;
      ++borrowed;
    }
    return borrowed;
  }

  const Scope& scope_;
  size_t most_depth_;
  Pass& pass_;
  std::vector<SiteFacts> sites_;
  std::vector<std::string> details_;  // By depth.
  const trace::Thread* thread_ = nullptr;
  uint64_t next_number_ = 0;
  bool is_one_call_ = false;
  calls::Window last_call_;                // At the bottom of its stack.
  const trace::Thread* leader_ = nullptr;  // That call's thread, while its teams are played.
};

struct FirstPass {
  static bool satisfied() { return false; }
  static void begin(uint64_t /*number*/, const auto& /*make_event*/) {}
  void end(uint64_t number, uint64_t size, const auto& set_outcome) {
    if (size >= kLargeCall) [[unlikely]] {
      set_outcome(large_calls[number]);
    }
  }

  LargeCalls large_calls;
};

class SecondPass {
 public:
  SecondPass(const LargeCalls& large_calls, const std::function<bool(const FlowEvent&)>& use)
      : large_calls_(large_calls), use_(use) {}

  [[nodiscard]] bool satisfied() const { return satisfied_; }

  void begin(uint64_t number, const auto& make_event) {
    FlowEvent event = make_event();
    if (waiting_.empty()) {
      if (const auto large = large_calls_.find(number); large != large_calls_.end()) {
        event.ending = large->second.ending;
        event.ticks = large->second.ticks;
        event.tracer_ticks = large->second.tracer_ticks;
        event.detail = large->second.detail;
        return hand_over(event);
      }
      first_waiting_ = number;
    }
    waiting_.push_back(std::move(event));
  }

  void end(uint64_t number, uint64_t size, const auto& set_outcome) {
    if (size >= kLargeCall) return;
    set_outcome(waiting_[number - first_waiting_]);
    if (number != first_waiting_) return;
    for (const FlowEvent& event : waiting_) hand_over(event);
    waiting_.clear();
  }

 private:
  void hand_over(const FlowEvent& event) { satisfied_ = satisfied_ || !use_(event); }

  const LargeCalls& large_calls_;
  const std::function<bool(const FlowEvent&)>& use_;
  std::vector<FlowEvent> waiting_;
  uint64_t first_waiting_ = 0;
  bool satisfied_ = false;
};

}  // namespace

calls::FoundCall find_call(const Scope& scope, uint64_t number) {
  const calls::FoundCall found = Numbering(scope).find(number);
  if (found.calls == 0) scope.fail_not_called();
  if (!found.place) {
    fail("there is no call {} of `{}`: it has {}", number, scope.filter().function,
         count_of(found.calls, "call"));
  }
  return found;
}

void play_flow(const Scope& scope, const std::optional<calls::CallPlace>& call, size_t most_depth,
               const std::function<bool(const FlowEvent&)>& use) {
  FirstPass first;
  Picker picker(scope, most_depth, first);
  picker.play(call);
  if (picker.events() == 0 && scope.has_function()) fail_without_events(scope);
  SecondPass second(first.large_calls, use);
  Picker(scope, most_depth, second).play(call);
}

}  // namespace sonde::analyze
