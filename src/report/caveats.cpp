#include "report/caveats.h"

#include <algorithm>
#include <cstring>

#include "base/text.h"
#include "base/wording.h"
#include "report/layout.h"
#include "report/reduced.h"

namespace sonde::report {
namespace {

constexpr size_t kMostGaps = 8;
constexpr size_t kMostStacks = 4;
constexpr size_t kMostFrames = 16;

// Layers that are missing for the same reason share a line.
void add_layer_caveats(const trace::Contents& contents, std::vector<std::string>& lines) {
  LayerSet told;
  for (const trace::LayerState& state : contents.layers) {
    if (told.has(state.layer) || (state.recorded && state.reason.empty())) continue;
    std::vector<std::string_view> alike;
    for (const trace::LayerState& other : contents.layers) {
      if (std::tie(other.recorded, other.reason, other.remedy) ==
          std::tie(state.recorded, state.reason, state.remedy)) {
        told.add(other.layer);
        alike.push_back(layer_name(other.layer));
      }
    }
    lines.push_back(with_reason(fmt::format("the {} {} {} recorded", some_of(alike, kLayers.size()),
                                            alike.size() == 1 ? "layer was" : "layers were",
                                            state.recorded ? "only partly" : "not"),
                                state.reason, state.remedy));
  }
}

std::vector<std::string> caveats_of(const trace::Contents& contents) {
  std::vector<std::string> lines = reduction_caveats(contents);
  if (contents.clock.timing == trace::Timing::kNone) {
    lines.emplace_back(
        "--timing none: functions were only counted. System calls and kernel events have times");
  } else if (!contents.sampled.empty()) {
    lines.push_back(
        fmt::format("--timing adaptive: the times of {} are estimates from a sample of their calls",
                    count_of(contents.sampled.size(), "hot and tiny function")));
  }
  add_layer_caveats(contents, lines);
  for (const Layer layer : kLayers) {
    if (const uint64_t lost = contents.lost_events[static_cast<size_t>(layer)]; lost > 0) {
      lines.push_back(fmt::format("{} lost in the {} layer, so its counts are too low",
                                  count_of(lost, "event"), layer_name(layer)));
    }
  }
  size_t gaps = 0;
  for (const trace::Note& note : contents.notes) {
    if (note.weight != trace::Note::Weight::kGap || ++gaps > kMostGaps) continue;
    lines.push_back(with_reason(note.what, note.reason, note.remedy));
  }
  if (gaps > kMostGaps) {
    lines.push_back(fmt::format("`sonde info` lists {}", count_of(gaps - kMostGaps, "more gap")));
  }
  if (const uint64_t skipped = analyze::coverage_of(contents).skipped(); skipped > 0) {
    lines.push_back(fmt::format("{} skipped, whose time is in the callers'. `sonde info` says why",
                                count_of(skipped, "function")));
  }
  return lines;
}

}  // namespace

std::string incompleteness(const trace::Contents& contents) {
  if (contents.damaged()) {
    return fmt::format(
        "the trace is damaged{}: {} unreadable, {} of events missing. Counts are too low, and "
        "calls after the damage may have lost their callers",
        contents.end ? "" : " and cut off", count_of(contents.damaged_bytes, "byte"),
        count_of(contents.missing_chunks, "chunk"));
  }
  return contents.end ? "" : "the trace is cut off, so the end of the run is missing";
}

std::vector<std::string> all_caveats(const trace::Contents& contents) {
  std::vector<std::string> lines = caveats_of(contents);
  if (!contents.complete()) lines.insert(lines.begin(), incompleteness(contents));
  return lines;
}

std::string signal_name(int signal) {
  const char* name = sigabbrev_np(signal);
  return name != nullptr ? fmt::format("SIG{}", name) : fmt::format("signal {}", signal);
}

std::string describe_thread(const trace::Thread& thread) {
  if (thread.name.empty()) return fmt::format("thread {}", thread.tid);
  return fmt::format("thread {} ({})", thread.tid, printable(thread.name));
}

void print_caveats(Output& out, Format format, const trace::Contents& contents) {
  if (const std::string warning = incompleteness(contents); !warning.empty()) {
    if (format == Format::kText) print_paragraph(out, "Warning: ", Style::kWarning, warning);
    if (format != Format::kText || !out.shares_standard_error()) warn("warning: " + warning);
  }
  if (format == Format::kJson) return;
  for (const std::string& line : caveats_of(contents)) {
    format == Format::kText ? print_paragraph(out, "Note: ", Style::kWarning, line) : warn(line);
  }
}

void write_caveats(Json& json, const trace::Contents& contents, bool with_asides) {
  json.boolean("complete", contents.complete());
  write_reduction(json, contents);
  json.text("timing", timing_name(contents.clock.timing));
  json.number("lost_events", analyze::lost_events(contents));
  json.number("skipped_functions", analyze::coverage_of(contents).skipped());
  json.begin_object("layers");
  for (const trace::LayerState& state : contents.layers) {
    json.begin_object(layer_name(state.layer));
    json.boolean("recorded", state.recorded);
    json.text("reason", state.reason);
    json.text("remedy", state.remedy);
    json.number("lost_events", contents.lost_events[static_cast<size_t>(state.layer)]);
    json.end();
  }
  json.end();
  json.begin_array("notes");
  for (const trace::Note& note : contents.notes) {
    const bool is_gap = note.weight == trace::Note::Weight::kGap;
    if (!is_gap && !with_asides) continue;
    json.begin_object();
    json.boolean("gap", is_gap);
    json.text("what", note.what);
    json.text("reason", note.reason);
    json.text("remedy", note.remedy);
    json.end();
  }
  json.end();
}

void print_open_stacks(Output& out, const analyze::Scope& scope, bool all) {
  const std::vector<analyze::OpenStack> stacks = analyze::stacks_at_death(scope);
  for (size_t shown = 0; const analyze::OpenStack& stack : stacks) {
    if (!all && shown++ == kMostStacks) {
      out.print("\n… and {}, which `sonde info --all` shows\n",
                count_of(stacks.size() - kMostStacks, "more thread"));
      return;
    }
    out.print("\n{} {} was in, innermost first:\n",
              out.styled(Style::kWarning, fmt::format("Killed by {}:", signal_name(stack.signal))),
              describe_thread(*stack.thread));
    Table table({"", ""}, 2, all);
    size_t lines = 0;
    for (auto frame = stack.frames.begin(); frame != stack.frames.end();) {
      if (!all && lines++ == kMostFrames) {
        const auto rest = static_cast<size_t>(stack.frames.end() - frame);
        table.add({"", "… " + count_of(rest, "more call")}, Style::kDim);
        break;
      }
      const auto other = [id = *frame](analyze::CalleeId next) { return next != id; };
      const auto end = std::find_if(frame, stack.frames.end(), other);
      const analyze::Callee& callee = scope.model().callee(*frame);
      const auto repeats = static_cast<size_t>(end - frame);
      table.add({std::string(layer_name(callee.layer)),
                 printable(callee.label()) + (repeats > 1 ? " ×" + with_commas(repeats) : "")});
      frame = end;
    }
    table.print(out);
  }
}

void write_open_stacks(Json& json, const analyze::Scope& scope) {
  json.begin_array("open_stacks");
  for (const analyze::OpenStack& stack : analyze::stacks_at_death(scope)) {
    json.begin_object();
    json.number("pid", stack.thread->pid);
    json.number("tid", stack.thread->tid);
    json.text("signal", signal_name(stack.signal));
    json.begin_array("frames");
    for (const analyze::CalleeId id : stack.frames) {
      json.begin_object();
      json.text("layer", layer_name(scope.model().callee(id).layer));
      json.text("name", scope.model().callee(id).name);
      json.end();
    }
    json.end();
    json.end();
  }
  json.end();
}

}  // namespace sonde::report
