#include "report/diff_text.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/duration.h"
#include "base/nanoseconds.h"
#include "base/text.h"
#include "base/wording.h"
#include "report/caveats.h"
#include "report/common.h"
#include "report/layout.h"
#include "report/path_limit.h"

namespace sonde::report {
namespace {

using analyze::Both;
using analyze::Change;
using analyze::DiffRow;
using analyze::kNew;
using analyze::kNoMatch;
using analyze::kOld;
using analyze::kSides;
using analyze::MatchId;
using analyze::Presence;
using analyze::Side;
using Cells = std::vector<std::string>;

constexpr size_t kDefaultRows = 10;

std::string time(double ns) { return format_duration(rounded(std::abs(ns))); }

// "31% slower", "2.5× faster". A percentage is of the old figure.
std::string in_words(Both<double> values, std::string_view up, std::string_view down) {
  const std::string_view word = values[kNew] > values[kOld] ? up : down;
  const auto [low, high] = std::minmax(values[kOld], values[kNew]);
  if (low < 1 || high < low * 1.01) return std::string(word);
  const double ratio = high / low;
  if (ratio < 1.995) return fmt::format("{:.0f}% {}", (high - low) / values[kOld] * 100, word);
  return fmt::format("{:.{}f}× {}", ratio, ratio < 10 ? 1 : 0, word);
}

std::string speed(const Change& change) { return in_words(change.values, "slower", "faster"); }

std::string effect(double growth) {
  return std::abs(growth) < 1 ? "" : time(growth) + (growth > 0 ? " slower" : " faster");
}

class DiffText {
 public:
  DiffText(Output& out, const analyze::Diff& diff, const analyze::Filter& filter, View view,
           const DiffOptions& options)
      : out_(out),
        diff_(diff),
        filter_(filter),
        options_(options),
        most_rows_(view.limit(options.top, kDefaultRows)),
        all_(view.all) {}

  void print() {
    for (const Side side : kSides) print_trace(side);
    if (!diff_.has_all_paths) print_paragraph(out_, "Note: ", Style::kWarning, path_limit_text());
    print_verdict();
    for (const DiffRow& row : diff_.rows) {
      if (row.is_target) print_target(row);
    }
    print_culprits();
    print_tails();
    print_counts();
    print_callers();
    print_paths();
    print_layers();
    print_unknown();
    print_noise();
  }

 private:
  [[nodiscard]] std::string name(MatchId id) const { return printable(diff_.callee(id).label()); }
  [[nodiscard]] std::string layer(MatchId id) const {
    return std::string(layer_name(diff_.callee(id).layer));
  }

  void print_trace(Side side) {
    const analyze::Model& model = *diff_.models[side];
    out_.print("{} {}: {}, {}, {}\n", out_.styled(Style::kBold, side == kOld ? "OLD" : "NEW"),
               printable(options_.paths[side]),
               cut_middle(printable(command_of(model.contents())), out_.width() / 2),
               format_duration(length_ns(model)),
               count_of(model.contents().threads.size(), "thread"));
    print_caveats(out_, Format::kText, model.contents());
  }

  [[nodiscard]] std::string count_change(const DiffRow& row) const {
    const bool unbuilt = diff_.matches[row.match].not_in_build;
    if (row.presence == Presence::kCame) return unbuilt ? "new in the build" : "new";
    if (row.presence == Presence::kWent) return unbuilt ? "removed or inlined" : "gone";
    return in_words({static_cast<double>(row.figures[kOld].calls),
                     static_cast<double>(row.figures[kNew].calls)},
                    "more", "fewer");
  }

  // The rows are sorted by blame, so the first one is the news.
  [[nodiscard]] std::string news() const {
    if (diff_.rows.empty()) return "";
    const DiffRow& row = diff_.rows.front();
    const std::string who = elide(diff_.callee(row.match).label(), out_.width() / 2);
    if (row.own) return fmt::format("{} is {} in its own time.", who, speed(*row.own));
    if (row.whole_in != kNoMatch) {
      return fmt::format("{} is {}, most of it in {}.", who, speed(*row.whole),
                         row.whole_in == row.match ? "itself" : diff_.callee(row.whole_in).label());
    }
    if (row.calls_changed && analyze::matters(row.effect, 0)) {
      return fmt::format("{} has {} instead of {}, which makes the run {}.", who,
                         count_of(row.figures[kNew].calls, "call"),
                         with_commas(row.figures[kOld].calls), effect(row.effect));
    }
    if (row.tail)
      return fmt::format("{} is {} in its {}.", who, speed(*row.tail), row.tail->measure);
    if (row.whole) return fmt::format("{} is {}, with its callees.", who, speed(*row.whole));
    if (row.total) return fmt::format("{} is {} in total.", who, speed(*row.total));
    return "";
  }

  void print_verdict() {
    out_.write("\n");
    if (diff_.counted_rows > 0) {
      out_.print("{}\n", out_.styled(Style::kBold,
                                     "Functions were not timed, or not in the same mode, so only "
                                     "their calls are compared."));
    }
    if (const std::string text = news(); !text.empty()) {
      return print_paragraph(out_, "Largest change: ", Style::kBold, text);
    }
    if (diff_.counted_rows > 0) return;
    out_.print("{}\n", out_.styled(Style::kBold, diff_.compared_rows == 0
                                                     ? "The traces have no call in common."
                                                     : "No time changed by more than noise."));
  }

  void print_table(std::string_view title, const Cells& headings, size_t text_columns,
                   std::vector<Cells> rows) {
    if (rows.empty()) return;
    out_.print("\n{}\n", out_.styled(Style::kBold, title));
    Table table(headings, text_columns, all_);
    table.add_headings();
    const size_t shown = std::min(rows.size(), most_rows_);
    for (size_t index = 0; index < shown; ++index) table.add(std::move(rows[index]));
    if (shown < rows.size()) {
      table.add({fmt::format("… {} more (--all)", with_commas(rows.size() - shown))}, Style::kDim);
    }
    table.print(out_);
  }

  void print_target(const DiffRow& row) {
    out_.print("\n{}  {}\n", out_.styled(Style::kBold, name(row.match)), layer(row.match));
    Table table({"", "OLD", "NEW", "CHANGE"}, 1, all_);
    table.add_headings();
    const bool unknown = row.presence == Presence::kUnknown;
    const auto add = [&](std::string label, auto member, auto format, std::string verdict) {
      Cells cells = {std::move(label)};
      for (const analyze::Figures& figures : row.figures) {
        const std::optional<uint64_t> value = figures.*member;
        const bool ran = figures.calls + figures.total > 0;
        cells.push_back(value && ran ? format(*value) : "-");
      }
      cells.push_back(unknown ? "" : std::move(verdict));
      table.add(std::move(cells));
    };
    const auto word = [&](const std::optional<Change>& change) -> std::string {
      if (row.presence != Presence::kBoth) return "";
      if (!row.has_times) return "not compared";
      return !change ? "noise" : change->growth() > 0 ? "slower" : "faster";
    };
    using analyze::Figures;
    const bool same = row.figures[kOld].calls == row.figures[kNew].calls;
    add("calls", &Figures::calls, with_commas,
        row.calls_changed ? count_change(row) : std::string(same ? "same" : "noise"));
    add("total", &Figures::total, format_duration, word(row.total));
    add("self", &Figures::self, format_duration, word(row.own));
    add("mean", &Figures::mean, format_duration, word(row.whole));
    const bool in_p99 = row.tail && row.tail->measure == "p99";
    add("p99", &Figures::p99, format_duration, word(in_p99 ? row.tail : row.whole));
    add("max", &Figures::max, format_duration, word(row.tail ? row.tail : row.whole));
    table.print(out_);
  }

  [[nodiscard]] Cells cells(const DiffRow& row, std::string note, const Change& change) const {
    return {name(row.match),           layer(row.match),          std::move(note),
            time(change.values[kOld]), time(change.values[kNew]), speed(change)};
  }

  void print_culprits() {
    std::vector<Cells> rows;
    for (const DiffRow& row : diff_.rows) {
      if (!row.own && row.whole_in == kNoMatch) continue;
      const Change& change = row.own ? *row.own : *row.whole;
      const std::string place =
          row.own || row.whole_in == row.match ? "itself" : name(row.whole_in);
      rows.push_back(cells(row, change.measure == "mean" ? place + " (mean)" : place, change));
      rows.back().push_back(effect(row.effect));
    }
    print_table("Time of a typical call", {"NAME", "LAYER", "IN", "OLD", "NEW", "CHANGE", "IN ALL"},
                3, std::move(rows));
  }

  void print_tails() {
    std::vector<Cells> rows;
    for (const bool inherited : {false, true}) {
      for (const DiffRow& row : diff_.rows) {
        if (!row.tail || (row.tail_through != kNoMatch) != inherited) continue;
        rows.push_back(cells(row, inherited ? name(row.tail_through) : "itself", *row.tail));
        rows.back().emplace(rows.back().begin() + 3, row.tail->measure);
      }
    }
    print_table("Slowest calls, with the probes in them",
                {"NAME", "LAYER", "THROUGH", "TAIL", "OLD", "NEW", "CHANGE"}, 4, std::move(rows));
  }

  void print_counts() {
    std::vector<const DiffRow*> changed;
    for (const DiffRow& row : diff_.rows) {
      if (row.calls_changed) changed.push_back(&row);
    }
    std::ranges::stable_sort(changed, {},
                             [](const DiffRow* row) { return -std::abs(row->effect); });
    std::vector<Cells> rows;
    rows.reserve(changed.size());
    for (const DiffRow* row : changed) {
      rows.push_back({name(row->match), layer(row->match), with_commas(row->figures[kOld].calls),
                      with_commas(row->figures[kNew].calls), count_change(*row),
                      analyze::matters(row->effect, 0) ? effect(row->effect) : ""});
    }
    print_table("Number of calls", {"NAME", "LAYER", "OLD", "NEW", "CHANGE", "IN ALL"}, 2,
                std::move(rows));
  }

  void print_callers() {
    std::vector<Cells> rows;
    for (const DiffRow& row : diff_.rows) {
      if (row.total_through != kNoMatch)
        rows.push_back(cells(row, name(row.total_through), *row.total));
    }
    print_table("Total time of callers", {"NAME", "LAYER", "THROUGH", "OLD", "NEW", "CHANGE"}, 3,
                std::move(rows));
  }

  // Keeps the end of the path, which is what differs.
  [[nodiscard]] std::string path_text(const analyze::PathChange& change) const {
    constexpr size_t kWidth = 64;
    const auto step = [&](size_t index) {
      return all_ ? name(change.path[index]) : elide(name(change.path[index]), kWidth / 2 - 4);
    };
    size_t first = change.path.size() - 1;
    std::string text = step(first);
    for (; first > 0; --first) {
      std::string longer = step(first - 1) + " > " + text;
      if (!all_ && width_of(longer) + 4 > kWidth) break;
      text = std::move(longer);
    }
    return change.path.size() - first < change.depth ? "… > " + text : text;
  }

  void print_paths() {
    for (const Side side : {kNew, kOld}) {
      std::vector<Cells> rows;
      for (const analyze::PathChange& change : diff_.paths) {
        if (change.side != side) continue;
        const MatchId last = change.path.back();
        rows.push_back({path_text(change), layer(last), with_commas(change.calls),
                        diff_.callee(last).instant ? "-" : time(change.total)});
      }
      print_table(side == kNew ? "Call paths that came" : "Call paths that went",
                  {"PATH", "LAYER", "CALLS", "TOTAL"}, 2, std::move(rows));
    }
  }

  void print_layers() {
    Both<double> sum{};
    for (const analyze::LayerChange& change : diff_.layers) {
      for (const Side side : kSides) sum[side] += change.self[side];
    }
    out_.print("\n{}\n",
               out_.styled(Style::kBold, filter_.function.empty()
                                             ? "Layers"
                                             : "Layers below " + printable(filter_.function)));
    Table table({"LAYER", "OLD", "SHARE", "NEW", "SHARE", "CHANGE"}, 1, all_);
    table.add_headings();
    for (const Layer each : kLayers) {
      if (!filter_.layers.empty() && !filter_.layers.has(each)) continue;
      const analyze::LayerChange& change = diff_.layers[static_cast<size_t>(each)];
      Cells row = {std::string(layer_name(each))};
      for (const Side side : kSides) {
        row.push_back(change.compared ? time(change.self[side]) : "-");
        row.push_back(percent(static_cast<uint64_t>(change.self[side]),
                              change.compared ? static_cast<uint64_t>(sum[side]) : 0));
      }
      row.push_back(!change.compared     ? "not compared"
                    : change.growth == 0 ? "noise"
                                         : in_words(change.self, "slower", "faster"));
      table.add(std::move(row));
    }
    if (diff_.interference[kOld] + diff_.interference[kNew] > 0) {
      table.add({"interrupts, preemption", time(diff_.interference[kOld]), "",
                 time(diff_.interference[kNew]), "", "left out"},
                Style::kDim);
    }
    table.print(out_);
  }

  void print_unknown() {
    std::map<std::string_view, std::vector<MatchId>> by_reason;
    for (const DiffRow& row : diff_.rows) {
      if (row.presence == Presence::kUnknown) by_reason[row.unknown].push_back(row.match);
    }
    if (!by_reason.empty()) out_.write("\n");
    for (const auto& [reason, ids] : by_reason) {
      constexpr size_t kMostNames = 4;
      const auto label = [this](MatchId id) { return diff_.callee(id).label(); };
      print_paragraph(out_, "Not compared: ", Style::kWarning,
                      fmt::format("{} {}: {}{}", count_of(ids.size(), "row"), reason,
                                  some_of(ids, all_ ? ids.size() : kMostNames, label),
                                  all_ || ids.size() <= kMostNames ? "" : " (--all)"));
    }
  }

  void print_noise() {
    const analyze::Noise& noise = diff_.noise;
    std::string text =
        fmt::format("the times of {} of {} differ only by noise.", with_commas(diff_.noise_rows),
                    count_of(diff_.compared_rows, "row"));
    if (std::abs(noise.drift - 1) >= 0.02) {
      text += fmt::format(
          " Most functions ran {} in NEW, which is taken for the machine's doing and allowed for.",
          in_words({1e6, 1e6 * noise.drift}, "slower", "faster"));
    }
    text += fmt::format(" A change in own time has to pass {:.0f}%.",
                        100 * analyze::least_share(noise));
    if (!noise.sees_preemption) {
      text +=
          " Without the whole kernel layer in both traces, preemption counts as the program's "
          "time, so only large changes show in long or rare calls.";
    }
    if (diff_.from_statistics) {
      text += " A bounded recording keeps no time of single calls, so only large changes show.";
    }
    if (!filter_.function.empty()) {
      text += " A callee's figures cover all of its calls, also those from elsewhere.";
    }
    out_.write("\n");
    print_paragraph(out_, "Noise: ", Style::kDim, text);
  }

  Output& out_;
  const analyze::Diff& diff_;
  const analyze::Filter& filter_;
  const DiffOptions& options_;
  size_t most_rows_;
  bool all_;
};

}  // namespace

void print_diff_text(Output& out, const analyze::Diff& diff, const analyze::Filter& filter,
                     View view, const DiffOptions& options) {
  DiffText(out, diff, filter, view, options).print();
}

}  // namespace sonde::report
