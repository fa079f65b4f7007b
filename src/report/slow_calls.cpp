#include "report/slow_calls.h"

#include <algorithm>

#include "base/duration.h"
#include "base/text.h"
#include "report/common.h"
#include "report/layout.h"

namespace sonde::report {
namespace {

using analyze::CalleeId;
using analyze::Cause;
using analyze::Kind;
using analyze::Model;
using analyze::SlowCall;

constexpr size_t kNarrowestPath = 20;
constexpr size_t kMostCausesShown = 3;

bool lacks_party(const Cause& cause) {
  const bool has_one = cause.kind == Kind::kPreemption || cause.kind == Kind::kLockWait;
  return cause.off_cpu.span.size() > 0 && !cause.party && (has_one || !cause.wake_delay_ns);
}

std::string how_rare(const CallList& list, const Cause& cause) {
  if (list.outliers != nullptr) {
    const auto [least, most] = list.outliers->ran_in.at(cause.rare);
    if (least == most || most * 2 <= list.outliers->calls) {
      return fmt::format("ran in {}{} of {}", least == most ? "" : "at most ", with_commas(most),
                         count_of(list.outliers->calls, "call"));
    }
  }
  return "not in a typical call";
}

std::string how_many(const Cause& cause, std::string_view noun) {
  return count_of(cause.calls, noun) +
         (cause.typical_calls > 0 ? ", typically " + with_commas(cause.typical_calls) : "");
}

// What follows the path.
std::string facts_of(const CallList& list, const Cause& cause) {
  switch (cause.kind) {
    case Kind::kRarePath:
      return cause.rare == analyze::kNoCallee ? ": several rare calls"
                                              : fmt::format(" ({})", how_rare(list, cause));
    case Kind::kMoreCalls:
      return cause.calls > cause.typical_calls ? ": " + how_many(cause, "call")
                                               : ": several functions below it";
    case Kind::kCounted:
      return " ×" + with_commas(cause.calls);
    case Kind::kPageFaults:
      if (cause.event == analyze::kNoCallee) return "";
      return ": " + how_many(cause, "fault") +
             (cause.major_faults > 0 ? fmt::format(" ({} major)", with_commas(cause.major_faults))
                                     : "");
    case Kind::kInterrupts:
      if (cause.calls == 1) return ": " + list.model.callee(cause.event).name;
      return fmt::format(": {}, above all {}", how_many(cause, "interrupt"),
                         list.model.callee(cause.event).name);
    case Kind::kPreemption:
      return cause.calls > 1 ? ": " + count_of(cause.calls, "time") : "";
    case Kind::kTracer:
      return ": sonde's own pause, not the program's";
    default:
      const bool repeats = cause.calls > std::max<uint64_t>(cause.typical_calls, 1);
      return (cause.file.empty() ? "" : fmt::format(" ({})", cut_middle(cause.file, 32))) +
             (repeats ? ": " + how_many(cause, "call") : "");
  }
}

std::string party_name(const analyze::Party& party) {
  const std::string_view noun = party.thread != nullptr ? "thread" : "task";
  if (!party.tid) return party.name;
  if (party.name.empty()) return fmt::format("{} {}", noun, *party.tid);
  return fmt::format("{} {} ({})", noun, *party.tid, party.name);
}

void print_footnotes(Output& out, const CallList& list) {
  bool any_like_typical = false;
  bool any_unknown = false;
  for (const SlowCall& call : list.calls) {
    any_like_typical = any_like_typical || call.like_typical;
    for (const Cause& cause :
         std::span(call.causes).first(std::min(call.causes.size(), kMostCausesShown))) {
      any_unknown = any_unknown || (lacks_party(cause) && cause.kind != Kind::kSleep);
    }
  }
  if (any_like_typical) {
    print_paragraph(out, " ~ ", Style::kDim,
                    "No slower than a typical call, so this is a part of its time, and no excess.");
  }
  if (any_unknown) {
    print_paragraph(out, " * ", Style::kDim,
                    "The kernel did not allow sonde to see who, or the wake-up latency. That takes "
                    "events of all CPUs; `sonde doctor` says how to get them.");
  }
}

void write_party(Json& json, const Model& model, const analyze::Party& party) {
  json.begin_object("other");
  json.rare_number("tid", party.tid);
  json.text("name", party.name);
  json.boolean("traced", party.thread != nullptr);
  write_path(json, "was_in", model, party.was_in);
  write_path(json, "woke_from", model, party.woke_from);
  if (party.waited_for_cpu) json.boolean("waited_for_cpu", true);
  if (party.only_first) json.boolean("only_first", true);
  json.end();
}

void write_cause(Json& json, const CallList& list, const Cause& cause) {
  std::vector<CalleeId> path = cause.path;
  if (cause.event != analyze::kNoCallee) path.push_back(cause.event);
  json.begin_object();
  json.begin_array("path");
  for (const CalleeId id : path) json.text({}, list.model.callee(id).name);
  if (path.empty()) json.text({}, list.function);
  json.end();
  json.number("excess_ns", list.model.to_ns(cause.excess));
  json.text("kind", kind_name(cause.kind));
  json.number("calls", cause.calls);
  json.number("typical_calls", cause.typical_calls);
  json.rare_number("major_faults", unless_zero(cause.major_faults));
  json.rare_text("file", cause.file);
  if (cause.party) write_party(json, list.model, *cause.party);
  if (lacks_party(cause)) json.boolean("other_unknown", true);
  if (cause.wake_delay_ns) json.number("wake_latency_ns", cause.wake_delay_ns);
  json.end();
}

}  // namespace

std::string path_text(const Model& model, std::span<const CalleeId> path, size_t width) {
  std::string text;
  for (auto id = path.rbegin(); id != path.rend(); ++id) {
    const std::string name = elide(model.callee(*id).label(), text.empty() ? width - 4 : width / 2);
    const std::string longer = text.empty() ? name : name + " > " + text;
    if (!text.empty() && width_of(longer) + (id + 1 == path.rend() ? 0 : 4) > width) {
      return "… > " + text;
    }
    text = longer;
  }
  return text;
}

std::string number_text(const SlowCall& call) {
  return call.number == 0 ? "?" : std::to_string(call.number);
}

std::string_view kind_name(Kind kind) {
  constexpr std::string_view kNames[] = {
      "own code",     "rare path",   "more calls", "lock wait",  "I/O",    "sleep", "blocked",
      "late wake-up", "page faults", "preemption", "interrupts", "tracer", "count"};
  return kNames[static_cast<size_t>(kind)];
}

std::string where_text(const CallList& list, const Cause& cause, size_t width) {
  constexpr size_t kNarrowestBesideFacts = 24;
  const std::string facts = facts_of(list, cause);
  width = std::max(width - std::min(width, width_of(facts)), kNarrowestBesideFacts);
  return (cause.path.empty() ? elide(list.function, width)
                             : path_text(list.model, cause.path, width)) +
         facts;
}

std::vector<std::string> party_lines(const Model& model, const Cause& cause, size_t width) {
  std::vector<std::string> lines;
  const auto add_path = [&](std::string_view lead, const std::vector<CalleeId>& path) {
    if (!path.empty())
      lines.push_back(std::string(lead) + path_text(model, path, width - lead.size()));
  };
  const bool preempted = cause.kind == Kind::kPreemption;
  if (cause.party) {
    lines.push_back((preempted ? "preempted by " : "woken by ") + party_name(*cause.party));
    if (cause.party->only_first) lines.emplace_back("and then mostly by other tasks");
    if (cause.party->waited_for_cpu) lines.emplace_back("which was itself waiting for a CPU");
    add_path(cause.party->waited_for_cpu ? "in " : "which was in ", cause.party->was_in);
    add_path(cause.party->was_in.empty() ? "from " : "and woke it from ", cause.party->woke_from);
  } else if (lacks_party(cause) && cause.kind != Kind::kSleep) {
    lines.emplace_back(preempted ? "preempted by an unknown task*" : "woken by an unknown party*");
  }
  if (cause.wake_delay_ns && cause.kind != Kind::kLateWakeUp) {
    lines.push_back("wake-up latency " + format_duration(*cause.wake_delay_ns));
  }
  // Short ones share a line.
  for (size_t at = 1; at < lines.size(); ++at) {
    if (width_of(lines[at - 1]) + 2 + width_of(lines[at]) > std::min(width, kPageWidth)) continue;
    lines[at - 1] += ", " + lines[at];
    lines.erase(lines.begin() + static_cast<ptrdiff_t>(at--));
  }
  return lines;
}

void print_calls(Output& out, const CallList& list, bool all) {
  if (list.calls.empty()) return;
  size_t number_width = 4;
  size_t kind_width = 5;
  bool many_threads = false;
  for (const SlowCall& call : list.calls) {
    number_width = std::max(number_width, number_text(call).size());
    many_threads = many_threads || call.thread != list.calls[0].thread;
    for (const Cause& cause : call.causes) {
      kind_width = std::max(kind_width, kind_name(cause.kind).size());
    }
  }
  const auto columns = [&](std::string_view number, std::string_view tid, std::string_view took,
                           std::string_view kind, std::string_view excess) {
    return fmt::format(" {}{}  {}  {}  {}  ", align_right(number, number_width),
                       many_threads ? align_right(tid, 9) : "", align_right(took, 7),
                       align_left(kind, kind_width), align_right(excess, 8));
  };
  const std::vector<Cause>& first = list.calls[0].causes;
  const bool counts = !first.empty() && first[0].kind == Kind::kCounted;
  const std::string blank = columns("", "", "", "", "");
  const size_t width =
      all ? SIZE_MAX / 2 : std::max(out.width(), blank.size() + kNarrowestPath) - blank.size();
  out.print("{}\n", out.styled(Style::kDim, columns("CALL", "THREAD", "TOOK", "CAUSE",
                                                    counts ? "SELF" : "EXCESS") +
                                                "WHERE"));
  for (const SlowCall& call : list.calls) {
    std::string cells[] = {number_text(call), std::to_string(call.thread->tid),
                           time_text(list.model, call.took())};
    if (call.causes.empty()) {
      out.print("{}-\n", columns(cells[0], cells[1], cells[2], "-", "-"));
    }
    const size_t shown = std::min(call.causes.size(), all ? SIZE_MAX : kMostCausesShown);
    const auto causes = std::span(call.causes).first(shown);
    for (const Cause& cause : causes) {
      // Facts that do not fit beside the shortest path get a line of their own.
      std::string where = where_text(list, cause, width);
      const std::string facts = width_of(where) > width ? facts_of(list, cause) : "";
      where.resize(where.size() - facts.size());
      out.print("{}{}\n",
                columns(std::exchange(cells[0], ""), std::exchange(cells[1], ""),
                        std::exchange(cells[2], ""), kind_name(cause.kind),
                        (call.like_typical ? "~" : "") + time_text(list.model, cause.excess)),
                printable(where));
      if (!facts.empty()) out.print("{}{}\n", blank, printable(facts.substr(facts.find(' ') + 1)));
      // A wait and its late wake-up have the same party.
      const auto span_of = [](const Cause& each) { return each.off_cpu.span; };
      if (&*std::ranges::find(causes, cause.off_cpu.span, span_of) != &cause) continue;
      for (const std::string& line : party_lines(list.model, cause, width)) {
        out.print("{}{}\n", blank, printable(line));
      }
    }
    if (call.pause > call.ticks / 200 &&
        std::ranges::count(causes, Kind::kTracer, &Cause::kind) == 0) {
      out.print("{}the call includes {} of sonde's own pauses\n", blank,
                time_text(list.model, call.pause));
    }
    if (call.unfinished) out.print("{}the call never returned\n", blank);
    if (call.ordinal == 0) out.print("{}since its fiber was last resumed\n", blank);
  }
  print_footnotes(out, list);
}

std::string flow_command(const CallList& list, const analyze::Filter& filter,
                         std::string_view file) {
  if (list.calls.empty() || list.calls[0].number == 0) return "";
  std::string command = fmt::format("sonde flow {}--function {} --call {}",
                                    file.empty() ? "" : shell_word(file) + " ",
                                    shell_word(list.function), list.calls[0].number);
  // These change the numbers of calls.
  for (const std::string& thread : filter.threads) command += " --thread " + shell_word(thread);
  if (filter.from) command += fmt::format(" --from {}ns", filter.from->count());
  if (filter.to) command += fmt::format(" --to {}ns", filter.to->count());
  std::string layers;
  size_t count = 0;
  for (const Layer layer : kLayers) {
    if (filter.layers.has(layer))
      layers += fmt::format("{}{}", count++ == 0 ? "" : ",", layer_name(layer));
  }
  return printable(count == kLayers.size() ? command : command + " --layer " + layers);
}

void write_path(Json& json, std::string_view key, const Model& model,
                std::span<const CalleeId> path) {
  json.begin_array(key);
  for (const CalleeId id : path) json.text({}, model.callee(id).name);
  json.end();
}

void write_calls(Json& json, const CallList& list) {
  for (const SlowCall& call : list.calls) {
    json.begin_object();
    json.text("function", list.function);
    json.number("call", call.number == 0 ? std::nullopt : std::optional(call.number));
    json.number("tid", call.thread->tid);
    json.number("start_ns", list.model.to_ns(call.span.begin));
    json.number("duration_ns", list.model.to_ns(call.took()));
    json.number("tracer_ns", list.model.to_ns(call.pause));
    if (call.unfinished) json.boolean("unfinished", true);
    if (call.like_typical) json.boolean("like_typical", true);
    json.begin_array("causes");
    for (const Cause& cause : call.causes) write_cause(json, list, cause);
    json.end();
    json.end();
  }
}

}  // namespace sonde::report
