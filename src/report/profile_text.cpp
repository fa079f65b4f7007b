#include "report/profile_text.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/duration.h"
#include "base/text.h"
#include "report/common.h"
#include "report/layout.h"

namespace sonde::report {
namespace {

using analyze::Row;

// Tenths of a percent that add up to exactly 100: the largest remainders are rounded up.
std::array<std::string, kLayers.size()> shares_of(const analyze::LayerTicks& layers) {
  const double whole = std::accumulate(layers.begin(), layers.end(), 0.0);
  std::array<std::string, kLayers.size()> texts;
  texts.fill("-");
  if (whole == 0) return texts;
  std::array<int, kLayers.size()> tenths{};
  std::array<double, kLayers.size()> remainders{};
  for (size_t layer = 0; layer < layers.size(); ++layer) {
    const double exact = 1000 * static_cast<double>(layers[layer]) / whole;
    tenths[layer] = static_cast<int>(exact);
    remainders[layer] = exact - tenths[layer];
  }
  for (int sum = std::accumulate(tenths.begin(), tenths.end(), 0); sum < 1000; ++sum) {
    const auto largest =
        static_cast<size_t>(std::ranges::max_element(remainders) - remainders.begin());
    ++tenths[largest];
    remainders[largest] = -1;
  }
  for (size_t layer = 0; layer < layers.size(); ++layer) {
    texts[layer] = fmt::format("{}.{}%", tenths[layer] / 10, tenths[layer] % 10);
  }
  return texts;
}

class ProfileText {
 public:
  ProfileText(Output& out, const analyze::Scope& scope, const analyze::Profile& profile,
              size_t most_rows, bool whole_names)
      : out_(out),
        scope_(scope),
        model_(scope.model()),
        profile_(profile),
        most_rows_(most_rows),
        whole_names_(whole_names),
        marks_(model_) {}

  void print_layers() {
    if (scope_.filter().layers.has(Layer::kUser)) print_costs();
    // One table, so that the columns of all layers line up.
    Table table({"NAME", "CALLS", "SELF", "%", "TOTAL", "MEAN", "P99", "MAX"}, 1, whole_names_);
    for (const Layer layer : kLayers) {
      if (scope_.filter().layers.has(layer)) add_layer(table, layer);
    }
    table.print(out_);

    const calls::ThreadTimes& times = profile_.times;
    const size_t threads = profile_.threads.size();
    out_.print("\n{} in {}{}\n", count_of(profile_.calls, "call"), time_text(model_, times.wall),
               threads > 1 ? fmt::format(", summed over {}", count_of(threads, "thread")) : "");
    out_.print("In no layer: {} ({}) {}, and {} ({}) of sonde's own pauses\n",
               time_text(model_, times.outside), percent(times.outside, times.wall),
               model_.roles().times_functions ? "outside any traced call" : "outside the kernel",
               time_text(model_, times.tracer), percent(times.tracer, times.wall));
    out_.write(probes_text(scope_, times) + marks_.footnotes());
  }

  void print_functions() {
    std::vector<const Row*> rows;
    for (const Row& row : profile_.rows) rows.push_back(&row);
    std::ranges::stable_sort(rows, std::greater(), &Row::total);
    for (size_t index = 0; index < std::min(rows.size(), most_rows_); ++index) {
      if (const Row& row = *rows[index]; row.focus) print_function(row, *row.focus);
    }
    if (rows.size() > most_rows_) out_.print("\n{}\n", left_out(rows.size()));
    out_.print("\n{}{}", probes_text(scope_, profile_.times), marks_.footnotes());
  }

 private:
  [[nodiscard]] std::string label(analyze::CalleeId id) const {
    return id == analyze::kNoCallee ? "(no traced caller)" : printable(model_.callee(id).label());
  }

  [[nodiscard]] std::string left_out(size_t all) const { return more_rows(all - most_rows_); }

  std::string time_of(const Row& row, uint64_t ticks) {
    return marks_.text({row.callee, ticks, row.calls, row.untimed_calls > 0, row.threads > 1});
  }

  [[nodiscard]] std::string share_of_all(uint64_t ticks) const {
    const size_t threads = profile_.threads.size();
    return fmt::format(
        "{} of the time{}", percent(ticks, profile_.times.wall),
        threads > 1 ? fmt::format(", summed over {}", count_of(threads, "thread")) : "");
  }

  // The layers' tables would show a function that only sleeps or faults as costing nothing.
  void print_costs() {
    constexpr size_t kMostCosts = 5;
    std::vector<const Row*> rows;
    uint64_t whole = 0;
    for (const Row& row : profile_.rows) {
      if (row.cost > 0) rows.push_back(&row);
      whole += row.cost;
    }
    std::ranges::stable_sort(rows, std::greater(), &Row::cost);
    std::erase_if(rows, [&](const Row* row) { return row->cost < whole / 100; });
    rows.resize(std::min({rows.size(), kMostCosts, most_rows_}));
    if (rows.empty()) return;
    out_.print("\n{}: functions with their library, system call and kernel time, less preemption\n",
               out_.styled(Style::kBold, "largest costs"));
    Table table({"NAME", "SPENT IN", "COST", "%"}, 2, whole_names_);
    table.add_headings();
    for (const Row* row : rows) {
      table.add({label(row->callee), parts_of(*row), time_of(*row, row->cost),
                 percent(row->cost, whole)});
    }
    table.print(out_);
  }

  [[nodiscard]] std::string parts_of(const Row& row) const {
    std::string text;
    for (const analyze::Relative& part :
         std::span(row.cost_parts).first(std::min<size_t>(row.cost_parts.size(), 2))) {
      if (!text.empty() && part.ticks < row.cost / 10) break;
      text += fmt::format(
          "{}{:.0f}% {}", text.empty() ? "" : ", ",
          100 * static_cast<double>(part.ticks) / static_cast<double>(row.cost),
          part.callee == row.callee ? "self" : label(part.callee) + " ×" + with_commas(part.calls));
    }
    return text;
  }

  std::string statistic(const Row& row, uint64_t analyze::Distribution::*member) {
    if (!row.distribution) return row.untimed_calls > 0 ? "?" : "-";
    const uint64_t ticks = *row.distribution.*member;
    if (model_.callee(row.callee).timing == trace::Timing::kAdaptive) {
      return member == &analyze::Distribution::max ? "?" : marks_.text({row.callee, ticks});
    }
    return time_text(model_, row.callee, ticks, false);
  }

  void add_layer(Table& table, Layer layer) {
    const auto in_layer = [&](const Row& row) { return model_.callee(row.callee).layer == layer; };
    const auto first = std::ranges::find_if(profile_.rows, in_layer);
    const std::span rows(first, std::find_if_not(first, profile_.rows.end(), in_layer));
    const bool recorded = model_.contents().layers[static_cast<size_t>(layer)].recorded;
    if (rows.empty() && scope_.filter().split != analyze::Split::kNone) return;
    const uint64_t whole = profile_.layers[static_cast<size_t>(layer)];
    const std::string name =
        out_.styled(Style::kBold, out_.styled(style_of(layer), layer_name(layer)));
    table.add_line("");
    if (rows.empty()) {
      table.add_line(fmt::format("{}: {}", name, recorded ? "no calls" : "not recorded"));
      return;
    }
    const bool is_timed = layer >= Layer::kSyscall || model_.roles().times_functions;
    table.add_line(
        is_timed ? fmt::format("{}: {}, {}", name, time_text(model_, whole), share_of_all(whole))
                 : fmt::format("{}: not timed; the most called first", name));
    table.add_headings();
    Row rest;
    size_t rest_rows = 0;
    for (size_t index = 0; const Row& row : rows) {
      // Those without a duration are few, and would always be the ones left out.
      if (index < most_rows_ || model_.callee(row.callee).instant) {
        const bool has_share = is_timed && !model_.callee(row.callee).instant;
        table.add({label(row.callee), with_commas(row.calls), time_of(row, row.self),
                   has_share ? percent(row.self, whole) : "-", time_of(row, row.total),
                   statistic(row, &analyze::Distribution::mean),
                   statistic(row, &analyze::Distribution::p99),
                   statistic(row, &analyze::Distribution::max)});
        ++index;
      } else {
        ++rest_rows;
        rest.calls += row.calls;
        rest.self += row.self;
        rest.threads = std::max(rest.threads, row.threads);
      }
    }
    if (rest_rows == 0) return;
    table.add({left_out(most_rows_ + rest_rows), with_commas(rest.calls),
               is_timed ? time_of(rest, rest.self) : "", is_timed ? percent(rest.self, whole) : ""},
              Style::kDim);
  }

  void print_function(const Row& row, const analyze::Focus& focus) {
    const Layer layer = model_.callee(row.callee).layer;
    const std::string source = model_.source_of(row.callee);
    out_.print("\n{}  {}{}\n", out_.styled(Style::kBold, label(row.callee)),
               out_.styled(style_of(layer), layer_name(layer)),
               source.empty() ? "" : "  " + printable(source));
    print_summary(row);
    const trace::Timing timing = model_.callee(row.callee).timing;
    if (focus.rhythm && timing == trace::Timing::kEvery) print_rhythm(*focus.rhythm, row.threads);
    if (row.calls > 1 && !model_.callee(row.callee).instant && timing == trace::Timing::kEvery)
      print_histogram(focus.histogram);

    Table table({"", "", "", "", ""}, 2, whole_names_);
    if (row.total > 0 && timing != trace::Timing::kNone) add_layer_shares(table, row, focus);
    add_parents(table, row, focus);
    add_children(table, row, focus);
    table.print(out_);
  }

  void print_summary(const Row& row) {
    using analyze::Distribution;
    const std::vector<std::string> headings = {"CALLS", "TOTAL", "OF ALL", "SELF",  "MEAN",
                                               "MIN",   "P50",   "P99",    "P99.9", "MAX"};
    const std::vector<std::string> cells = {with_commas(row.calls),
                                            time_of(row, row.total),
                                            percent(row.total, profile_.times.wall),
                                            time_of(row, row.self),
                                            statistic(row, &Distribution::mean),
                                            statistic(row, &Distribution::min),
                                            statistic(row, &Distribution::p50),
                                            statistic(row, &Distribution::p99),
                                            statistic(row, &Distribution::p999),
                                            statistic(row, &Distribution::max)};
    const auto step = std::ssize(cells) / (out_.width() < kPageWidth ? 2 : 1);
    for (ptrdiff_t first = 0; first < std::ssize(cells); first += step) {
      Table table({headings.begin() + first, headings.begin() + first + step}, 0, true);
      table.add_headings();
      table.add({cells.begin() + first, cells.begin() + first + step});
      table.print(out_);
    }
  }

  void print_rhythm(const calls::Rhythm& rhythm, uint64_t threads) const {
    out_.print("\n  Starts{}: period {}, jitter {}; from {} to {} apart\n",
               threads > 1 ? " in each thread" : "", resolved_text(model_, rhythm.period),
               resolved_text(model_, rhythm.jitter()), resolved_text(model_, rhythm.shortest),
               resolved_text(model_, rhythm.longest));
  }

  void print_histogram(const std::vector<analyze::HistogramBin>& bins) const {
    const double longest_bar = std::min(40.0, static_cast<double>(out_.width()) - 34);
    if (bins.empty()) return;
    const auto most =
        static_cast<double>(std::ranges::max(bins, {}, &analyze::HistogramBin::calls).calls);
    Table table({"FROM", "BELOW", "CALLS", ""}, 0, true);
    table.add_line("");
    table.add_headings();
    uint64_t reached = bins.front().from_ns;
    for (const analyze::HistogramBin& bin : bins) {
      if (reached < bin.from_ns)
        table.add({format_duration(reached), format_duration(bin.from_ns), "0"}, Style::kDim);
      reached = bin.below_ns;
      std::string bar;
      for (long left = std::lround(longest_bar * static_cast<double>(bin.calls) / most); left > 0;
           --left)
        bar += "█";
      table.add({format_duration(bin.from_ns), format_duration(bin.below_ns),
                 with_commas(bin.calls),
                 align_left(bar.empty() ? "▏" : bar, static_cast<size_t>(longest_bar))});
    }
    table.print(out_);
  }

  void add_layer_shares(Table& table, const Row& row, const analyze::Focus& focus) {
    const auto shares = shares_of(focus.layers);
    table.add_line("");
    table.add({"BY LAYER", "", "", "TIME", "%"}, Style::kDim);
    for (const trace::LayerState& state : model_.contents().layers) {
      const auto index = static_cast<size_t>(state.layer);
      table.add({std::string(layer_name(state.layer)), state.recorded ? "" : "not recorded", "",
                 focus.layers[index] == 0
                     ? "-"
                     : marks_.text({.ticks = focus.layers[index], .over_threads = row.threads > 1}),
                 shares[index]});
    }
  }

  void add_relative(Table& table, const Row& row, const analyze::Relative& relative,
                    analyze::CalleeId timed, std::string remark) {
    table.add({label(relative.callee), std::move(remark), with_commas(relative.calls),
               marks_.text({timed, relative.ticks, relative.calls, relative.untimed_calls > 0,
                            row.threads > 1}),
               model_.callee(timed).instant ? "-" : percent(relative.ticks, row.total)});
  }

  void add_parents(Table& table, const Row& row, const analyze::Focus& focus) {
    table.add_line("");
    table.add({"PARENTS", "CALLED AT", "CALLS", "TIME", "%"}, Style::kDim);
    const std::vector<analyze::Caller> callers = analyze::callers_by_line(model_, focus);
    for (size_t index = 0; index < std::min(callers.size(), most_rows_); ++index) {
      add_relative(table, row, callers[index], row.callee, short_source(callers[index].source));
    }
    if (callers.size() > most_rows_) table.add({left_out(callers.size())}, Style::kDim);
  }

  void add_children(Table& table, const Row& row, const analyze::Focus& focus) {
    if (focus.children.empty()) return;
    table.add_line("");
    table.add({"CHILDREN", "LAYER", "CALLS", "TIME", "%"}, Style::kDim);
    for (size_t index = 0; index < std::min(focus.children.size(), most_rows_); ++index) {
      const analyze::Relative& child = focus.children[index];
      add_relative(table, row, child, child.callee,
                   std::string(layer_name(model_.callee(child.callee).layer)));
    }
    if (focus.children.size() > most_rows_)
      table.add({left_out(focus.children.size())}, Style::kDim);
    table.add({"(self)", "", "", time_of(row, row.self), percent(row.self, row.total)});
  }

  Output& out_;
  const analyze::Scope& scope_;
  const analyze::Model& model_;
  const analyze::Profile& profile_;
  size_t most_rows_;
  bool whole_names_;
  SumMarks marks_;
};

}  // namespace

void print_profile(Output& out, const analyze::Scope& scope, const analyze::Profile& profile,
                   size_t most_rows, bool whole_names) {
  print_group_title(out, scope, profile.threads);
  ProfileText text(out, scope, profile, most_rows, whole_names);
  scope.has_function() ? text.print_functions() : text.print_layers();
}

}  // namespace sonde::report
