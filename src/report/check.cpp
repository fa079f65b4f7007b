#include "report/check.h"

#include <algorithm>

#include "base/duration.h"
#include "base/text.h"
#include "report/caveats.h"
#include "report/common.h"
#include "report/layout.h"
#include "report/slow_calls.h"

namespace sonde::report {
namespace {

using analyze::Judgement;
using analyze::Measure;
using analyze::Model;
using analyze::Verdict;

constexpr std::string_view kMargin = "          ";

std::string_view verdict_name(Verdict verdict) {
  constexpr std::string_view kNames[] = {"holds", "unjudged", "broken"};
  return kNames[static_cast<size_t>(verdict)];
}

size_t count(const std::vector<Judgement>& judgements, Verdict verdict) {
  return static_cast<size_t>(std::ranges::count(judgements, verdict, &Judgement::verdict));
}

CallList list_of(const Model& model, const Judgement& judgement) {
  return {model, judgement.budget.function, judgement.offenders};
}

// "is 1.44 ms; 3 of 6,000 calls offend"
std::string finding_of(const Judgement& judgement) {
  if (!judgement.value) return "";
  const analyze::Budget& budget = judgement.budget;
  const uint64_t value = *judgement.value;
  std::string text = with_commas(value);
  if (budget.is_time()) {
    const bool looks_equal =
        value != budget.bound && format_duration(value) == format_duration(budget.bound);
    text = looks_equal ? text + " ns" : format_duration(value);
  }
  if (budget.measure == Measure::kCalls) return "is " + text;
  if (budget.measure == Measure::kJitter) {
    return fmt::format("is {}, at a period of {}", text, format_duration(judgement.period_ns));
  }
  const std::string calls = count_of(judgement.calls, "call");
  if (!judgement.offending_calls) return fmt::format("is {}, in {}", text, calls);
  return fmt::format("is {}; {} of {} {}", text, with_commas(*judgement.offending_calls), calls,
                     budget.measure == Measure::kCount ? "with any" : "beyond the bound");
}

std::string beat_text(const Model& model, const analyze::Beat& beat, size_t width) {
  return fmt::format(
      "call {} started {} after the one before{}", number_text(beat.call),
      time_text(model, beat.call.ticks),
      beat.was_in.empty() ? "" : ", spent in " + path_text(model, beat.was_in, width));
}

// Returns whether it printed more than a line.
bool print_judgement(Output& out, const Model& model, const Judgement& judgement, size_t width,
                     bool all) {
  constexpr std::string_view kWords[] = {"ok", "UNJUDGED", "BROKEN"};
  const std::string word =
      align_left(kWords[static_cast<size_t>(judgement.verdict)], kMargin.size());
  const std::string rule = printable(judgement.budget.text);
  const std::string finding = finding_of(judgement);
  out.print(
      "{}{}\n",
      out.styled(judgement.verdict == Verdict::kHolds ? Style::kPlain : Style::kWarning, word),
      finding.empty() ? rule : align_left(rule, width) + "   " + finding);
  for (const auto* lines : {&judgement.doubts, &judgement.remarks}) {
    for (const std::string& text : *lines) {
      for (const std::string_view line : split(text, '\n')) {
        print_paragraph(out, kMargin, Style::kPlain, line);
      }
    }
  }
  for (const analyze::Beat& beat : judgement.beats) {
    out.print("{}{}\n", kMargin, printable(beat_text(model, beat, all ? SIZE_MAX / 2 : 34)));
  }
  if (judgement.offenders.empty()) return false;
  out.write("\n");
  print_calls(out, list_of(model, judgement), all);
  if (const uint64_t listed = judgement.offenders.size(); judgement.offending_calls > listed) {
    out.print(" {}\n",
              out.styled(Style::kDim,
                         fmt::format("… {} (--top N, --all)",
                                     count_of(*judgement.offending_calls - listed, "more call"))));
  }
  return true;
}

void print_text(Output& out, const analyze::Scope& scope, const std::vector<Judgement>& judgements,
                bool all, std::string_view file) {
  print_caveats(out, Format::kText, scope.model().contents());
  size_t width = 0;
  for (const Judgement& each : judgements) {
    width = std::max(width, std::min(width_of(each.budget.text), out.width() / 2));
  }
  std::string next;
  for (const Judgement& each : judgements) {
    if (print_judgement(out, scope.model(), each, width, all) || &each == &judgements.back())
      out.write("\n");
    if (next.empty()) next = flow_command(list_of(scope.model(), each), scope.filter(), file);
  }
  out.print("{}: {} held, {} broken, {} could not be judged. Times are raw.\n",
            count_of(judgements.size(), "budget"), count(judgements, Verdict::kHolds),
            count(judgements, Verdict::kBroken), count(judgements, Verdict::kUnjudged));
  if (!next.empty()) out.print("Next: {}\n", next);
}

void write_summary(Fields& fields, const Judgement& judgement, bool both_units) {
  const analyze::Budget& budget = judgement.budget;
  fields.text("budget", budget.text);
  fields.text("function", budget.function);
  fields.text("verdict", verdict_name(judgement.verdict));
  for (const bool time : {true, false}) {
    const bool own = time == budget.is_time();
    if (!own && !both_units) continue;
    fields.number(time ? "value_ns" : "value", own ? judgement.value : std::nullopt);
    fields.number(time ? "bound_ns" : "bound", own ? std::optional(budget.bound) : std::nullopt);
  }
  fields.number("function_calls", judgement.calls);
  fields.number("offending_calls", judgement.offending_calls);
}

void write_details(Json& json, const Model& model, const Judgement& judgement) {
  for (const bool doubts : {true, false}) {
    json.begin_array(doubts ? "doubts" : "remarks");
    for (const std::string& text : doubts ? judgement.doubts : judgement.remarks)
      json.text({}, text);
    json.end();
  }
  json.begin_array("calls");
  write_calls(json, list_of(model, judgement));
  json.end();
  if (judgement.budget.measure != Measure::kJitter) return;
  json.number("period_ns", judgement.period_ns);
  json.begin_array("starts");
  for (const analyze::Beat& beat : judgement.beats) {
    json.begin_object();
    json.number("call", beat.call.number);
    json.number("tid", beat.call.thread->tid);
    json.number("interval_ns", model.to_ns(beat.call.ticks));
    write_path(json, "was_in", model, beat.was_in);
    json.end();
  }
  json.end();
}

// XML cannot hold control characters or invalid UTF-8 in any form.
std::string xml(std::string_view text) {
  std::string result;
  for (bool first = true; const std::string_view line : split(text, '\n')) {
    if (!std::exchange(first, false)) result += '\n';
    for (const char c : printable(line)) {
      result += c == '<'   ? "&lt;"
                : c == '>' ? "&gt;"
                : c == '&' ? "&amp;"
                : c == '"' ? "&quot;"
                           : std::string(1, c);
      if (result.ends_with("\xef\xbf\xbe") || result.ends_with("\xef\xbf\xbf"))
        result.back() = '\xbd';
    }
  }
  return result;
}

std::string junit_body(const Model& model, const Judgement& judgement) {
  std::string body;
  for (const analyze::Beat& beat : judgement.beats)
    body += beat_text(model, beat, SIZE_MAX / 2) + "\n";
  for (const analyze::SlowCall& call : judgement.offenders) {
    body += fmt::format("call {} took {}", number_text(call), time_text(model, call.took()));
    for (const analyze::Cause& cause : call.causes) {
      body += fmt::format("; {}, {}: {}", kind_name(cause.kind), time_text(model, cause.excess),
                          where_text(list_of(model, judgement), cause, SIZE_MAX / 2));
    }
    body += '\n';
  }
  return body;
}

void write_suite(Output& out, const std::vector<Judgement>& judgements, const Model* model) {
  const std::string counts =
      fmt::format(R"(tests="{}" failures="{}" errors="{}")", judgements.size(),
                  count(judgements, Verdict::kBroken), count(judgements, Verdict::kUnjudged));
  out.print(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {0}>\n"
      "  <testsuite name=\"sonde check\" {0} skipped=\"0\">\n",
      counts);
  for (const Judgement& each : judgements) {
    out.print("    <testcase classname=\"{}\" name=\"{}\">\n", xml(each.budget.function),
              xml(each.budget.text));
    if (each.verdict != Verdict::kHolds) {
      const bool broken = each.verdict == Verdict::kBroken;
      std::string body;
      for (const std::string& doubt : each.doubts) body += doubt + "\n";
      if (model != nullptr) body += junit_body(*model, each);
      out.print("      <{0} type=\"{1}\" message=\"{2}\">{3}</{0}>\n", broken ? "failure" : "error",
                verdict_name(each.verdict),
                xml(broken || each.doubts.empty() ? "it " + finding_of(each) : each.doubts[0]),
                xml(body));
    }
    out.write("    </testcase>\n");
  }
  out.write("  </testsuite>\n</testsuites>\n");
}

}  // namespace

void print_check(Output& out, const analyze::Scope& scope, View view,
                 const std::vector<Judgement>& judgements, std::string_view file) {
  if (view.format == Format::kText) return print_text(out, scope, judgements, view.all, file);
  const auto write = [&](Fields& fields, Json* json, const Judgement& judgement) {
    fields.begin_record();
    write_summary(fields, judgement, json == nullptr);
    if (json != nullptr) {
      write_details(*json, scope.model(), judgement);
    } else {
      fields.text("doubt", judgement.doubts.empty() ? "" : judgement.doubts[0]);
    }
    fields.end_record();
  };
  Listing listing(out, view.format, scope, "budgets",
                  [&](Fields& fields) { write(fields, nullptr, {}); });
  for (const Judgement& each : judgements) write(listing.fields(), listing.json(), each);
  listing.finish(
      [&](Json& json) { json.text("verdict", verdict_name(verdict_on_all(judgements))); });
}

void write_junit(Output& out, const Model& model, const std::vector<Judgement>& judgements) {
  write_suite(out, judgements, &model);
}

void write_junit(Output& out, const std::vector<analyze::Budget>& budgets, std::string_view error) {
  std::vector<Judgement> judgements;
  for (const analyze::Budget& budget : budgets) {
    judgements.push_back({.budget = budget, .doubts = {std::string(error)}});
  }
  write_suite(out, judgements, nullptr);
}

}  // namespace sonde::report
