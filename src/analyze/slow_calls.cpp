#include "analyze/slow_calls.h"

#include <algorithm>
#include <deque>
#include <future>

#include "analyze/call_numbers.h"
#include "analyze/kept.h"
#include "analyze/parties.h"

namespace sonde::analyze {
namespace {

void drop_nested(std::vector<Call>& calls) {
  std::map<std::pair<const trace::ThreadEvents*, Ticks>, Ticks> ends;  // By thread and start.
  std::erase_if(calls, [&](const Call& call) {
    auto outer = ends.upper_bound({call.thread, call.span.begin});
    if (outer != ends.begin() && (--outer)->first.first == call.thread &&
        outer->second >= call.span.end) {
      return true;
    }
    ends[{call.thread, call.span.begin}] = call.span.end;
    return false;
  });
}

void find_causes(const Subject& subject, std::span<SlowCall*> slow, std::span<const Call> typical) {
  if (slow.empty()) return;
  const Scope& scope = subject.scope;
  Paths paths(subject.callees);
  std::vector<Anatomy> usual;
  dissect(scope, paths, typical, [&](size_t, const Anatomy& anatomy) { usual.push_back(anatomy); });
  const auto function = std::ranges::find(subject.callees, true) - subject.callees.begin();
  const Baseline baseline(scope.model(), paths, usual, static_cast<CalleeId>(function));
  std::vector<Call> calls;
  for (const SlowCall* call : slow) calls.push_back(*call);
  dissect(scope, paths, calls, [&](size_t index, const Anatomy& anatomy) {
    slow[index]->like_typical = baseline.is_like(anatomy);
    slow[index]->causes = baseline.causes(anatomy);
  });
}

// Takes hidden layers out of the paths, and lists the waits whose parties are to be found.
void finish_causes(const Scope& scope, std::span<SlowCall> slow, std::vector<Wait>& waits) {
  for (SlowCall& call : slow) {
    for (Cause& cause : call.causes) {
      if (cause.off_cpu.span.size() > 0) waits.push_back({call.thread, &cause});
      if (std::ranges::any_of(cause.path, [&](CalleeId id) { return scope.shows(id); })) {
        std::erase_if(cause.path, [&](CalleeId id) { return !scope.shows(id); });
      }
    }
  }
}

}  // namespace

std::vector<bool> targets_of(const Scope& scope) {
  std::vector<bool> targets(scope.model().callees().size());
  for (CalleeId id = 1; id < targets.size(); ++id) targets[id] = scope.is_target(id);
  return targets;
}

std::vector<SlowCall> number_calls(const Subject& subject, std::span<const Call> calls) {
  const std::vector<uint64_t> numbers =
      call_numbers(subject.scope, subject.tally, subject.callees, calls);
  const Numbering numbering(subject.scope);
  std::vector<SlowCall> numbered;
  for (size_t index = 0; index < calls.size(); ++index) {
    numbered.push_back(
        {calls[index], numbering.number_of(numbers[index], calls[index].span.begin)});
  }
  return numbered;
}

std::vector<SlowCall> explain_calls(const Subject& subject, std::vector<Call> calls,
                                    std::span<const Call> typical) {
  if (calls.empty()) return {};
  const Scope& scope = subject.scope;
  drop_nested(calls);
  std::vector<SlowCall> slow = number_calls(subject, calls);

  // The slow calls may be most of the trace, so a second core takes the later half of their time.
  std::vector<SlowCall*> in_order;
  uint64_t time = 0;
  for (SlowCall& call : slow) {
    in_order.push_back(&call);
    time += call.span.size();
  }
  std::ranges::sort(in_order, {},
                    [](auto* call) { return std::pair(call->thread, call->span.begin); });
  size_t half = 1;
  for (uint64_t early = in_order[0]->span.size(); half < slow.size(); ++half) {
    const uint64_t next = in_order[half]->span.size();
    if (early + next / 2 > time / 2) break;
    early += next;
  }
  auto later = std::async(std::launch::async, [&] {
    find_causes(subject, std::span(in_order).subspan(half), typical);
  });
  find_causes(subject, std::span(in_order).first(half), typical);
  later.get();

  std::vector<Wait> waits;
  finish_causes(scope, slow, waits);
  find_parties(scope, waits);
  return slow;
}

std::vector<std::vector<SlowCall>> explain_together(const Scope& scope,
                                                    std::span<const Inquiry> inquiries) {
  std::deque<std::vector<bool>> own;
  std::deque<Paths> paths;
  std::vector<Dissection> dissections;  // For each inquiry, its typical calls and its slow ones.
  for (const Inquiry& inquiry : inquiries) {
    own.emplace_back(scope.model().callees().size())[inquiry.callee] = true;
    dissections.push_back({&paths.emplace_back(own.back()), inquiry.typical});
    dissections.push_back({&paths.back(), inquiry.calls});
    drop_nested(dissections.back().calls);
  }
  dissect_together(scope, dissections);

  std::vector<std::vector<SlowCall>> all(inquiries.size());
  std::vector<Wait> waits;
  for (size_t index = 0; index < inquiries.size(); ++index) {
    std::vector<Anatomy>& usual = dissections[2 * index].anatomies;
    std::erase_if(usual, [](const Anatomy& anatomy) { return anatomy.empty(); });
    const Baseline baseline(scope.model(), paths[index], usual, inquiries[index].callee);
    const Dissection& slow = dissections[2 * index + 1];
    for (size_t at = 0; at < slow.calls.size(); ++at) {
      SlowCall& call = all[index].emplace_back(SlowCall{slow.calls[at]});
      if (slow.anatomies[at].empty()) continue;
      call.like_typical = baseline.is_like(slow.anatomies[at]);
      call.causes = baseline.causes(slow.anatomies[at]);
    }
    finish_causes(scope, all[index], waits);
  }
  find_parties(scope, waits);
  return all;
}

std::vector<SlowCall> locate_counted(const Subject& subject, std::span<const Call> calls,
                                     const std::vector<bool>& counted) {
  std::vector<SlowCall> located = number_calls(subject, calls);
  Paths paths(subject.callees);
  dissect(subject.scope, paths, calls, [&](size_t index, const Anatomy& anatomy) {
    located[index].causes = places_of(paths, anatomy, counted);
  });
  return located;
}

}  // namespace sonde::analyze
