#include "report/common.h"

#include "base/duration.h"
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
  const size_t threads = model.contents().threads.size();
  std::string facts = fmt::format(": {}, ", format_duration(length_ns(model)));
  if (filter.from) facts += fmt::format("from {}, ", format_duration(filter.from->count()));
  if (filter.to) facts += fmt::format("to {}, ", format_duration(filter.to->count()));
  if (scope.threads().size() < threads) facts += with_commas(scope.threads().size()) + " of ";
  facts += count_of(threads, "thread");
  const size_t room = std::max(kPageWidth / 4, kPageWidth - std::min(kPageWidth, width_of(facts)));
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
  if (!untimed) return time_text(model, ticks);
  return ticks == 0 ? "?" : time_text(model, ticks) + "?";
}

}  // namespace sonde::report
