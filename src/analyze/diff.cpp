#include "analyze/diff.h"

#include <algorithm>
#include <cmath>
#include <future>
#include <map>

#include "analyze/diff_blame.h"
#include "base/error.h"

namespace sonde::analyze {
namespace {

constexpr size_t kLongestPath = 64;

// Rethrows the second failure if both fail.
void try_both(const std::function<void(Side)>& attempt) {
  size_t failures = 0;
  for (const Side side : kSides) {
    try {
      attempt(side);
    } catch (const Error&) {
      if (++failures == kSides.size()) throw;
    }
  }
}

// Tids differ from run to run, so each word need only name a thread in one trace.
Both<Filter> filters_of(Both<const Model*> models, const Filter& given) {
  Both<Filter> filters = {given, given};
  for (Filter& filter : filters) {
    filter.function.clear();
    filter.layers = LayerSet::all();
    filter.threads.clear();
  }
  for (const std::string& word : given.threads) {
    try_both([&](Side side) {
      const Scope checked(*models[side], {.threads = {word}});
      filters[side].threads.push_back(word);
    });
  }
  for (const Side side : kSides) {
    if (given.threads.empty() || !filters[side].threads.empty()) continue;
    fail("--thread chooses no thread of {}. Give a name that both traces have, or a tid of each",
         side == kOld ? "OLD" : "NEW");
  }
  return filters;
}

class Comparer {
 public:
  Comparer(Both<const Model*> models, const Filter& filter)
      : models_(models), filter_(filter), matching_(match_callees(models)) {
    if (filter_.layers.empty()) filter_.layers = LayerSet::all();
    for (MatchId id = 0; id < matching_.matches.size(); ++id) rows_.push_back({.match = id});
    diff_.models = models;
    diff_.matches = matching_.matches;
    diff_.from_statistics = models[kOld]->contents().reduced || models[kNew]->contents().reduced;
  }

  Diff compare(bool with_distributions) && {
    if (!filter_.function.empty()) try_both([this](Side side) { mark_targets(side); });
    measure(with_distributions || diff_.from_statistics);
    diff_.noise = measure_noise(models_, matching_, samples_, filter_.raw);
    diff_.noise.run = std::min(nodes_[kRootNode].net[kOld], nodes_[kRootNode].net[kNew]);
    for (DiffRow& row : rows_) judge(row);
    choose_nodes();
    assign_blame(nodes_, diff_);
    judge_layers();
    find_paths();
    choose_rows();
    return std::move(diff_);
  }

 private:
  [[nodiscard]] const Match& match(MatchId id) const { return matching_.matches[id]; }
  [[nodiscard]] Layer layer_of(MatchId id) const { return match(id).callee.layer; }

  void mark_targets(Side side) {
    const Scope scope(*models_[side], {.function = filter_.function, .layers = filter_.layers});
    for (CalleeId id = 1; id < models_[side]->callees().size(); ++id) {
      if (scope.is_target(id)) rows_[matching_.of_callee[side][id]].is_target = true;
    }
  }

  // The passes share nothing that changes, so all run at once.
  void measure(bool with_profiles) {
    const Both<Filter> filters = filters_of(models_, filter_);
    const Both<Scope> scopes = {Scope(*models_[kOld], filters[kOld]),
                                Scope(*models_[kNew], filters[kNew])};
    const auto raw_scope = [&](Side side) {
      Filter filter = filters[side];
      filter.raw = true;
      return Scope(*models_[side], filter);
    };
    const Both<Scope> raw_scopes = {raw_scope(kOld), raw_scope(kNew)};
    Both<std::vector<Row>> rows;
    Both<CallTree> trees;
    std::vector<std::future<void>> passes;
    const auto start = [&](std::function<void()> pass) {
      passes.push_back(std::async(std::launch::async, std::move(pass)));
    };
    for (const Side side : kSides) {
      if (!diff_.from_statistics) {
        start([&, side] { samples_[side] = take_samples(raw_scopes[side], matching_, side); });
      }
      if (with_profiles) {
        start([&, side] {
          make_profiles(scopes[side], [&](const Profile& profile) { rows[side] = profile.rows; });
        });
      }
      start([&, side] {
        make_call_trees(scopes[side], [&](CallTree& tree) { trees[side] = std::move(tree); });
      });
    }
    for (std::future<void>& pass : passes) pass.get();

    for (const Side side : kSides) {
      for (const Row& row : rows[side]) add_figures(side, row);
      if (!with_profiles) add_figures(side, trees[side].nodes);
      if (diff_.from_statistics)
        samples_[side] = estimate_samples(*models_[side], rows[side], matching_, side);
    }
    JointTree joint = join_trees(models_, matching_, std::move(trees));
    nodes_ = std::move(joint.nodes);
    diff_.has_all_paths = joint.other_paths == kRootNode;
    complete_from_tree(with_profiles);
    if (!diff_.has_all_paths) rows_[nodes_[joint.other_paths].match].figures = {};  // It is no row.
  }

  // Where one clone calls another, their rows add up to too much, and the joint tree does not.
  void complete_from_tree(bool with_profiles) {
    const std::vector<bool> outermost = outermost_nodes(nodes_, rows_.size());
    for (const Side side : kSides) {
      std::vector<Figures> folded(rows_.size());
      std::vector<uint64_t> children(rows_.size());
      std::vector<double> kernel(rows_.size());
      for (NodeId id = 1; id < nodes_.size(); ++id) {
        const JointNode& node = nodes_[id];
        children[nodes_[node.parent].match] += node.calls[side];
        folded[node.match].calls += node.calls[side];
        if (!outermost[id]) continue;
        folded[node.match].total += static_cast<uint64_t>(node.total[side]);
        folded[node.match].net_total += node.net[side];
        kernel[node.match] += node.kernel[side];
      }
      for (DiffRow& row : rows_) {
        Figures& figures = row.figures[side];
        figures.net_calls = folded[row.match].calls;
        figures.net_total = folded[row.match].net_total;
        samples_[side][row.match].kernel_share =
            kernel[row.match] / std::max(figures.net_total, 1.0);
        const Match& matched = match(row.match);
        if (!matched.unseen.empty() || matched.interference) continue;
        if (!with_profiles) figures.total = folded[row.match].total;
        if (matched.members[side].size() > 1) {
          figures.calls = folded[row.match].calls;
          figures.total = folded[row.match].total;
        }
        samples_[side][row.match].children =
            static_cast<double>(children[row.match]) /
            static_cast<double>(std::max<uint64_t>(figures.calls, 1));
      }
    }
  }

  void add_figures(Side side, const Row& row) {
    const Model& model = *models_[side];
    Figures& figures = rows_[matching_.of_callee[side][row.callee]].figures[side];
    if (row.distribution && !model.callee(row.callee).instant) {
      // Of a function with clones, the one with the most time stands for the calls.
      if (!figures.mean || model.to_ns(row.total) > figures.total) {
        figures.mean = model.to_ns(row.distribution->mean);
        figures.p99 = model.to_ns(row.distribution->p99);
      }
      figures.max = std::max(figures.max.value_or(0), model.to_ns(row.distribution->max));
    }
    figures.calls += row.calls;
    figures.total += model.to_ns(row.total);
    figures.self += model.to_ns(row.self);
    figures.untimed_calls += row.untimed_calls;
  }

  void add_figures(Side side, const std::vector<TreeNode>& tree) {
    for (const TreeNode& node : tree) {
      Figures& figures = rows_[matching_.of_callee[side][node.callee]].figures[side];
      figures.calls += node.weight.calls;
      figures.self += models_[side]->to_ns(node.weight.self);
      figures.untimed_calls += node.weight.untimed_calls;
    }
  }

  // Whether the side with fewer calls may just have failed to record the rest.
  [[nodiscard]] bool may_be_lost(Layer layer, Both<uint64_t> calls) const {
    const Side fewer = calls[kOld] < calls[kNew] ? kOld : kNew;
    const trace::Contents& contents = models_[fewer]->contents();
    return !contents.complete() ||
           calls[other(fewer)] - calls[fewer] <= contents.lost_events[static_cast<size_t>(layer)];
  }

  [[nodiscard]] bool counts_differ(MatchId id, Both<uint64_t> calls) const {
    return count_changed(layer_of(id), calls) && !may_be_lost(layer_of(id), calls);
  }

  // The probes of two modes disturb a function too differently.
  [[nodiscard]] bool has_times(Layer layer) const {
    const trace::Timing timing = models_[kOld]->contents().clock.timing;
    return layer >= Layer::kSyscall ||
           (timing != trace::Timing::kNone && timing == models_[kNew]->contents().clock.timing);
  }

  void judge(DiffRow& row) const {
    const Match& matched = match(row.match);
    const Both<uint64_t> calls = {row.figures[kOld].calls, row.figures[kNew].calls};
    const auto ran = [&](Side side) { return calls[side] > 0 || row.figures[side].total > 0; };
    row.unknown = matched.unseen;
    row.has_times = has_times(matched.callee.layer);
    if (row.unknown.empty() && !matched.interference && ran(kOld) != ran(kNew)) {
      row.presence = ran(kNew) ? Presence::kCame : Presence::kWent;
      if (calls[kOld] != calls[kNew] && may_be_lost(matched.callee.layer, calls)) {
        row.unknown = fmt::format("perhaps among what {} lost", ran(kNew) ? "OLD" : "NEW");
      }
    }
    if (!row.unknown.empty()) row.presence = Presence::kUnknown;
    if (row.presence == Presence::kUnknown || matched.interference) return;
    row.calls_changed =
        counts_differ(row.match, {row.figures[kOld].net_calls, row.figures[kNew].net_calls});
    if (!row.has_times) return;
    const Evidence evidence{matched.callee.layer,
                            {&samples_[kOld][row.match], &samples_[kNew][row.match]}};
    row.own = judge_own(diff_.noise, evidence);
    row.whole = judge_whole(diff_.noise, evidence);
    row.tail = judge_tail(diff_.noise, evidence);
  }

  void choose_nodes() {
    for (NodeId id = 0; id < nodes_.size(); ++id) {
      JointNode& node = nodes_[id];
      node.calls_changed = counts_differ(node.match, node.calls);
      node.chosen =
          filter_.function.empty() || nodes_[node.parent].chosen || rows_[node.match].is_target;
      if (!node.chosen) continue;
      for (const Side side : kSides) {
        diff_.interference[side] += node.interference[side];
        if (id != kRootNode) layer_change(layer_of(node.match)).self[side] += node.self[side];
      }
    }
  }

  LayerChange& layer_change(Layer layer) { return diff_.layers[static_cast<size_t>(layer)]; }

  void judge_layers() {
    for (const Layer layer : kLayers) {
      LayerChange& change = layer_change(layer);
      change.compared = has_times(layer) && std::ranges::all_of(models_, [&](const Model* model) {
                          return model->contents().layers[static_cast<size_t>(layer)].recorded;
                        });
      const double measured = change.self[kNew] - change.self[kOld];
      if (!matters(change.growth, change.self[kOld]) || measured * change.growth <= 0) {
        change.growth = 0;
      }
    }
  }

  void find_paths() {
    // A recursion that goes deeper makes many paths of one call, so they are told once.
    std::map<std::tuple<Side, MatchId, MatchId>, std::pair<PathChange, NodeId>> by_call;
    std::vector<bool> told(nodes_.size());
    std::vector<uint32_t> depths(nodes_.size());
    for (NodeId id = 1; id < nodes_.size(); ++id) {
      const JointNode& node = nodes_[id];
      depths[id] = depths[node.parent] + 1;
      told[id] = told[node.parent];
      if (told[id] || !node.chosen || !node.is_one_sided() || !shows(rows_[node.match]) ||
          !node.calls_changed) {
        continue;
      }
      told[id] = true;
      const Side side = node.present[kNew] ? kNew : kOld;
      auto& [change, heaviest] = by_call[{side, nodes_[node.parent].match, node.match}];
      if (change.paths++ == 0 || node.total[side] > nodes_[heaviest].total[side]) heaviest = id;
      change.side = side;
      change.calls += node.calls[side];
      change.total += node.total[side];
    }
    for (auto& [call, found] : by_call) {
      auto& [change, id] = found;
      change.depth = depths[id];
      for (; id != kRootNode && change.path.size() < kLongestPath; id = nodes_[id].parent) {
        change.path.push_back(nodes_[id].match);
      }
      std::ranges::reverse(change.path);
      diff_.paths.push_back(std::move(change));
    }
    std::ranges::stable_sort(diff_.paths, std::greater(), &PathChange::total);
  }

  [[nodiscard]] bool shows(const DiffRow& row) const {
    return row.is_target || filter_.layers.has(layer_of(row.match));
  }

  void choose_rows() {
    std::vector<bool> below_target(rows_.size(), filter_.function.empty());
    for (NodeId id = 1; id < nodes_.size(); ++id) {
      if (nodes_[id].chosen) below_target[nodes_[id].match] = true;
    }
    for (DiffRow& row : std::exchange(diff_.rows, {})) {
      const auto ran = [](const Figures& figures) { return figures.calls + figures.total > 0; };
      if (!shows(row) || !(below_target[row.match] || row.is_target) ||
          std::ranges::none_of(row.figures, ran)) {
        continue;
      }
      if (row.presence == Presence::kBoth) {
        ++(row.has_times ? diff_.compared_rows : diff_.counted_rows);
        diff_.noise_rows += row.has_times && !row.time_changed() ? 1 : 0;
      }
      diff_.rows.push_back(std::move(row));
    }
    if (!filter_.function.empty() && std::ranges::none_of(diff_.rows, &DiffRow::is_target)) {
      fail("`{}` was not called in either trace, within the chosen threads and time",
           filter_.function);
    }
    std::ranges::stable_sort(diff_.rows, {}, [](const DiffRow& row) {
      const auto total = row.figures[kNew].net_total;
      if (row.own || matters(row.effect, 0)) {
        return std::pair(0, -std::abs(row.effect));
      }
      if (row.tail && row.tail_through == kNoMatch) {
        return std::pair(1, -std::abs(row.tail->growth()));
      }
      if (row.time_changed()) return std::pair(2, total);  // Callees come before their callers.
      return std::pair(row.calls_changed ? 3 : 4, -total);
    });
  }

  Both<const Model*> models_;
  Filter filter_;
  Matching matching_;
  Both<std::vector<Samples>> samples_;
  Diff diff_;
  std::vector<JointNode>& nodes_ = diff_.nodes;
  std::vector<DiffRow>& rows_ = diff_.rows;  // By match, until choose_rows().
};

}  // namespace

Diff compare(Both<const Model*> models, const Filter& filter, bool with_distributions) {
  return Comparer(models, filter).compare(with_distributions);
}

}  // namespace sonde::analyze
