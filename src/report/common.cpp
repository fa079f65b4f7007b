#include "report/common.h"

#include "base/duration.h"
#include "base/paths.h"
#include "base/text.h"
#include "report/caveats.h"
#include "report/layout.h"

namespace sonde::report {

Listing::Listing(Output& out, Format format, const analyze::Scope& scope, std::string_view key,
                 const std::function<void(Fields&)>& write_blank) {
  print_caveats(out, format, scope.model().contents());
  if (format == Format::kCsv) {
    write_blank(csv_.emplace(out));
    return;
  }
  write_caveats(json_.emplace(out), scope.model().contents());
  json_->begin_array(key);
}

void Listing::finish(const std::function<void(Json&)>& write_more) {
  if (!json_) return;
  json_->end();
  if (write_more) write_more(*json_);
  json_->end();
}

void write_group(Fields& fields, const analyze::Scope& scope, const trace::Thread& member) {
  const analyze::Split split = scope.filter().split;
  if (split == analyze::Split::kNone) return;
  fields.number("pid", member.pid);
  fields.text("process", member.process_name);
  if (split == analyze::Split::kByProcess) return;
  fields.number("tid", member.tid);
  fields.text("thread", member.name);
}

void write_callee(Fields& fields, const analyze::Callee& callee) {
  fields.text("layer", layer_name(callee.layer));
  fields.text("name", callee.name);
}

void write_estimated(Fields& fields, const analyze::Callee& callee) {
  fields.rare_number("estimated", unless_zero(callee.timing == trace::Timing::kAdaptive ? 1 : 0));
}

void write_times(Json& json, const analyze::Model& model, const calls::ThreadTimes& times) {
  json.number("wall_ns", model.to_ns(times.wall));
  json.number("outside_ns", model.to_ns(times.outside));
  json.number("tracer_ns", model.to_ns(times.tracer + times.probes));
  json.number("probes_ns", model.to_ns(times.probes));
}

std::string command_of(const trace::Contents& contents) {
  std::string command;
  for (const std::string& word : contents.start.command) {
    command += (command.empty() ? "" : " ") + shell_word(word);
  }
  return command.empty() ? "(unknown program)" : command;
}

uint64_t length_ns(const analyze::Model& model) {
  const trace::Contents& contents = model.contents();
  Ticks end = contents.end ? contents.end->time : Ticks{};
  for (const trace::ThreadEvents& thread : contents.threads) end = std::max(end, thread.last());
  return model.to_ns(end);
}

void print_title(Output& out, const analyze::Scope& scope) {
  const analyze::Model& model = scope.model();
  const analyze::Filter& filter = scope.filter();
  const size_t threads = model.contents().thread_count();
  std::string facts = fmt::format(": {}, ", format_duration(length_ns(model)));
  if (filter.from) facts += fmt::format("from {}, ", format_duration(filter.from->count()));
  if (filter.to) facts += fmt::format("to {}, ", format_duration(filter.to->count()));
  if (scope.threads().size() < threads) facts += with_commas(scope.threads().size()) + " of ";
  facts += count_of(threads, "thread");
  const size_t room =
      std::max(out.width() / 4, out.width() - std::min(out.width(), width_of(facts)));
  out.print("{}{}\n",
            out.styled(Style::kBold, cut_middle(printable(command_of(model.contents())), room)),
            facts);
  print_caveats(out, Format::kText, model.contents());
}

void print_group_title(Output& out, const analyze::Scope& scope, const calls::Threads& group) {
  if (scope.filter().split == analyze::Split::kNone) return;
  const trace::Thread& first = *group.front();
  const std::string process =
      fmt::format("process {} ({})", first.pid, printable(first.process_name));
  const std::string title = scope.filter().split == analyze::Split::kByThread
                                ? fmt::format("{} of {}", describe_thread(first), process)
                                : fmt::format("{}, {}", process, count_of(group.size(), "thread"));
  out.print("\n{}\n", out.styled(Style::kBold, "== " + title));
}

std::string time_text(const analyze::Model& model, uint64_t ticks) {
  return format_duration(model.to_ns(ticks));
}

std::string time_text(const analyze::Model& model, analyze::CalleeId id, uint64_t ticks,
                      bool untimed) {
  if (model.callee(id).instant) return "-";
  if (!untimed) return resolved_text(model, ticks);
  return ticks == 0 ? "?" : time_text(model, ticks) + "?";
}

std::string resolved_text(const analyze::Model& model, uint64_t ticks) {
  return model.is_unresolved(ticks) ? "<" + format_duration(model.resolution_ns())
                                    : time_text(model, ticks);
}

std::string SumMarks::text(Sum sum) {
  sum.untimed = sum.untimed || model_.callee(sum.callee).timing == trace::Timing::kNone;
  std::string time = time_text(model_, sum.callee, sum.ticks, sum.untimed);
  if (model_.callee(sum.callee).instant) return time;
  any_untimed_ = any_untimed_ || sum.untimed;
  if (model_.is_unresolved(sum.ticks)) return time;
  const bool sampled = model_.callee(sum.callee).timing == trace::Timing::kAdaptive;
  const bool unresolved =
      !sampled && !sum.untimed && sum.calls > 0 && model_.is_unresolved(sum.ticks / sum.calls);
  any_sampled_ = any_sampled_ || sampled;
  any_unresolved_ = any_unresolved_ || unresolved;
  any_over_threads_ = any_over_threads_ || sum.over_threads;
  return fmt::format("{}{}{}", sum.over_threads ? "Σ" : "",
                     sampled      ? "≈"
                     : unresolved ? "~"
                                  : "",
                     time);
}

std::string SumMarks::footnotes() const {
  std::string lines;
  if (any_over_threads_) lines += "Σ Summed over threads, so not wall time.\n";
  if (any_unresolved_) {
    lines += fmt::format("~ Less for each call than the clock's step of {}, so an estimate.\n",
                         format_duration(model_.resolution_ns()));
  }
  if (any_sampled_)
    lines +=
        "≈ Estimated from a sample of the calls. Their callers' self times are what that leaves.\n";
  if (any_untimed_) {
    lines += model_.contents().clock.timing == trace::Timing::kNone
                 ? "? Not timed. What is shown is the time of the system calls and kernel events "
                   "below.\n"
                 : "? The returns of some calls could not be watched. Their time is unknown, and "
                   "is in the callers'.\n";
  }
  return lines;
}

std::string probes_text(const analyze::Scope& scope, const calls::ThreadTimes& times) {
  const trace::Clock& clock = scope.model().contents().clock;
  const double probe_ns =
      clock.timing == trace::Timing::kNone ? clock.bare_probe_ns : clock.probe_ns;
  const std::string_view which = clock.timing == trace::Timing::kAdaptive ? "timed call" : "call";
  if (probe_ns == 0) return "Times include sonde's probes, whose cost was not measured\n";
  if (scope.filter().raw) {
    return fmt::format("Times are raw: they include sonde's probes, about {:.1f} ns for each {}\n",
                       2 * probe_ns, which);
  }
  return fmt::format(
      "Times leave out sonde's probes: {:.1f} ns for each {}, {} ({}) in all. See --raw\n",
      2 * probe_ns, which, time_text(scope.model(), times.probes),
      percent(times.probes, times.wall));
}

void write_correction(Json& json, const analyze::Scope& scope) {
  const trace::Clock& clock = scope.model().contents().clock;
  json.boolean("raw", scope.roles().probes.empty());
  json.real("probe_ns", clock.probe_ns);
  json.real("resolution_ns", clock.resolution_ns);
}

void write_unresolved(Fields& fields, const analyze::Model& model, analyze::CalleeId id,
                      const std::vector<std::pair<std::string_view, uint64_t>>& times) {
  std::string keys;
  for (const auto& [key, ticks] : times) {
    if (model.is_unresolved(ticks)) keys.append(keys.empty() ? "" : " ").append(key);
  }
  fields.rare_text("below_resolution", model.callee(id).instant ? "" : keys);
}

std::string short_source(const std::string& source) { return printable(file_name(source)); }

std::string more_rows(size_t count) { return fmt::format("… {} more (--all)", with_commas(count)); }

}  // namespace sonde::report
