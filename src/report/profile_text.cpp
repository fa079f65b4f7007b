#include "report/profile_text.h"

#include <algorithm>
#include <numeric>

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

// The file's name is enough beside the function's, and leaves room for it.
std::string short_source(const std::string& source) {
  return printable(source.substr(source.rfind('/') + 1));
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
        whole_names_(whole_names) {}

  void print_layers() {
    // One table, so that the columns of all layers line up.
    Table table({"NAME", "CALLS", "SELF", "%", "TOTAL", "MEAN", "MAX"}, 1, whole_names_);
    for (const Layer layer : kLayers) {
      if (scope_.filter().layers.has(layer)) add_layer(table, layer);
    }
    table.print(out_);

    const calls::ThreadTimes& times = profile_.times;
    const size_t threads = profile_.threads.size();
    out_.print("\n{} in {}{}\n", count_of(profile_.calls, "call"), time_text(model_, times.wall),
               threads > 1 ? fmt::format(", summed over {}", count_of(threads, "thread")) : "");
    out_.print("In no layer: {} ({}) outside any traced call, and {} ({}) of sonde's own pauses\n",
               time_text(model_, times.outside), percent(times.outside, times.wall),
               time_text(model_, times.tracer), percent(times.tracer, times.wall));
    if (any_untimed_) out_.print("{}\n", kUntimedFootnote);
  }

  void print_functions() {
    std::vector<const Row*> rows;
    for (const Row& row : profile_.rows) rows.push_back(&row);
    std::ranges::stable_sort(rows, std::greater(), &Row::total);
    for (size_t index = 0; index < std::min(rows.size(), most_rows_); ++index) {
      if (const Row& row = *rows[index]; row.focus) print_function(row, *row.focus);
    }
    if (rows.size() > most_rows_) out_.print("\n{}\n", left_out(rows.size()));
    if (any_untimed_) out_.print("\n{}\n", kUntimedFootnote);
  }

 private:
  [[nodiscard]] std::string label(analyze::CalleeId id) const {
    return id == analyze::kNoCallee ? "(no traced caller)" : printable(model_.callee(id).label());
  }

  [[nodiscard]] std::string left_out(size_t all) const {
    return fmt::format("… {} more (--all)", with_commas(all - most_rows_));
  }

  std::string time_of(const Row& row, uint64_t ticks) {
    any_untimed_ = any_untimed_ || row.untimed_calls > 0;
    return time_text(model_, row.callee, ticks, row.untimed_calls > 0);
  }

  std::string statistic(const Row& row, uint64_t analyze::Distribution::*member) {
    if (!row.distribution) return row.untimed_calls > 0 ? "?" : "-";
    return time_text(model_, row.callee, *row.distribution.*member, false);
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
    table.add_line(fmt::format("{}: {}, {} of the time", name, time_text(model_, whole),
                               percent(whole, profile_.times.wall)));
    table.add_headings();
    Row rest;
    size_t rest_rows = 0;
    for (size_t index = 0; const Row& row : rows) {
      // Those without a duration are few, and would always be the ones left out.
      if (index < most_rows_ || model_.callee(row.callee).instant) {
        const bool has_share = !model_.callee(row.callee).instant;
        table.add({label(row.callee), with_commas(row.calls), time_of(row, row.self),
                   has_share ? percent(row.self, whole) : "-", time_of(row, row.total),
                   statistic(row, &analyze::Distribution::mean),
                   statistic(row, &analyze::Distribution::max)});
        ++index;
      } else {
        ++rest_rows;
        rest.calls += row.calls;
        rest.self += row.self;
      }
    }
    if (rest_rows == 0) return;
    table.add({left_out(most_rows_ + rest_rows), with_commas(rest.calls),
               time_text(model_, rest.self), percent(rest.self, whole)},
              Style::kDim);
  }

  void print_function(const Row& row, const analyze::Focus& focus) {
    using analyze::Distribution;
    const Layer layer = model_.callee(row.callee).layer;
    const std::string source = model_.source_of(row.callee);
    out_.print("\n{}  {}{}\n", out_.styled(Style::kBold, label(row.callee)),
               out_.styled(style_of(layer), layer_name(layer)),
               source.empty() ? "" : "  " + printable(source));
    Table summary({"CALLS", "TOTAL", "OF ALL", "SELF", "MEAN", "MIN", "P50", "P99", "MAX"}, 0,
                  true);
    summary.add_headings();
    summary.add({with_commas(row.calls), time_of(row, row.total),
                 percent(row.total, profile_.times.wall), time_of(row, row.self),
                 statistic(row, &Distribution::mean), statistic(row, &Distribution::min),
                 statistic(row, &Distribution::p50), statistic(row, &Distribution::p99),
                 statistic(row, &Distribution::max)});
    summary.print(out_);

    Table table({"", "", "", "", ""}, 2, whole_names_);
    if (row.total > 0) add_layer_shares(table, focus);
    add_parents(table, row, focus);
    add_children(table, row, focus);
    table.print(out_);
  }

  void add_layer_shares(Table& table, const analyze::Focus& focus) const {
    const auto shares = shares_of(focus.layers);
    table.add_line("");
    table.add({"BY LAYER", "", "", "TIME", "%"}, Style::kDim);
    for (const trace::LayerState& state : model_.contents().layers) {
      const auto index = static_cast<size_t>(state.layer);
      table.add({std::string(layer_name(state.layer)), state.recorded ? "" : "not recorded", "",
                 time_text(model_, focus.layers[index]), shares[index]});
    }
  }

  void add_relative(Table& table, const Row& row, const analyze::Relative& relative,
                    analyze::CalleeId timed, std::string remark) {
    any_untimed_ = any_untimed_ || relative.untimed_calls > 0;
    table.add({label(relative.callee), std::move(remark), with_commas(relative.calls),
               time_text(model_, timed, relative.ticks, relative.untimed_calls > 0),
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
  bool any_untimed_ = false;
};

}  // namespace

void print_profile(Output& out, const analyze::Scope& scope, const analyze::Profile& profile,
                   size_t most_rows, bool whole_names) {
  print_group_title(out, scope, profile.threads);
  ProfileText text(out, scope, profile, most_rows, whole_names);
  scope.has_function() ? text.print_functions() : text.print_layers();
}

}  // namespace sonde::report
