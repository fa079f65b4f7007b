#include <sys/wait.h>

#include <algorithm>
#include <ctime>
#include <set>

#include "base/duration.h"
#include "base/paths.h"
#include "base/text.h"
#include "base/wording.h"
#include "report/caveats.h"
#include "report/common.h"
#include "report/layout.h"
#include "report/reduced.h"
#include "report/report.h"
#include "trace/chunk.h"

namespace sonde::report {
namespace {

using analyze::FunctionCounts;
using trace::Contents;

constexpr size_t kMostThreads = 40;

std::string format_version(const Contents& contents) {
  return fmt::format("{}.{}", trace::FileHeader::kMajor, contents.minor_version);
}

std::string describe_status(std::optional<int32_t> status) {
  if (!status) return "unknown";
  return WIFSIGNALED(*status) ? "killed by " + signal_name(WTERMSIG(*status))
                              : fmt::format("exit status {}", WEXITSTATUS(*status));
}

std::string describe_end(const Contents& contents) {
  if (!contents.end) return "unknown";
  return contents.end->wait_status ? describe_status(contents.end->wait_status) : "left running";
}

std::string date_of(int64_t unix_time) {
  const auto time = static_cast<std::time_t>(unix_time);
  std::tm parts = {};
  char text[64] = "";
  if (gmtime_r(&time, &parts) != nullptr) std::strftime(text, sizeof text, "%F %T UTC", &parts);
  return text;
}

using Count = uint32_t trace::EventChunk::*;

uint64_t events_of(const trace::ThreadEvents& thread, Count which = &trace::EventChunk::count) {
  uint64_t events = 0;
  for (const trace::EventChunk& chunk : thread.chunks) events += chunk.*which;
  return events;
}

uint64_t events_of(const Contents& contents, Count which = &trace::EventChunk::count) {
  uint64_t events = 0;
  for (const trace::ThreadEvents& thread : contents.threads) events += events_of(thread, which);
  return events;
}

FunctionCounts counts_of(const trace::Module& module, bool imported) {
  FunctionCounts counts;
  for (uint32_t index = 0; index < module.functions.size(); ++index) {
    const trace::Function& function = module.functions[index];
    if (function.imported == imported) counts.add(function, {module.id, index});
  }
  return counts;
}

class InfoText {
 public:
  InfoText(Output& out, const analyze::Scope& scope, bool all)
      : out_(out), scope_(scope), model_(scope.model()), contents_(model_.contents()), all_(all) {}

  void print() {
    print_run();
    print_layers();
    const analyze::Coverage coverage = analyze::coverage_of(contents_);
    heading("Functions");
    print_counts("functions", coverage.functions);
    print_counts("imports", coverage.imports);
    print_reasons("Skipped functions", coverage.functions.skipped);
    print_reasons("Skipped imports", coverage.imports.skipped);
    print_reasons("Functions that are counted but not timed", coverage.functions.untimed);
    print_reasons("Imports that are counted but not timed", coverage.imports.untimed);
    print_sampled();
    print_notes("Gaps", trace::Note::Weight::kGap);
    print_notes("Limits", trace::Note::Weight::kAside);
    print_modules();
    print_threads();
    print_stretches(out_, scope_.model(), all_);
    print_open_stacks(out_, scope_, all_);
  }

 private:
  void heading(std::string_view text) { out_.print("\n{}\n", out_.styled(Style::kBold, text)); }

  void item(std::string_view name, std::string_view text, Style style = Style::kPlain) {
    print_paragraph(out_, fmt::format("  {:11}", name), style, text);
  }

  void print_sampled() {
    std::vector<std::string> names;
    for (const analyze::Callee& callee : model_.callees()) {
      if (callee.timing == trace::Timing::kAdaptive) names.push_back(callee.label());
    }
    constexpr size_t kMostNames = 12;
    if (!names.empty()) item("sampled", some_of(names, all_ ? names.size() : kMostNames));
  }

  void print_run() {
    const trace::Start& start = contents_.start;
    const trace::Clock& clock = contents_.clock;
    out_.print("{}\n", out_.styled(Style::kBold, printable(model_.reader().name())));
    item("command", command_of(contents_));
    item("ran", fmt::format("{}, {}", format_duration(length_ns(model_)), describe_end(contents_)));
    item("recorded", fmt::format("{} by sonde {}", date_of(start.unix_time), start.version));
    item("machine", fmt::format("{}, {}, kernel {}", start.host, start.cpu, start.kernel));
    item("clock",
         fmt::format(
             "{:.3g} ns per tick, in steps of {:.3g} ns{}", clock.ns_per_tick, clock.resolution_ns,
             clock.probe_ns > 0 ? fmt::format("; a probe adds {:.3g} ns", clock.probe_ns) : ""));
    if (clock.timing != trace::Timing::kEvery) {
      item("timing",
           fmt::format("{}; {} without a reading of the clock", timing_name(clock.timing),
                       count_of(events_of(contents_, &trace::EventChunk::bare), "event")));
    }
    item("file", fmt::format("{}, {}, format {}", count_of(contents_.file_size, "byte"),
                             count_of(events_of(contents_), "event"), format_version(contents_)));
    const std::string flaw = incompleteness(contents_);
    item("complete", flaw.empty() ? "yes" : "no: " + flaw,
         flaw.empty() ? Style::kPlain : Style::kWarning);
    for (const std::string& line : reduction_caveats(contents_))
      item("note", line, Style::kWarning);
    if (!flaw.empty() && !out_.shares_standard_error()) warn("warning: " + flaw);
  }

  void print_layers() {
    heading("Layers");
    for (const trace::LayerState& state : contents_.layers) {
      std::string what = !state.recorded        ? "not recorded"
                         : state.reason.empty() ? "recorded"
                                                : "partly recorded";
      if (state.recorded) {
        const uint64_t lost = contents_.lost_events[static_cast<size_t>(state.layer)];
        what += fmt::format(", {} lost", lost == 0 ? "nothing" : count_of(lost, "event"));
      }
      item(layer_name(state.layer), with_reason(what, state.reason, state.remedy),
           style_of(state.layer));
    }
  }

  void print_counts(std::string_view name, const FunctionCounts& counts) {
    item(name, fmt::format("{} found, {} traced, {} excluded, {} skipped",
                           with_commas(counts.found), with_commas(counts.traced),
                           with_commas(counts.excluded), with_commas(counts.skipped.size())));
  }

  // A reason often holds for thousands of functions, so it is given once.
  void print_reasons(std::string_view title, const std::vector<trace::FunctionRef>& functions) {
    if (functions.empty()) return;
    heading(title);
    std::map<std::pair<trace::ModuleId, std::string_view>, std::vector<trace::FunctionRef>> groups;
    for (const trace::FunctionRef ref : functions) {
      groups[{ref.module, contents_.function(ref).reason}].push_back(ref);
    }
    constexpr size_t kMostNames = 200;
    for (const auto& [key, refs] : groups) {
      print_paragraph(out_, "  ", Style::kPlain,
                      fmt::format("{} in {}: {}", with_commas(refs.size()),
                                  file_name(contents_.modules[key.first].path), key.second));
      const size_t listed = all_ ? refs.size() : std::min(refs.size(), kMostNames);
      std::string names;
      for (size_t index = 0; index < listed; ++index) {
        names += (index == 0 ? "" : ", ") + model_.name_of(refs[index]);
      }
      if (listed < refs.size())
        names += fmt::format(" … {} more (--all)", with_commas(refs.size() - listed));
      print_paragraph(out_, "      ", Style::kPlain, names);
    }
  }

  void print_notes(std::string_view title, trace::Note::Weight weight) {
    for (bool first = true; const trace::Note& note : contents_.notes) {
      if (note.weight != weight) continue;
      if (std::exchange(first, false)) heading(title);
      print_paragraph(out_, "  - ", Style::kPlain,
                      with_reason(note.what, note.reason, note.remedy));
    }
  }

  void print_modules() {
    if (contents_.modules.empty()) return;
    heading("Modules");
    Table table({"PATH", "BUILD ID", "FUNCTIONS", "TRACED", "IMPORTS"}, 2, all_);
    table.add_headings();
    for (const trace::Module& module : contents_.modules) {
      const FunctionCounts own = counts_of(module, false);
      table.add({printable(module.path), printable(module.build_id.substr(0, 12)),
                 with_commas(own.found), with_commas(own.traced),
                 with_commas(counts_of(module, true).traced)});
    }
    table.print(out_);
  }

  void print_threads() {
    std::set<uint32_t> pids;
    for (const trace::Thread* thread : scope_.threads()) pids.insert(thread->pid);
    heading(fmt::format("{} in {}", count_of(scope_.threads().size(), "thread"),
                        count_of(pids.size(), "process")));
    if (pids.empty()) return;
    Table table({"THREAD", "PROCESS", "PROCESS ENDED", "TID", "PID", "START", "LIVED", "EVENTS"}, 3,
                all_);
    table.add_headings();
    for (size_t listed = 0; const trace::ThreadEvents* thread : scope_.threads()) {
      if (!all_ && listed++ == kMostThreads) {
        table.add_line(fmt::format("  … {} more (--all)",
                                   with_commas(scope_.threads().size() - kMostThreads)));
        break;
      }
      const auto end = contents_.process_ends.find(thread->pid);
      const bool has_status = thread->pid == thread->tid && end != contents_.process_ends.end() &&
                              end->second.wait_status;
      table.add(
          {printable(thread->name), printable(thread->process_name),
           has_status ? describe_status(end->second.wait_status) : "", std::to_string(thread->tid),
           std::to_string(thread->pid), format_duration(model_.to_ns(thread->start())),
           time_text(model_, thread->last() - thread->start()), with_commas(events_of(*thread))});
    }
    table.print(out_);
  }

  Output& out_;
  const analyze::Scope& scope_;
  const analyze::Model& model_;
  const Contents& contents_;
  bool all_;
};

void write_reasons(Json& json, std::string_view key, const analyze::Model& model,
                   const std::vector<trace::FunctionRef>& functions) {
  json.begin_array(key);
  for (const trace::FunctionRef ref : functions) {
    json.begin_object();
    json.text("name", model.name_of(ref));
    json.text("reason", model.contents().function(ref).reason);
    json.text("module", model.contents().modules[ref.module].path);
    json.end();
  }
  json.end();
}

void write_counts(Json& json, std::string_view key, const analyze::Model& model,
                  const FunctionCounts& counts) {
  json.begin_object(key);
  json.number("found", counts.found);
  json.number("traced", counts.traced);
  json.number("excluded", counts.excluded);
  write_reasons(json, "skipped", model, counts.skipped);
  write_reasons(json, "untimed", model, counts.untimed);
  json.end();
}

void write_run(Json& json, const analyze::Model& model) {
  const Contents& contents = model.contents();
  json.begin_array("command");
  for (const std::string& word : contents.start.command) json.text({}, word);
  json.end();
  json.text("end", describe_end(contents));
  json.number("duration_ns", length_ns(model));
  json.rare_number("unix_time", contents.start.unix_time);
  json.text("sonde_version", contents.start.version);
  json.text("host", contents.start.host);
  json.text("cpu", contents.start.cpu);
  json.text("kernel", contents.start.kernel);
  json.begin_object("clock");
  json.real("ns_per_tick", contents.clock.ns_per_tick);
  json.real("resolution_ns", contents.clock.resolution_ns);
  json.real("probe_ns", contents.clock.probe_ns);
  json.end();
  json.text("format_version", format_version(contents));
  json.number("file_bytes", contents.file_size);
  json.number("damaged_bytes", contents.damaged_bytes);
  json.number("events", events_of(contents));
  json.number("events_without_clock", events_of(contents, &trace::EventChunk::bare));
}

void write_info(Json& json, const analyze::Scope& scope) {
  const analyze::Model& model = scope.model();
  const Contents& contents = model.contents();
  write_caveats(json, contents, true);
  write_run(json, model);
  const analyze::Coverage coverage = analyze::coverage_of(contents);
  write_counts(json, "functions", model, coverage.functions);
  write_counts(json, "imports", model, coverage.imports);
  json.begin_array("modules");
  for (const trace::Module& module : contents.modules) {
    const FunctionCounts own = counts_of(module, false);
    json.begin_object();
    json.text("path", module.path);
    json.text("build_id", module.build_id);
    json.boolean("program", module.is_program);
    json.number("found", own.found);
    json.number("traced", own.traced);
    json.number("excluded", own.excluded);
    json.end();
  }
  json.end();
  json.begin_array("threads");
  for (const trace::ThreadEvents* thread : scope.threads()) {
    json.begin_object();
    json.number("pid", thread->pid);
    json.number("tid", thread->tid);
    json.text("name", thread->name);
    json.text("process", thread->process_name);
    json.number("start_ns", model.to_ns(thread->start()));
    json.number("end_ns", model.to_ns(thread->last()));
    json.number("events", events_of(*thread));
    json.end();
  }
  json.end();
  write_stretches(json, scope.model());
  write_open_stacks(json, scope);
  json.end();
}

}  // namespace

void print_info(Output& out, const analyze::Scope& scope, View view) {
  if (view.format == Format::kText) return InfoText(out, scope, view.all).print();
  print_caveats(out, Format::kJson, scope.model().contents());
  Json json(out);
  write_info(json, scope);
}

}  // namespace sonde::report
