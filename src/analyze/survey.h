// The one pass of `why` over the whole trace: a tally of each function.
#pragma once

#include "analyze/kept.h"
#include "analyze/known_calls.h"
#include "analyze/tally.h"

namespace sonde::analyze {

class Survey : public calls::Visitor {
 public:
  struct Data {
    Ticks start;
    uint64_t ordinal;
    uint64_t idle;
  };

  // Keeps the `room` slowest of each function's calls that take at least `least`.
  // With a function, all of its callees share the tally of kNoCallee.
  Survey(const Scope& scope, size_t room, uint64_t least) : scope_(scope) {
    const Model& model = scope.model();
    tallies_.reserve(model.callees().size());
    std::vector<Nature> natures;
    for (const Callee& callee : model.callees()) {
      const bool kept = tallies_.empty() || !scope.has_function();
      tallies_.emplace_back(room, kept ? least : UINT64_MAX);
      natures.push_back(scope.has_function() ? Nature::kWork : nature_of(callee));
    }
    for (const CalleeId id : model.callee_of_site()) {
      const Nature nature = natures[id];
      const bool waits = nature == Nature::kSleep || nature == Nature::kPoll ||
                         nature == Nature::kBlocking || nature == Nature::kLock;
      const bool writes = nature == Nature::kOutput && model.callee(id).layer == Layer::kSyscall;
      const bool tallied = !scope.has_function() || scope.is_target(id);
      sites_.push_back({tallied ? &tallies_[scope.has_function() ? kNoCallee : id] : nullptr, 0,
                        waits    ? Idling::kAll
                        : writes ? Idling::kNever
                                 : Idling::kAsInside});
    }
    if (scope.uses_statistics()) overall_ = overall_of(scope);
  }

  void begin_thread(const trace::ThreadEvents& thread) { thread_ = &thread; }

  void enter(Data& call, const Data& /*parent*/, const calls::Entry& entry) {
    SiteFacts& site = sites_[entry.site];
    if (site.tally == nullptr) {
      ++site.entries;
    } else {
      call = {entry.time, site.tally->enter(thread_, entry.counted), idle_};
    }
  }

  void leave(const Data& call, const Data& /*parent*/, const calls::Exit& exit) {
    const SiteFacts& site = sites_[exit.site];
    if (site.tally == nullptr) return;
    if (site.idling != Idling::kAsInside) [[unlikely]] {
      idle_ = call.idle + (site.idling == Idling::kAll ? exit.ticks : 0);
    }
    site.tally->leave(call.start, call.ordinal, exit, idle_ - call.idle);
  }

  [[nodiscard]] const Tally& tally(CalleeId id) const { return tallies_[id]; }

  // Null unless the tallies have only the calls that a reduced trace kept.
  [[nodiscard]] const Overall* overall(CalleeId id) const {
    return overall_.empty() ? nullptr : &overall_[id];
  }

  [[nodiscard]] uint64_t entries_of(CalleeId id) const {
    if (!overall_.empty()) return overall_[id].calls;
    if (!scope_.has_function()) return tallies_[id].calls();
    uint64_t entries = 0;
    for (SiteId site = 0; site < sites_.size(); ++site) {
      if (scope_.model().callee_of_site()[site] == id) entries += sites_[site].entries;
    }
    return entries;
  }

 private:
  enum class Idling : uint8_t { kAsInside, kAll, kNever };
  struct SiteFacts {
    Tally* tally;
    uint64_t entries;  // Only without a tally.
    Idling idling;
  };

  const Scope& scope_;
  std::vector<Tally> tallies_;  // By callee.
  std::vector<Overall> overall_;
  std::vector<SiteFacts> sites_;
  const trace::ThreadEvents* thread_ = nullptr;
  uint64_t idle_ = 0;
};

}  // namespace sonde::analyze
