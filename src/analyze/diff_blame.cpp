// A caller's time holds all of its callees' noise, and `main` has only one call to be judged by. So
// only what was judged a change is carried up the joint tree. A function is to blame for its own
// time, for being called more often, and for whatever its calls gained that no callee accounts
// for, as when it waits in a loop of short calls.
#include "analyze/diff_blame.h"

#include <algorithm>
#include <cmath>

namespace sonde::analyze {
namespace {

// The largest rise and the largest fall.
class Culprits {
 public:
  [[nodiscard]] MatchId towards(double growth) const { return both_[growth > 0 ? 1 : 0].match; }

  void offer(double growth, MatchId match, double handicap = 1) {
    Culprit& held = both_[growth > 0 ? 1 : 0];
    if (std::abs(growth) > held.size * handicap)
      held = {static_cast<float>(std::abs(growth)), match};
  }
  void offer(const Culprits& others) {
    offer(-others.both_[0].size, others.both_[0].match);
    offer(others.both_[1].size, others.both_[1].match);
  }

 private:
  struct Culprit {
    float size = 0;  // There are six for each node.
    MatchId match = kNoMatch;
  };

  Both<Culprit> both_;
};

// At and below a node, or all nodes of a function.
struct Below {
  double growth = 0;
  Culprits total;
  Culprits tail;
  Culprits children;  // By measured time, noise and all.

  void add(const Below& other) {
    growth += other.growth;
    total.offer(other.total);
    tail.offer(other.tail);
  }
};

double common_calls(const JointNode& node) {
  return static_cast<double>(std::min(node.calls[kOld], node.calls[kNew]));
}

// Of the calls that both traces have.
double measured_growth(const JointNode& node, Both<double> times) {
  if (common_calls(node) == 0) return 0;
  return common_calls(node) * (times[kNew] / static_cast<double>(node.calls[kNew]) -
                               times[kOld] / static_cast<double>(node.calls[kOld]));
}

// A helper may be slower for just one of its callers, so its change goes where it was measured.
class Shares {
 public:
  void add(const Change& change, const JointNode& node, Both<double> times) {
    judged_ += change.growth() * common_calls(node);
    measured_ += part(change, node, times);
  }
  [[nodiscard]] double of(const Change& change, const JointNode& node, Both<double> times) const {
    if (measured_ == 0) return change.growth() * common_calls(node);
    return judged_ * part(change, node, times) / measured_;
  }

 private:
  static double part(const Change& change, const JointNode& node, Both<double> times) {
    const double growth = measured_growth(node, times);
    return growth * change.growth() > 0 ? growth : 0;
  }

  double judged_ = 0;
  double measured_ = 0;
};

class Blamer {
 public:
  Blamer(const std::vector<JointNode>& nodes, Diff& diff)
      : nodes_(nodes),
        diff_(diff),
        rows_(diff.rows),
        outermost_(outermost_nodes(nodes, rows_.size())),
        own_shares_(rows_.size()),
        whole_shares_(rows_.size()),
        absorbs_(rows_.size()),
        at_(nodes.size()),
        of_(rows_.size()) {}

  void assign() {
    excuse_inlining();
    find_count_owners();
    for (NodeId id = 1; id < nodes_.size(); ++id) {
      const JointNode& node = nodes_[id];
      const DiffRow& row = rows_[node.match];
      if (row.own) own_shares_[node.match].add(*row.own, node, node.self);
      if (row.whole && outermost_[id]) whole_shares_[node.match].add(*row.whole, node, node.net);
    }
    for (auto id = static_cast<NodeId>(nodes_.size() - 1); id != kRootNode; --id) {
      if (nodes_[id].chosen) carry_up(id);
    }
    for (DiffRow& row : rows_) {
      if (row.presence == Presence::kBoth) conclude(row, of_[row.match]);
    }
  }

 private:
  [[nodiscard]] Layer layer_of(MatchId id) const { return diff_.callee(id).layer; }

  // A callee that is inlined in one build, or timed in one trace, moves time into its caller's own.
  void excuse_inlining() {
    std::vector<double> moved(rows_.size());
    for (const JointNode& node : nodes_) {
      if (layer_of(node.match) > Layer::kLibrary) continue;
      const Both<Figures>& figures = rows_[node.match].figures;
      if (node.is_one_sided() ||
          (figures[kOld].untimed_calls == 0) != (figures[kNew].untimed_calls == 0)) {
        moved[nodes_[node.parent].match] += node.self[kOld] - node.self[kNew];
      }
    }
    for (DiffRow& row : rows_) {
      if (!row.own || (row.whole && row.whole->growth() * row.own->growth() > 0)) continue;
      const double growth = row.own->growth() * static_cast<double>(row.figures[kNew].calls);
      absorbs_[row.match] = growth != 0 && moved[row.match] / growth > 0.5;
      if (absorbs_[row.match]) row.own.reset();
    }
  }

  // A changed count is due to the outermost call whose count changed. It may cost nothing, as in a
  // loop that waits for the clock, so its caller's time has to bear it out.
  void find_count_owners() {
    owner_.assign(nodes_.size(), kNoMatch);
    for (NodeId id = 1; id < nodes_.size(); ++id) {
      const JointNode& node = nodes_[id];
      const JointNode& parent = nodes_[node.parent];
      if (!node.calls_changed) continue;
      if (node.is_one_sided() && !parent.is_one_sided()) {
        owner_[id] = absorbs_[parent.match] ? kNoMatch : node.match;
      } else if (parent.calls_changed) {
        owner_[id] = owner_[node.parent];
      } else if (common_calls(parent) < kFewestForSpread) {
        const Both<double> times = node.parent == kRootNode ? node.total : parent.total;
        const Both<double> calls = {static_cast<double>(node.calls[kOld]),
                                    static_cast<double>(node.calls[kNew])};
        const double expected = node.net[kOld] * (calls[kNew] / std::max(calls[kOld], 1.0) - 1);
        const bool borne_out = matters(expected, node.net[kOld] * 5) &&
                               (times[kNew] - times[kOld]) / expected > 0.5 &&
                               (node.net[kNew] - node.net[kOld]) / expected > 0.5;
        if (borne_out) owner_[id] = node.match;
      }
    }
  }

  void book(Below& below, MatchId culprit, Layer layer, double growth) {
    rows_[culprit].effect += growth;
    diff_.layers[static_cast<size_t>(layer)].growth += growth;
    below.growth += growth;
    below.total.offer(growth, culprit);
  }

  void carry_up(NodeId id) {
    const JointNode& node = nodes_[id];
    DiffRow& row = rows_[node.match];
    Below& below = at_[id];
    const Layer layer = layer_of(node.match);
    if (row.own)
      book(below, row.match, layer, own_shares_[row.match].of(*row.own, node, node.self));
    if (row.whole && outermost_[id]) {
      const double growth = whole_shares_[row.match].of(*row.whole, node, node.net);
      // A mean has more noise in it, which no callee accounts for either.
      if (growth != 0 && below.growth / growth < (row.whole->measure == "mean" ? 0.1 : 0.5)) {
        const MatchId child = below.children.towards(growth);
        if (!row.own) row.whole_in = child == kNoMatch ? row.match : child;
        const double rest = below.growth / growth > 0 ? growth - below.growth : growth;
        book(below, row.match, child == kNoMatch ? layer : layer_of(child), rest);
      }
    }
    const Side more = node.calls[kNew] > node.calls[kOld] ? kNew : kOld;
    const auto calls = static_cast<double>(node.calls[more]);
    const double sign = more == kNew ? 1 : -1;
    if (owner_[id] != kNoMatch) {
      book(below, owner_[id], layer, sign * node.self[more] * (1 - common_calls(node) / calls));
    }
    // A callee that explains half of a tail keeps the blame.
    if (row.tail) below.tail.offer(row.tail->growth(), node.match, 2);
    if (node.is_one_sided() && node.calls_changed) {
      below.tail.offer(sign * node.net[more] / calls, node.match, 2);
    }
    at_[node.parent].add(below);
    at_[node.parent].children.offer(node.net[kNew] - node.net[kOld], node.match);
    if (outermost_[id]) of_[node.match].add(below);
  }

  static void conclude(DiffRow& row, const Below& below) {
    const auto unless_itself = [&](MatchId id) { return id == row.match ? kNoMatch : id; };
    const Change total{"total", {row.figures[kOld].net_total, row.figures[kNew].net_total}};
    if (matters(below.growth, total.values[kOld]) && total.growth() / below.growth > 0.5) {
      if (row.has_times) row.total = total;
      row.total_through = unless_itself(below.total.towards(below.growth));
    }
    if (row.tail) row.tail_through = unless_itself(below.tail.towards(row.tail->growth()));
  }

  const std::vector<JointNode>& nodes_;
  Diff& diff_;
  std::vector<DiffRow>& rows_;
  std::vector<bool> outermost_;
  std::vector<Shares> own_shares_;
  std::vector<Shares> whole_shares_;
  std::vector<bool> absorbs_;   // By match: its own time holds a callee's in one trace.
  std::vector<MatchId> owner_;  // By node: who is to blame for its count, if that cost time.
  std::vector<Below> at_;       // By node,
  std::vector<Below> of_;       // and by match.
};

}  // namespace

void assign_blame(const std::vector<JointNode>& nodes, Diff& diff) { Blamer(nodes, diff).assign(); }

}  // namespace sonde::analyze
