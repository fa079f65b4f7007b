#include "analyze/flow.h"

#include <algorithm>

#include "base/text.h"
#include "report/caveats.h"
#include "report/common.h"
#include "report/event_text.h"
#include "report/folder.h"
#include "report/layout.h"
#include "report/report.h"

namespace sonde::report {
namespace {

constexpr size_t kNarrowestName = 16;
using analyze::FlowEvent;

constexpr size_t kDefaultLines = 2000;
constexpr size_t kMostHeldLines = 50'000;  // A round that is longer than half of this never folds.

bool is_timed(const analyze::Model& model, const FlowEvent& event) {
  return event.ending != calls::Ending::kUntimed &&
         model.callee(event.callee).timing != trace::Timing::kNone;
}

void write_event(Fields& fields, const analyze::Model& model, const FlowEvent& event) {
  fields.begin_record();
  fields.number("depth", event.depth);
  write_callee(fields, model.callee(event.callee));
  fields.number("tid", event.thread->tid);
  // As a difference of rounded times, a child never sticks out of its parent.
  const uint64_t start = model.to_ns(event.start);
  const uint64_t duration = model.to_ns(event.start + event.ticks) - start;
  fields.number("start_ns", start);
  fields.number("duration_ns", is_timed(model, event) ? std::optional(duration) : std::nullopt);
  write_estimated(fields, model.callee(event.callee));
  fields.rare_number("tracer_ns", unless_zero(model.to_ns(event.tracer_ticks)));
  const bool timed = is_timed(model, event) && !model.callee(event.callee).instant;
  fields.rare_text("below_resolution",
                   timed && model.is_unresolved(event.ticks) ? "duration_ns" : "");
  fields.rare_text("beginning", event.borrowed ? "forked" : event.resumed ? "continued" : "");
  fields.rare_text("ending", ending_name(event.ending));

  const trace::Detail detail = trace::parse_detail(event.detail);
  fields.rare_number("result", detail.result);
  fields.rare_text("errno", error_name(detail.result.value_or(0)));
  fields.rare_number("fd", detail.descriptor);
  fields.rare_text("file", detail.file);
  fields.rare_number("bytes", detail.bytes);
  fields.rare_text("address", detail.address
                                  ? fmt::format("{:#x}", static_cast<uint64_t>(*detail.address))
                                  : "");
  fields.rare_number("major", detail.major);
  fields.rare_number("pages", detail.pages);
  fields.rare_number("other_tid", detail.other_tid);
  fields.rare_text("other_name", detail.other_name);
  fields.rare_number("timeout_ns", detail.timeout_ns);
  fields.rare_number("wake_delay_ns", detail.wake_delay_ns);
  fields.rare_text("text", detail.text);
  fields.end_record();
}

class FlowText {
 public:
  // Times count from `origin`, or if there is none, from the first event.
  FlowText(Output& out, const analyze::Model& model, std::optional<Ticks> origin, size_t most_lines,
           bool whole_names)
      : out_(out),
        model_(model),
        origin_(origin),
        lines_left_(most_lines),
        whole_names_(whole_names) {}

  // What goes before the next thread's name.
  void set_heading(std::string heading) { heading_ = std::move(heading); }

  bool add(const FlowEvent& event) {
    if (event.thread != thread_) {
      folder_.close();
      print_held();
      cut_short_ = lines_left_ == 0;
      if (cut_short_) return false;
      thread_ = event.thread;
      const std::string when =
          origin_
              ? ""
              : fmt::format(", at {:.3f} ms", static_cast<double>(model_.to_ns(event.start)) / 1e6);
      if (!origin_) origin_ = event.start;
      out_.print("\n{}\n", out_.styled(Style::kBold, std::exchange(heading_, "") +
                                                         describe_thread(*thread_) + when));
    }
    const analyze::Callee& callee = model_.callee(event.callee);
    folder_.add({.depth = event.depth,
                 .text = describe_event(model_, event),
                 .layer = callee.layer,
                 .start = event.start,
                 .ticks = event.ticks,
                 .timed = !callee.instant && !event.borrowed && is_timed(model_, event)});
    tracer_ticks_ += event.depth == 0 ? event.tracer_ticks : 0;
    if (folder_.size() >= kMostHeldLines) print_held();
    return !cut_short_;
  }

  void finish() {
    folder_.close();
    print_held();
    if (thread_ == nullptr) out_.write("\nNothing happened within these filters.\n");
    if (any_folded_ || cut_short_ || tracer_ticks_ > 0) out_.write("\n");
    if (any_folded_) out_.write("× Repeats are folded. Their times are sums.\n");
    if (tracer_ticks_ > 0) {
      out_.print("Durations leave out {} of sonde's own pauses.\n",
                 time_text(model_, tracer_ticks_));
    }
    if (cut_short_) {
      out_.write(
          "… The flow goes on. See --function, --depth, --layer, --from, --lines and --all.\n");
    }
  }

 private:
  struct Cells {
    std::string start;
    const FoldedLine* line;
    std::string lead;  // The indentation, with a bar for each group that the line is in.
    std::string name;
    std::string rounds;
  };

  [[nodiscard]] uint64_t offset_ns(const FoldedLine& line) const {
    return model_.to_ns(line.start) - std::min(model_.to_ns(line.start), model_.to_ns(*origin_));
  }

  static std::string lead_of(const FoldedLine& line, const std::vector<size_t>& group_depths) {
    std::string lead = indent(line.depth);
    constexpr size_t kMostBars = 4;
    size_t bars = 0;
    // Innermost first, so that an insertion does not move the places of the others.
    for (auto depth = group_depths.rbegin(); depth != group_depths.rend() && bars++ < kMostBars;
         ++depth) {
      lead.insert(std::min(indent(*depth).find_first_not_of(' '), *depth == 0 ? 0 : lead.find("└")),
                  "│ ");
    }
    return lead;
  }

  std::vector<Cells> lay_out(const std::vector<FoldedLine>& lines) {
    std::vector<Cells> table;
    std::vector<size_t> group_depths;
    std::vector<size_t> group_ends;
    for (size_t index = 0; index < lines.size(); ++index) {
      if (lines_left_ == 0) {
        cut_short_ = true;
        break;
      }
      --lines_left_;
      for (; !group_ends.empty() && group_ends.back() <= index; group_ends.pop_back()) {
        group_depths.pop_back();
      }
      const FoldedLine& line = lines[index];
      const std::string rounds = line.rounds > 0 ? " ×" + with_commas(line.rounds) : "";
      any_folded_ = any_folded_ || line.rounds > 0;
      if (line.rounds > 0 && (line.period > 1 || lines[index + 1].rounds > 0)) {
        std::string lead = lead_of(line, group_depths);
        lead.erase(std::min(lead.find("└"), lead.size()));
        table.push_back({"", nullptr, lead, "┌", rounds});
        group_depths.push_back(line.depth);
        group_ends.push_back(index + 1 + line.span);
        continue;
      }
      const FoldedLine& call = line.rounds > 0 ? lines[++index] : line;
      table.push_back({"", &call, lead_of(call, group_depths), printable(call.text), rounds});
    }
    return table;
  }

  void print_held() {
    const std::vector<FoldedLine> lines = folder_.take();
    std::vector<Cells> table = lay_out(lines);
    uint64_t latest = 0;
    for (const Cells& cells : table) {
      if (cells.line != nullptr) latest = std::max(latest, offset_ns(*cells.line));
    }
    size_t start_width = 10;
    size_t name_width = 32;
    for (Cells& cells : table) {
      if (cells.line == nullptr) continue;
      const auto offset = static_cast<double>(offset_ns(*cells.line));
      cells.start = latest < 10'000'000 ? fmt::format("+{:.1f} µs", offset / 1e3)
                                        : fmt::format("+{:.3f} ms", offset / 1e6);
      start_width = std::max(start_width, width_of(cells.start));
      name_width = std::max(name_width, width_of(cells.lead + cells.name + cells.rounds));
    }
    constexpr size_t kOtherColumns = 21;
    const size_t others = kOtherColumns + start_width;
    name_width = std::min(name_width, std::max(out_.width(), others + kNarrowestName) - others);
    for (const Cells& cells : table) print(cells, start_width, name_width);
  }

  void print(const Cells& cells, size_t start_width, size_t name_width) {
    const FoldedLine* line = cells.line;
    const size_t used = std::min(width_of(cells.lead + cells.rounds), name_width - kNarrowestName);
    // A system call's arguments matter more than a function's parameter types.
    const auto shorten = line != nullptr && line->layer >= Layer::kSyscall ? cut_middle : elide;
    const std::string name = cells.lead +
                             shorten(cells.name, whole_names_ ? kNoLimit : name_width - used) +
                             cells.rounds;
    out_.print(
        "{}  {}  {}\n", align_right(cells.start, start_width),
        line == nullptr
            ? std::string(7, ' ')
            : out_.styled(style_of(line->layer), align_left(layer_name(line->layer), 7)),
        line == nullptr || !line->timed
            ? name
            : align_left(name, name_width) + align_right(resolved_text(model_, line->ticks), 10));
  }

  Output& out_;
  const analyze::Model& model_;
  std::optional<Ticks> origin_;
  size_t lines_left_;
  bool whole_names_;
  std::string heading_;
  Folder folder_;
  const trace::Thread* thread_ = nullptr;
  uint64_t tracer_ticks_ = 0;
  bool any_folded_ = false;
  bool cut_short_ = false;
};

}  // namespace

void print_flow(Output& out, const analyze::Scope& scope, View view, const FlowOptions& options) {
  const analyze::Model& model = scope.model();
  const calls::FoundCall found =
      options.call ? analyze::find_call(scope, *options.call) : calls::FoundCall();
  const size_t depth = options.depth.value_or(kNoLimit);
  size_t lines = view.limit(options.lines, kDefaultLines);

  if (view.format == Format::kText) {
    print_title(out, scope);
    FlowText text(out, model,
                  options.call ? std::nullopt : std::optional(model.contents().start.origin), lines,
                  view.all);
    if (options.call) {
      text.set_heading(
          fmt::format("call {} of {}, in ", with_commas(*options.call), with_commas(found.calls)));
    }
    analyze::play_flow(scope, found.place, depth,
                       [&](const FlowEvent& event) { return text.add(event); });
    return text.finish();
  }

  const trace::Thread no_thread;
  Listing listing(out, view.format, scope, "events",
                  [&](Fields& fields) { write_event(fields, model, {.thread = &no_thread}); });
  analyze::play_flow(scope, found.place, depth, [&](const FlowEvent& event) {
    write_event(listing.fields(), model, event);
    return --lines > 0;
  });
  listing.finish([&](Json& json) {
    if (!options.call) return;
    json.number("call", options.call);
    json.number("calls", found.calls);
  });
}

}  // namespace sonde::report
