#include "analyze/tree_walk.h"
#include "base/text.h"
#include "report/common.h"
#include "report/layout.h"
#include "report/path_limit.h"
#include "report/report.h"

namespace sonde::report {
namespace {

using analyze::TreeLine;

constexpr size_t kDefaultLines = 120;
constexpr size_t kDefaultDepth = 48;

void list_nodes(Output& out, const analyze::Scope& scope, Format format,
                const analyze::TreeView& view) {
  const analyze::Model& model = scope.model();
  const auto write = [&](Fields& fields, const trace::Thread& thread, uint64_t id,
                         std::optional<uint64_t> parent, const TreeLine& line) {
    fields.begin_record();
    fields.number("id", id);
    fields.number("parent", parent);
    write_callee(fields, model.callee(line.callee));
    fields.number("calls", line.weight.calls);
    fields.number("total_ns", model.to_ns(line.weight.total));
    fields.number("self_ns", model.to_ns(line.weight.self));
    fields.rare_number("untimed_calls", unless_zero(line.weight.untimed_calls));
    write_estimated(fields, model.callee(line.callee));
    fields.rare_text("file", model.callee(line.callee).file);
    fields.rare_number("summed_over_threads", unless_zero(line.weight.is_sum() ? 1 : 0));
    const uint64_t calls = std::max<uint64_t>(line.weight.calls, 1);
    write_unresolved(
        fields, model, line.callee,
        {{"total_ns", line.weight.total / calls}, {"self_ns", line.weight.self / calls}});
    write_group(fields, scope, thread);
    fields.end_record();
  };
  Listing listing(out, format, scope, "nodes",
                  [&](Fields& fields) { write(fields, {}, 0, {}, {}); });

  uint64_t last_id = 0;
  std::vector<uint64_t> path;
  calls::ThreadTimes times;
  bool all_paths = true;
  const auto list = [&](const analyze::CallTree& tree) {
    times += tree.times;
    all_paths = all_paths && tree.has_all_paths();
    analyze::walk_tree(scope, tree, view, [&](const TreeLine& line) {
      if (line.callee == analyze::kNoCallee) return;
      path.resize(line.depth);
      write(listing.fields(), *tree.threads.front(), ++last_id,
            path.empty() ? std::nullopt : std::optional(path.back()), line);
      path.push_back(last_id);
    });
  };
  analyze::make_call_trees(scope, list, {.only_below_function = !view.callers});
  if (!all_paths) warn(path_limit_text());
  listing.finish([&](Json& json) {
    write_path_limit(json, all_paths);
    write_times(json, model, times);
    write_correction(json, scope);
  });
}

// The numbers come first, so that they line up however deep the tree and however long a name.
class TreeText {
 public:
  TreeText(Output& out, const analyze::Scope& scope, const analyze::TreeView& view,
           bool whole_names)
      : out_(out), scope_(scope), view_(view), whole_names_(whole_names), marks_(scope.model()) {}

  void print(const analyze::CallTree& tree) {
    print_group_title(out_, scope_, tree.threads);
    if (!tree.has_all_paths()) print_paragraph(out_, "Note: ", Style::kWarning, path_limit_text());
    uint64_t calls = 0;
    for (const analyze::TreeNode& node : tree.nodes) calls += node.weight.calls;
    calls_width_ = std::max(width_of("CALLS"), with_commas(calls).size());
    const std::string headings =
        fmt::format("{}  LAYER    {}",
                    numbers("TOTAL", analyze::is_weighed_by_calls(scope_.model()) ? "%CALLS" : "%",
                            "SELF", "CALLS"),
                    view_.callers ? "NAME, AND BELOW IT ITS CALLERS" : "NAME");
    out_.print("\n{}\n", out_.styled(Style::kDim, headings));
    analyze::walk_tree(scope_, tree, view_, [&](const TreeLine& line) { print(line); });
    print_footnotes(tree);
  }

 private:
  void print_footnotes(const analyze::CallTree& tree) const {
    out_.print("\n{}", probes_text(scope_, tree.times));
    if (analyze::is_weighed_by_calls(scope_.model())) {
      out_.print("% is of the calls{}.\n", view_.callers ? "" : ", with those below each line");
    } else if (tree.threads.size() > 1) {
      out_.print("% is of the time summed over {}.\n", count_of(tree.threads.size(), "thread"));
    }
    if (any_left_out_) {
      std::string what =
          view_.least_share > 0 ? fmt::format("under {:g}%", 100 * view_.least_share) : "";
      if (reached_most_depth_) {
        what += fmt::format("{}deeper than {}", what.empty() ? "" : " or ", view_.most_depth);
      }
      out_.print("… Left out: what is {}. See --min-percent, --depth and --all.\n", what);
    }
    out_.write(marks_.footnotes());
  }

  [[nodiscard]] std::string numbers(std::string_view total, std::string_view share,
                                    std::string_view self, std::string_view calls) const {
    return fmt::format("{}  {}  {}  {}", align_right(total, 9), align_right(share, 6),
                       align_right(self, 9), align_right(calls, calls_width_));
  }

  void print(const TreeLine& line) {
    const analyze::Model& model = scope_.model();
    const analyze::Callee& callee = model.callee(line.callee);
    const analyze::Weight& weight = line.weight;
    const auto time = [&](uint64_t ticks) {
      return marks_.text(
          {line.callee, ticks, weight.calls, weight.untimed_calls > 0, weight.is_sum()});
    };
    const std::string lead =
        numbers(time(weight.total), callee.instant ? "-" : fmt::format("{:.1f}%", 100 * line.share),
                line.gathers || weight.calls + weight.self == 0 ? "-" : time(weight.self),
                line.gathers ? "-" : with_commas(weight.calls));
    if (line.gathers) {
      return out_.print("{}  {:7}  (in no function: the loader, idle threads, exit)\n", lead, "");
    }
    const std::string branch = indent(line.depth);
    if (line.callee == analyze::kNoCallee) {
      any_left_out_ = true;
      reached_most_depth_ = reached_most_depth_ || line.depth == view_.most_depth;
      out_.print("{}\n", out_.styled(Style::kDim, fmt::format("{}  {:7}  {}… {} more", lead, "",
                                                              branch, with_commas(line.left_out))));
      return;
    }
    const std::string layer = align_left(layer_name(callee.layer), 7);
    const size_t used = width_of(lead) + layer.size() + width_of(branch) + 4;
    const size_t room = whole_names_ ? kNoLimit : out_.width() - std::min(used, out_.width() - 12);
    out_.print("{}  {}  {}{}\n", lead, out_.styled(style_of(callee.layer), layer), branch,
               elide(printable(callee.label()), room));
  }

  Output& out_;
  const analyze::Scope& scope_;
  analyze::TreeView view_;
  bool whole_names_;
  SumMarks marks_;
  size_t calls_width_ = 0;
  bool any_left_out_ = false;
  bool reached_most_depth_ = false;
};

}  // namespace

void print_tree(Output& out, const analyze::Scope& scope, View view, const TreeOptions& options) {
  analyze::TreeView shape{.callers = options.callers,
                          .least_share = options.least_percent.value_or(0) / 100,
                          .most_depth = view.limit(options.depth, kDefaultDepth)};
  if (view.format != Format::kText) return list_nodes(out, scope, view.format, shape);
  print_title(out, scope);
  shape.gathers_loose_events = true;
  const auto print = [&](const analyze::CallTree& tree) {
    if (!options.least_percent && !view.all) {
      shape.least_share = analyze::least_share_to_fit(scope, tree, shape, kDefaultLines);
    }
    TreeText(out, scope, shape, view.all).print(tree);
  };
  analyze::make_call_trees(scope, print, {.only_below_function = !shape.callers});
}

}  // namespace sonde::report
