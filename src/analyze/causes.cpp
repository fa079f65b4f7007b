// The excess is worked out on self times, path by path, so that the causes never overlap. But a
// path's end is seldom what a person would act on: nobody mends `futex > sched:blocked`, or the
// 40 functions below a rare branch. So each piece gets a kind and an anchor further up, such as the
// lock's call or the branch's first, and pieces that are small on their own move up until they
// meet.
#include "analyze/causes.h"

#include <algorithm>
#include <map>

namespace sonde::analyze {
namespace {

constexpr size_t kMostCauses = 6;
constexpr size_t kNone = SIZE_MAX;
// Without the kernel's word, a call named like a wait is one if it takes this long.
constexpr uint64_t kShortestWaitNs = 2000;

uint64_t beyond(uint64_t value, uint64_t base) { return value - std::min(value, base); }

uint64_t total_of(const Anatomy& anatomy) {
  uint64_t total = 0;
  for (const Part& part : anatomy) total += part.self + part.pause;
  return total;
}

std::optional<Kind> kind_of_wait(Nature nature) {
  if (nature == Nature::kLock) return Kind::kLockWait;
  if (nature == Nature::kSleep) return Kind::kSleep;
  if (nature >= Nature::kPoll && nature <= Nature::kOutput) return Kind::kInputOutput;
  return std::nullopt;
}

}  // namespace

class Baseline::Comparison {
 public:
  Comparison(const Baseline& baseline, const Anatomy& slow)
      : baseline_(baseline), model_(baseline.model_), slow_(slow), whole_(baseline.is_like(slow)) {
    nodes_.reserve(slow.size());
    for (size_t at = 0; at < slow.size(); ++at) add_node(at);
  }

  std::vector<Cause> causes() {
    // Children first, since what they hold tells why their parent's own code took longer.
    for (size_t at = nodes_.size(); at-- > 0;) add_pieces(at);
    std::vector<Cause> all;
    uint64_t sum = 0;
    while (!pieces_.empty()) {
      auto piece = pieces_.extract(std::prev(pieces_.end()));
      const auto [at, kind] = piece.key();
      if (at != 0 && piece.mapped().excess < by_kind_[kind] / 5) {
        pieces_[{nodes_[at].parent, kind}].add(piece.mapped());
      } else {
        all.push_back(cause_of(at, kind, piece.mapped()));
        sum += all.back().excess;
      }
    }
    std::ranges::stable_sort(all, std::greater(), &Cause::excess);
    // One long preemption must not hide what would have made the call slow anyway.
    const uint64_t least = std::clamp(whole_ ? sum : 10 * baseline_.total_, sum / 100, sum / 10);
    while (all.size() > kMostCauses || (all.size() > 1 && all.back().excess < least))
      all.pop_back();
    return all;
  }

 private:
  // Its indices are those of the anatomy. All but `parent` may be the node's own.
  struct Node {
    size_t parent = 0;
    Usual usual;
    Nature nature = Nature::kWork;
    size_t function = 0;     // The innermost.
    size_t syscall = kNone;  // Inside that.
    size_t wait = kNone;     // The outermost that is named like one.
    size_t event = kNone;    // The innermost fault, interrupt or preemption.
    size_t rare = kNone;     // The outermost that a typical call lacks.
    size_t more = kNone;     // The outermost that it has fewer of.
    uint64_t excess_below = 0;
    uint64_t fault_excess = 0;  // Of its children.
    size_t multiplied_child = kNone;
  };

  struct Piece {
    uint64_t excess = 0;
    uint64_t events = 0;
    uint64_t typical_events = 0;
    uint64_t major_faults = 0;
    uint64_t largest = 0;
    size_t source = 0;  // The node that gave the largest share.

    void add(const Piece& other) {
      excess += other.excess;
      events += other.events;
      typical_events += other.typical_events;
      major_faults += other.major_faults;
      if (other.largest > largest)
        std::tie(largest, source) = std::tie(other.largest, other.source);
    }
  };

  [[nodiscard]] CalleeId callee_at(size_t at) const {
    return at == 0 ? baseline_.function_ : baseline_.paths_.last(slow_[at].path);
  }

  [[nodiscard]] bool is_multiplied(size_t at) const {
    const uint64_t usual = nodes_[at].usual.calls;
    return usual > 0 && slow_[at].calls > usual + usual / 5;
  }

  void add_node(size_t at) {
    Node& node = nodes_.emplace_back();
    const PathId path = slow_[at].path;
    if (const auto usual = baseline_.usual_.find(path);
        usual != baseline_.usual_.end() && !whole_) {
      node.usual = usual->second;
    }
    const Callee& callee = model_.callee(callee_at(at));
    const auto [nature, is_new] = baseline_.natures_.try_emplace(callee_at(at));
    node.nature = is_new ? nature->second = nature_of(callee) : nature->second;
    if (at == 0) {
      if (kind_of_wait(node.nature)) node.wait = 0;
      if (callee.layer == Layer::kSyscall) node.syscall = 0;
      if (is_multiplied(0)) node.more = 0;
      return;
    }
    const auto above =
        std::ranges::lower_bound(slow_, baseline_.paths_.parent(path), {}, &Part::path);
    node.parent = static_cast<size_t>(above - slow_.begin());
    const Node& parent = nodes_[node.parent];

    const bool is_function = callee.layer < Layer::kSyscall;
    const bool is_event = node.nature >= Nature::kPreemption && node.nature <= Nature::kFault;
    const auto first = [&](size_t outer, bool here) { return outer == kNone && here ? at : outer; };
    node.function = is_function ? at : parent.function;
    node.syscall = is_function ? kNone : first(parent.syscall, callee.layer == Layer::kSyscall);
    node.wait = first(parent.wait, kind_of_wait(node.nature).has_value());
    node.event = is_event ? at : is_function ? kNone : parent.event;
    const bool is_call = callee.layer < Layer::kKernel;
    node.rare = first(parent.rare, is_call && node.usual.calls == 0 && !whole_);
    node.more = first(parent.more, is_call && is_multiplied(at));
  }

  void add(size_t anchor, Kind kind, Piece piece, size_t source) {
    if (piece.excess == 0) return;
    piece.largest = piece.excess;
    piece.source = source;
    pieces_[{anchor, kind}].add(piece);
    by_kind_[kind] += piece.excess;
  }

  void add_pieces(size_t at) {
    const Node& node = nodes_[at];
    const Part& part = slow_[at];
    uint64_t excess = beyond(part.self, node.usual.self);
    Node& parent = nodes_[node.parent];
    if (at != 0) {
      parent.excess_below += node.excess_below + excess;
      if (node.nature == Nature::kFault) parent.fault_excess += excess;
      if (node.more == at &&
          (parent.multiplied_child == kNone || part.calls > slow_[parent.multiplied_child].calls)) {
        parent.multiplied_child = at;
      }
    }
    add(node.function, Kind::kTracer, {part.pause}, at);
    if (node.event != kNone) return add_event(at, excess);
    if (node.nature == Nature::kBlocking) return add_blocked(at, excess);

    // The way into the kernel and back lies outside a fault's span, and is shorter than it.
    const uint64_t around_faults = std::min(excess, node.fault_excess);
    add(node.function, Kind::kPageFaults, {around_faults}, kNone);
    add_running(at, excess - around_faults);
  }

  void add_event(size_t at, uint64_t excess) {
    const Node& node = nodes_[at];
    const Nature nature = nodes_[node.event].nature;
    const Kind kind = nature == Nature::kFault        ? Kind::kPageFaults
                      : nature == Nature::kPreemption ? Kind::kPreemption
                                                      : Kind::kInterrupts;
    const Part& part = slow_[at];
    add(node.function, kind,
        at == node.event ? Piece{excess, part.calls, node.usual.calls, part.major_faults}
                         : Piece{excess},
        node.event);
  }

  // A library call stands for the system call inside it.
  [[nodiscard]] size_t anchor_of_wait(const Node& node) const {
    if (node.wait != kNone && node.wait <= node.function) return node.wait;
    const bool in_library = model_.callee(callee_at(node.function)).layer == Layer::kLibrary;
    return in_library || node.syscall == kNone ? node.function : node.syscall;
  }

  void add_blocked(size_t at, uint64_t excess) {
    const Node& node = nodes_[at];
    const uint64_t delay_ns = beyond(slow_[at].wake_delay_ns, node.usual.wake_delay_ns);
    const uint64_t late = std::min(excess, least_ticks(model_, delay_ns));
    const Kind kind = node.wait == kNone ? Kind::kBlocked : *kind_of_wait(nodes_[node.wait].nature);
    add(anchor_of_wait(node), Kind::kLateWakeUp, {late}, at);
    add(anchor_of_wait(node), kind, {excess - late}, at);
  }

  void add_running(size_t at, uint64_t excess) {
    const Node& node = nodes_[at];
    const Part& part = slow_[at];
    if (node.more != kNone && node.more < node.rare && node.usual.calls > 0) {
      const double each =
          static_cast<double>(node.usual.self) / static_cast<double>(node.usual.calls);
      const double due = each * static_cast<double>(beyond(part.calls, node.usual.calls));
      // Calls that are too short for the clock may well have a typical time of 0.
      const bool tiny = model_.to_ns(part.self / part.calls) < 200;
      if (tiny || due * 3 >= static_cast<double>(excess)) {
        return add(node.more, Kind::kMoreCalls, {excess}, at);
      }
    }
    if (node.wait != kNone) {
      const Kind kind = *kind_of_wait(nodes_[node.wait].nature);
      if (node.syscall != kNone || model_.to_ns(part.self / part.calls) >= kShortestWaitNs) {
        return add(anchor_of_wait(node), kind, {excess}, at);
      }
    }
    if (node.rare != kNone) return add(node.rare, Kind::kRarePath, {excess}, at);
    // The loop around the calls.
    if (const size_t child = node.multiplied_child; child != kNone) {
      const uint64_t rounds = slow_[child].calls - nodes_[child].usual.calls;
      if (excess <= node.excess_below || model_.to_ns(excess / rounds) < 200) {
        return add(child, Kind::kMoreCalls, {excess}, at);
      }
    }
    add(node.syscall == kNone ? node.function : anchor_of_wait(node), Kind::kOwnCode, {excess}, at);
  }

  [[nodiscard]] Cause cause_of(size_t at, Kind kind, const Piece& piece) const {
    Cause cause{.kind = kind,
                .path = baseline_.paths_.callees(slow_[at].path),
                .excess = piece.excess,
                .calls = slow_[at].calls,
                .typical_calls = nodes_[at].usual.calls};
    if (const size_t rare = nodes_[at].rare; rare != kNone) {
      cause.rare = callee_at(rare);
      cause.rare_calls = slow_[rare].calls;
    }
    if (piece.source == kNone || kind == Kind::kTracer) return cause;
    const Node& source = nodes_[piece.source];
    if (source.event != kNone) {
      cause.event = callee_at(source.event);
      cause.calls = piece.events;
      cause.typical_calls = piece.typical_events;
      cause.major_faults = piece.major_faults;
    } else if (source.syscall != kNone) {
      cause.file = trace::parse_detail(slow_[source.syscall].longest.detail).file;
    }
    if (source.nature == Nature::kBlocking || source.nature == Nature::kPreemption) {
      cause.off_cpu = slow_[piece.source].longest;
    }
    return cause;
  }

  const Baseline& baseline_;
  const Model& model_;
  const Anatomy& slow_;
  bool whole_;
  std::vector<Node> nodes_;
  std::map<std::pair<size_t, Kind>, Piece> pieces_;  // By anchor.
  std::map<Kind, uint64_t> by_kind_;
};

Baseline::Baseline(const Model& model, const Paths& paths, const std::vector<Anatomy>& typical,
                   CalleeId function)
    : model_(model), paths_(paths), function_(function) {
  std::unordered_map<PathId, std::vector<const Part*>> by_path;
  for (const Anatomy& anatomy : typical) {
    for (const Part& part : anatomy) by_path[part.path].push_back(&part);
  }
  for (const auto& [path, parts] : by_path) {
    const auto median = [&, &found = parts](uint64_t Part::*field) {
      std::vector<uint64_t> values(typical.size() - found.size());
      for (const Part* part : found) values.push_back(part->*field);
      std::ranges::sort(values);
      return values[values.size() / 2];
    };
    usual_[path] = {median(&Part::calls), median(&Part::self), median(&Part::wake_delay_ns)};
    total_ += usual_[path].self;
  }
}

bool Baseline::is_like(const Anatomy& slow) const {
  return usual_.empty() || total_of(slow) <= total_ + total_ / 20;
}

std::vector<Cause> Baseline::causes(const Anatomy& slow) const {
  return Comparison(*this, slow).causes();
}

std::vector<Cause> places_of(const Paths& paths, const Anatomy& anatomy,
                             const std::vector<bool>& counted) {
  std::vector<const Part*> parts;
  for (const Part& part : anatomy) {
    if (part.path != kOwnPath && counted[paths.last(part.path)]) parts.push_back(&part);
  }
  std::ranges::stable_sort(parts, std::greater(), &Part::calls);
  parts.resize(std::min(parts.size(), kMostCauses));
  std::vector<Cause> places;
  for (const Part* part : parts) {
    places.push_back({.kind = Kind::kCounted,
                      .path = paths.callees(part->path),
                      .excess = part->self,
                      .calls = part->calls});
  }
  return places;
}

}  // namespace sonde::analyze
