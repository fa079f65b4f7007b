// The calls that the filters choose, as the slices of a timeline: begun and ended in order.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "analyze/kept.h"
#include "analyze/scope.h"

namespace sonde::exports {

// Its slices are the tracer's pauses, which must not pass for the program's time.
inline constexpr analyze::CalleeId kPause = analyze::kNoCallee;

inline std::string slice_name(const analyze::Model& model, analyze::CalleeId id) {
  return id == kPause ? "(sonde's pause)" : model.callee(id).label();
}
inline Layer slice_layer(const analyze::Model& model, analyze::CalleeId id) {
  return id == kPause ? Layer::kTracer : model.callee(id).layer;
}

// Something to say of a slice: a number, or else a text.
struct Argument {
  std::string_view name;
  std::optional<int64_t> number;
  std::string_view text;
};
using Arguments = std::vector<Argument>;

// They point into `detail`.
void list_arguments(std::string_view detail, calls::Ending ending, bool counted,
                    trace::Timing timing, Arguments& list);

// A Writer has begin_thread(thread), instant(callee, ns, arguments), begin(callee, ns), and
// end(callee, what begin() returned, ns, arguments).
template <typename Writer>
class Slicer : public calls::Visitor {
 public:
  struct Data {
    uint64_t begun;
    uint32_t detail_start;  // In details_, which is a stack.
    bool inside;            // A target, or below one.
    bool shown;
    bool counted;
    bool is_call;  // Not the bottom.
  };

  static void play(const analyze::Scope& scope, Writer& writer) {
    Slicer slicer(scope, writer);
    scope.replay_groups(slicer, [](const calls::Threads&, const calls::ThreadTimes&) {});
    if (scope.has_function() && !slicer.any_) analyze::fail_without_events(scope);
  }

  void begin_thread(const trace::Thread& thread) {
    thread_ = &thread;
    announced_ = false;
  }

  void enter(Data& call, const Data& parent, const calls::Entry& entry) {
    const SiteFacts& site = sites_[entry.site];
    const bool inside =
        parent.inside || site.opens || (!parent.is_call && works_for_target(site, entry.time));
    call = {
        0,   static_cast<uint32_t>(details_.size()), inside, inside && site.shown, entry.counted,
        true};
    if (!call.shown) return;
    announce();
    if (!site.instant) call.begun = writer_.begin(site.callee, model_.to_ns(entry.time));
  }

  void detail(const Data& call, std::string_view message) {
    if (call.shown) details_ += message;  // Protobuf messages merge when joined.
  }

  void paused(const Data& call, calls::Window span) {
    if (scope_.has_function() && !call.inside) return;
    announce();
    const uint64_t begun = writer_.begin(kPause, model_.to_ns(span.begin));
    writer_.end(kPause, begun, model_.to_ns(span.end), {});
  }

  void leave(const Data& call, const Data& /*parent*/, const calls::Exit& exit) {
    if (!call.shown) return;
    const SiteFacts& site = sites_[exit.site];
    const bool has_detail = details_.size() > call.detail_start;
    arguments_.clear();
    if (has_detail || exit.ending != calls::Ending::kReturned || !call.counted ||
        site.timing != trace::Timing::kEvery) {
      list_arguments(std::string_view(details_).substr(call.detail_start), exit.ending,
                     call.counted, site.timing, arguments_);
    }
    const uint64_t ns = model_.to_ns(exit.time);
    site.instant ? writer_.instant(site.callee, ns, arguments_)
                 : writer_.end(site.callee, call.begun, ns, arguments_);
    if (has_detail) details_.resize(call.detail_start);
  }

 private:
  struct SiteFacts {
    analyze::CalleeId callee;
    bool shown;
    bool opens;
    bool instant;
    trace::Timing timing;
  };

  Slicer(const analyze::Scope& scope, Writer& writer)
      : scope_(scope), model_(scope.model()), writer_(writer) {
    for (const analyze::CalleeId id : model_.callee_of_site()) {
      sites_.push_back({id, scope.shows(id), !scope.has_function() || scope.is_target(id),
                        model_.callee(id).instant, model_.callee(id).timing});
    }
  }

  // Whether it is a worker's share of an OpenMP region that was started below a target.
  [[nodiscard]] bool works_for_target(const SiteFacts& site, Ticks time) const {
    const analyze::Fork* fork = model_.regions().fork_of(site.callee, *thread_, time);
    return fork != nullptr &&
           std::ranges::any_of(model_.regions().path_of(*fork),
                               [&](analyze::CalleeId id) { return scope_.is_target(id); });
  }

  void announce() {
    if (announced_) return;
    announced_ = any_ = true;
    writer_.begin_thread(*thread_);
  }

  const analyze::Scope& scope_;
  const analyze::Model& model_;
  Writer& writer_;
  std::vector<SiteFacts> sites_;
  const trace::Thread* thread_ = nullptr;
  bool announced_ = false;
  bool any_ = false;
  std::string details_;
  Arguments arguments_;
};

}  // namespace sonde::exports
