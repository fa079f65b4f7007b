#include "report/why.h"

#include <algorithm>

#include "base/duration.h"
#include "base/text.h"
#include "report/caveats.h"
#include "report/common.h"
#include "report/layout.h"
#include "report/slow_calls.h"

namespace sonde::report {
namespace {

using analyze::Outliers;

constexpr size_t kCallsOfOne = 10;
constexpr size_t kCallsOfEach = 5;
constexpr size_t kMostCalls = 10'000;  // Unless --top asks for more. Each is held in memory.

CallList list_of(const analyze::Model& model, const Outliers& outliers) {
  return {model, outliers.function, outliers.slow, &outliers};
}

std::string_view noun_of(Outliers::Calls compared) {
  constexpr std::string_view kNouns[] = {"call", "outermost call", "recursive call"};
  return kNouns[static_cast<size_t>(compared)];
}

void print_function(Output& out, const analyze::Model& model, const Outliers& outliers, bool all) {
  const std::string count = fmt::format(
      ": {} of {} over {}", outliers.slow_calls == 0 ? "none" : with_commas(outliers.slow_calls),
      count_of(outliers.calls, noun_of(outliers.compared)), format_duration(outliers.over_ns));
  const std::string times =
      fmt::format("      p50 {}   p99 {}   max {}", resolved_text(model, outliers.p50),
                  resolved_text(model, outliers.p99), resolved_text(model, outliers.max));
  const size_t room = out.width() - std::min(width_of(count + times), out.width() - 16);
  out.print("{}{}{}\n",
            out.styled(Style::kBold, elide(printable(outliers.function), all ? SIZE_MAX : room)),
            count, times);
  if (outliers.untimed_calls > 0) {
    out.print("Left out: {}, whose whole time is unknown\n",
              count_of(outliers.untimed_calls, "call"));
  }
  if (outliers.unkept_calls > 0) {
    out.print("Left out: {}, whose events were not kept\n",
              count_of(outliers.unkept_calls, "slow call"));
  }
  if (outliers.slow.empty()) return;
  out.write("\n");
  print_calls(out, list_of(model, outliers), all);
  const uint64_t kept = outliers.slow_calls - outliers.unkept_calls;
  if (kept > outliers.slow.size()) {
    out.print(" {}\n", out.styled(Style::kDim,
                                  fmt::format("… {} (--top N, --all)",
                                              count_of(kept - outliers.slow.size(), "more call"))));
  }
}

void print_text(Output& out, const analyze::Scope& scope, const std::vector<Outliers>& all,
                View view, const WhyOptions& options) {
  const analyze::Model& model = scope.model();
  print_caveats(out, Format::kText, model.contents());
  for (const Outliers& outliers : all) {
    if (&outliers != all.data()) out.write("\n");
    print_function(out, model, outliers, view.all);
  }
  if (all.empty()) {
    out.print("No function has {} calls that stand out{}.\n",
              scope.uses_statistics() ? "kept" : "timed",
              options.over ? " and take over " + format_duration(options.over->count()) : "");
    out.write("Those that usually wait, or have fewer than 4 calls, need --function.\n");
    if (scope.uses_statistics()) {
      out.write("Other calls may have been slow: `sonde report` has each function's maximum.\n");
    }
    return;
  }
  if (all.size() == analyze::kMostFunctions) {
    out.write("\nThese functions' outliers matter most. --function looks at any other.\n");
  }
  const std::string next = flow_command(list_of(model, all[0]), scope.filter(), options.file);
  if (!next.empty()) out.print("\nNext: {}\n", next);
}

void write_json(Output& out, const analyze::Scope& scope, const std::vector<Outliers>& all) {
  const analyze::Model& model = scope.model();
  std::vector<CallList> calls;
  for (const Outliers& outliers : all) {
    for (const analyze::SlowCall& call : outliers.slow) {
      calls.push_back({model, outliers.function, {&call, 1}, &outliers});
    }
  }
  std::vector<const CallList*> sorted;
  for (const CallList& each : calls) sorted.push_back(&each);
  std::ranges::stable_sort(sorted, std::greater(),
                           [](auto* each) { return each->calls[0].took(); });

  Listing listing(out, Format::kJson, scope, "calls", {});
  for (const CallList* each : sorted) write_calls(*listing.json(), *each);
  listing.finish([&](Json& json) {
    json.begin_array("functions");
    for (const Outliers& outliers : all) {
      json.begin_object();
      json.text("name", outliers.function);
      json.number("calls", outliers.calls);
      json.text("compared", fmt::format("{}s", noun_of(outliers.compared)));
      json.number("untimed_calls", outliers.untimed_calls);
      json.number("over_ns", outliers.over_ns);
      json.number("slow_calls", outliers.slow_calls);
      json.number("unkept_calls", outliers.unkept_calls);
      json.number("listed_calls", outliers.slow.size());
      json.number("p50_ns", model.to_ns(outliers.p50));
      json.number("p99_ns", model.to_ns(outliers.p99));
      json.number("max_ns", model.to_ns(outliers.max));
      json.end();
    }
    json.end();
  });
}

// A row for each cause.
void write_csv(Output& out, const analyze::Scope& scope, const std::vector<Outliers>& all) {
  const analyze::Model& model = scope.model();
  const auto write = [&](Fields& fields, const Outliers& outliers, const analyze::SlowCall& call,
                         const analyze::Cause& cause) {
    fields.begin_record();
    fields.text("function", outliers.function);
    fields.rare_number("call", unless_zero(call.number));
    fields.number("tid", call.thread == nullptr ? 0 : call.thread->tid);
    fields.number("duration_ns", model.to_ns(call.took()));
    fields.text("kind", kind_name(cause.kind));
    fields.number("excess_ns", model.to_ns(cause.excess));
    fields.text("path", cause.path.empty() ? outliers.function
                                           : path_text(model, cause.path, SIZE_MAX / 2));
    fields.rare_number("other_tid", cause.party ? cause.party->tid : std::nullopt);
    fields.rare_text("other_name", cause.party ? cause.party->name : "");
    fields.end_record();
  };
  Listing listing(out, Format::kCsv, scope, "", [&](Fields& fields) { write(fields, {}, {}, {}); });
  for (const Outliers& outliers : all) {
    for (const analyze::SlowCall& call : outliers.slow) {
      for (const analyze::Cause& cause : call.causes)
        write(listing.fields(), outliers, call, cause);
    }
    if (outliers.slow_calls > outliers.slow.size()) {
      warn(fmt::format("{} of {} slow calls of {} are listed; see --top", outliers.slow.size(),
                       outliers.slow_calls, outliers.function));
    }
  }
}

// To find no slow call among those that have no time would be no answer.
void require_times(const analyze::Scope& scope) {
  const std::vector<analyze::Callee>& callees = scope.model().callees();
  for (analyze::CalleeId id = 1; scope.has_function() && id < callees.size(); ++id) {
    if (!scope.is_target(id) || callees[id].timing != trace::Timing::kAdaptive) continue;
    fail(
        "--timing adaptive timed only some calls of `{}`, so its slow ones cannot be found. They "
        "show in its callers. To have it timed, record without that, or add --keep-slow "
        "FUNCTION=TIME",
        callees[id].name);
  }
  if (scope.model().contents().clock.timing != trace::Timing::kNone) return;
  bool any_timed = false;
  bool any_untimed = false;
  for (analyze::CalleeId id = 1; id < callees.size(); ++id) {
    if (!(scope.has_function() ? scope.is_target(id) : scope.shows(id))) continue;
    (callees[id].layer < Layer::kSyscall ? any_untimed : any_timed) = true;
  }
  if (!any_untimed || (scope.has_function() && any_timed)) return;
  fail(
      "the trace was recorded with --timing none, so its functions have no times. Record it with "
      "--timing every, or ask about what was timed with --layer syscall,kernel");
}

}  // namespace

void print_why(Output& out, const analyze::Scope& scope, View view, const WhyOptions& options) {
  require_times(scope);
  const size_t top = view.limit(options.top, scope.has_function() ? kCallsOfOne : kCallsOfEach);
  const std::vector<Outliers> all =
      analyze::find_outliers(scope, {options.over, top == kNoLimit ? kMostCalls : top});
  if (view.format == Format::kText) return print_text(out, scope, all, view, options);
  view.format == Format::kJson ? write_json(out, scope, all) : write_csv(out, scope, all);
}

}  // namespace sonde::report
