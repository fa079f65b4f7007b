// Calls as a timeline draws them, and a visitor that keeps some.
#pragma once

#include <string>
#include <vector>

#include "analyze/scope.h"

namespace sonde::view {

inline constexpr uint32_t kMostDepth = 1000;

struct Span {
  calls::Window time;
  uint64_t ticks = 0;                             // As every report has it.
  analyze::CalleeId callee = analyze::kNoCallee;  // None for a pause of the tracer's.
  uint32_t detail = 0;                            // In SpanList::details, from 1.
  uint16_t depth = 0;
  calls::Ending ending = calls::Ending::kReturned;
  bool counted = true;
  bool at_edge = false;  // Of a chunk.
};

struct SpanList {
  std::vector<Span> spans;
  std::vector<std::string> details;
};

// Both ends are included, since many calls are too short for the clock.
inline bool touches(calls::Window a, calls::Window b) {
  return a.begin <= b.end && b.begin <= a.end;
}

// `Keeper` has wants(time), and list_for(span), which says where it goes, if anywhere.
template <typename Keeper>
class SpanVisitor : public calls::Visitor {
 public:
  struct Data {
    Ticks start;
    uint32_t depth;  // Of the calls inside it.
    bool counted;
    bool has_detail;
  };

  explicit SpanVisitor(const analyze::Scope& scope) : scope_(scope) {
    for (const analyze::CalleeId id : scope.model().callee_of_site()) {
      shown_.push_back(scope.shows(id) ? 1 : 0);
    }
  }

  void enter(Data& call, const Data& parent, const calls::Entry& entry) {
    call = {entry.time, parent.depth + shown_[entry.site], entry.counted, false};
  }

  void detail(Data& call, std::string_view message) {
    if (!std::exchange(call.has_detail, true)) open_details_.emplace_back();
    open_details_.back() += message;  // Protobuf messages merge when joined.
  }

  void paused(const Data& call, calls::Window time) {
    if (keeper().wants(time)) keep({time, time.size()}, call.depth, {});
  }

  void leave(const Data& call, const Data& parent, const calls::Exit& exit) {
    if (keeper().wants({call.start, exit.time}) || call.has_detail) [[unlikely]] {
      leave_slowly(call, parent.depth, exit.site, exit.time, exit.ticks, exit.ending);
    }
  }

 protected:
  const analyze::Scope& scope_;
  std::vector<std::string> open_details_;  // Of the open calls that have any.
  bool too_deep_ = false;

 private:
  Keeper& keeper() { return static_cast<Keeper&>(*this); }

  [[gnu::noinline]] void leave_slowly(const Data& call, uint32_t depth, calls::SiteId site,
                                      Ticks end, uint64_t ticks, calls::Ending ending) {
    if (shown_[site] != 0 && keeper().wants({call.start, end})) {
      keep({.time = {call.start, end},
            .ticks = ticks,
            .callee = scope_.model().callee_of_site()[site],
            .ending = ending,
            .counted = call.counted},
           depth, call.has_detail ? open_details_.back() : std::string_view());
    }
    if (call.has_detail) open_details_.pop_back();
  }

  void keep(Span span, uint32_t depth, std::string_view detail) {
    if (depth >= kMostDepth) return void(too_deep_ = true);
    span.depth = static_cast<uint16_t>(depth);
    SpanList* const list = keeper().list_for(span);
    if (list == nullptr) return;
    if (!detail.empty()) {
      list->details.emplace_back(detail);
      span.detail = static_cast<uint32_t>(list->details.size());
    }
    list->spans.push_back(span);
  }

  std::vector<uint32_t> shown_;  // By site.
};

}  // namespace sonde::view
