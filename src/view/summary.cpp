#include "view/summary.h"

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "base/wording.h"
#include "report/caveats.h"
#include "report/common.h"
#include "report/path_limit.h"
#include "report/slow_calls.h"
#include "view/functions.h"

namespace sonde::view {
namespace {

using report::Json;

constexpr size_t kMostSkipped = 200;
constexpr size_t kMostCauses = 3;
constexpr size_t kCauseWidth = 160;

void write_texts(Json& json, std::string_view key, const std::vector<std::string>& texts) {
  json.begin_array(key);
  for (const std::string& text : texts) json.text({}, printable(text));
  json.end();
}

// The words of a command that reads the same trace, with the same threads.
std::string arguments_of(const Request& request) {
  std::string words = request.file.empty() ? "" : " " + shell_word(request.file);
  for (const std::string& thread : request.filter.threads)
    words += " --thread " + shell_word(thread);
  return printable(words);
}

void write_run(Json& json, const Request& request, const Findings& findings) {
  const analyze::Model& model = request.model;
  const trace::Contents& contents = model.contents();
  const analyze::Profile& profile = findings.profile;
  json.text("command", printable(report::command_of(contents)));
  json.text("arguments", arguments_of(request));
  json.text("host", printable(contents.start.host));
  json.text("cpu", printable(contents.start.cpu));
  json.real("unix_time", static_cast<double>(contents.start.unix_time));
  json.number("length_ns", report::length_ns(model));
  json.boolean("windowed", request.filter.from || request.filter.to);
  json.number("from_ns", model.to_ns(extent_of(findings.scope).begin));
  json.number("to_ns", model.to_ns(extent_of(findings.scope).end));
  json.number("bin_ns", model.to_ns(findings.trends.bin_ticks()));
  json.number("calls", profile.calls);
  json.number("all_threads", contents.thread_count());
  report::write_times(json, model, profile.times);
  report::write_correction(json, findings.scope);
  json.begin_array("layers");
  for (const Layer layer : kLayers) {
    json.begin_object();
    json.boolean("recorded", contents.layers[static_cast<size_t>(layer)].recorded);
    json.boolean("shown", findings.scope.filter().layers.has(layer));
    json.number("ns", model.to_ns(profile.layers[static_cast<size_t>(layer)]));
    json.end();
  }
  json.end();
  json.begin_array("targets");
  for (const analyze::Row& row : profile.rows) {
    if (findings.rooted.is_target(row.callee)) json.number({}, row.callee);
  }
  json.end();
  json.boolean("rooted", findings.rooted.has_function());
}

void write_gaps(Json& json, const Request& request, const Findings& findings) {
  const analyze::Model& model = request.model;
  const trace::Contents& contents = model.contents();
  const analyze::Coverage coverage = analyze::coverage_of(contents);
  json.boolean("complete", contents.complete());
  json.number("lost_events", analyze::lost_events(contents));
  json.number("found", coverage.functions.found);
  json.number("traced", coverage.functions.traced);
  json.number("excluded", coverage.functions.excluded);
  std::vector<std::string> skipped;
  for (const analyze::FunctionCounts* counts : {&coverage.functions, &coverage.imports}) {
    for (const trace::FunctionRef ref : counts->skipped) {
      if (skipped.size() == kMostSkipped) break;
      skipped.push_back(with_reason(model.name_of(ref), contents.function(ref).reason, ""));
    }
  }
  write_texts(json, "skipped", skipped);

  std::vector<std::string> notes = report::all_caveats(contents);
  if (request.older != nullptr) {
    json.text("older", printable(report::command_of(request.older->contents())));
    for (const std::string& note : report::all_caveats(request.older->contents())) {
      notes.push_back("in the older trace, " + note);
    }
  }
  if (!findings.has_all_paths) notes.push_back(report::path_limit_text());
  write_texts(json, "notes", notes);
  json.text("why_no_graph", printable(findings.why_no_overlay));
  if (!contents.reduced) return;
  json.begin_array("kept");
  for (const trace::Stretch& stretch : contents.reduced->stretches) {
    json.verbatim(fmt::format("[{},{}]", model.to_ns(stretch.begin), model.to_ns(stretch.end)));
  }
  json.end();
}

void write_slow_call(Json& json, const analyze::Scope& scope, const report::CallList& list,
                     const analyze::SlowCall& call) {
  const analyze::Model& model = scope.model();
  json.begin_object();
  json.number("number", call.number);
  json.number("lane", lane_of(scope, call.thread));
  json.number("start", model.to_ns(call.span.begin));
  json.number("end", model.to_ns(call.span.end));
  json.number("took", model.to_ns(call.took()));
  json.number("pause", model.to_ns(call.pause));
  json.boolean("like_typical", call.like_typical);
  json.boolean("unfinished", call.unfinished);
  json.begin_array("causes");
  const auto causes = std::span(call.causes).first(std::min(call.causes.size(), kMostCauses));
  for (const analyze::Cause& cause : causes) {
    json.begin_object();
    json.text("kind", report::kind_name(cause.kind));
    json.number("excess", model.to_ns(cause.excess));
    json.text("where", printable(report::where_text(list, cause, kCauseWidth)));
    // A wait and its late wake-up have the same party.
    const auto span_of = [](const analyze::Cause& each) { return each.off_cpu.span; };
    const bool is_first = &*std::ranges::find(causes, cause.off_cpu.span, span_of) == &cause;
    write_texts(
        json, "party",
        is_first ? report::party_lines(model, cause, kCauseWidth) : std::vector<std::string>());
    json.end();
  }
  json.end();
  json.end();
}

void write_slow_calls(Json& json, const Findings& findings) {
  const analyze::Model& model = findings.scope.model();
  json.number("standing_out", findings.slow.standing_out);
  json.begin_array("explained");
  for (const analyze::Outliers& outliers : findings.slow.explained) {
    json.begin_object();
    json.number("callee", outliers.callee);
    json.number("compared", outliers.calls);
    json.number("slow", outliers.slow_calls);
    json.number("over", outliers.over_ns);
    json.number("p50", model.to_ns(outliers.p50));
    json.begin_array("calls");
    for (const analyze::SlowCall& call : outliers.slow) {
      write_slow_call(json, findings.scope, {model, outliers.function, {}, &outliers}, call);
    }
    json.end();
    json.end();
  }
  json.end();
}

}  // namespace

std::string summary_of(const Request& request, const Findings& findings) {
  char* text = nullptr;
  size_t size = 0;
  const auto release = [&](std::FILE* stream) {
    std::fclose(stream);
    std::free(text);
  };
  const std::unique_ptr<std::FILE, decltype(release)> memory(open_memstream(&text, &size), release);
  if (!memory) throw std::bad_alloc();
  report::Output out(memory.get());
  Json json(out);
  write_run(json, request, findings);
  write_gaps(json, request, findings);
  write_slow_calls(json, findings);
  json.end();
  out.flush();
  return {text, size};
}

}  // namespace sonde::view
