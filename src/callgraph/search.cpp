#include "callgraph/search.h"

#include <algorithm>
#include <queue>

namespace sonde::callgraph {

std::vector<uint32_t> distances(const Graph& graph, const Nodes& starts, bool backwards,
                                const EdgeFilter& allowed) {
  std::vector<uint32_t> distance(graph.nodes.size(), kNone);
  Nodes queue = starts;
  for (const NodeId id : starts) distance[id] = 0;
  for (size_t i = 0; i < queue.size(); ++i) {
    const NodeId at = queue[i];
    for (const EdgeId id : backwards ? graph.callers_of(at) : graph.calls_of(at)) {
      const Edge& edge = graph.edges[id];
      const NodeId next = backwards ? edge.caller : edge.callee;
      if (distance[next] != kNone || !allowed(edge)) continue;
      distance[next] = distance[at] + 1;
      queue.push_back(next);
    }
  }
  return distance;
}

// The number of paths grows exponentially, but each node's distance to the goal is known. So the
// search goes straight to the next shortest, and only a node that is already on the path can
// mislead it. For that there is an allowance.
FoundPaths shortest_paths(const Graph& graph, const Nodes& starts, const Nodes& goals, size_t most,
                          const EdgeFilter& allowed) {
  constexpr size_t kMostSteps = 1 << 20;
  struct Step {
    uint32_t before;
    EdgeId edge;
    NodeId node;
    uint32_t length;
  };
  const std::vector<uint32_t> left = distances(graph, goals, true, allowed);
  std::vector<Step> steps;
  // By the whole length, then the nearest to its goal, then the oldest.
  using Key = std::tuple<uint32_t, uint32_t, uint32_t>;
  std::priority_queue<Key, std::vector<Key>, std::greater<>> queue;
  const auto push = [&](Step step) {
    if (left[step.node] == kNone) return;
    queue.emplace(step.length + left[step.node], left[step.node], steps.size());
    steps.push_back(step);
  };
  for (const NodeId id : starts) push({kNone, kNone, id, 0});

  FoundPaths found;
  std::vector<uint32_t> passed(graph.nodes.size(), kNone);  // By the step in hand, if it is that.
  for (size_t work = 0; !queue.empty();) {
    const uint32_t index = std::get<2>(queue.top());
    queue.pop();
    const Step step = steps[index];
    const bool arrived = left[step.node] == 0 && step.length > 0;
    const bool spent = steps.size() > kMostSteps || work > 64 * kMostSteps;
    if ((arrived && found.paths.size() == most) || (spent && !found.paths.empty())) {
      found.more = true;
      break;
    }
    Edges path;
    for (uint32_t at = index; at != kNone; at = steps[at].before) {
      passed[steps[at].node] = index;
      if (steps[at].edge != kNone) path.push_back(steps[at].edge);
    }
    work += path.size();
    if (arrived) {
      found.paths.emplace_back(path.rbegin(), path.rend());
      continue;
    }
    for (const EdgeId id : graph.calls_of(step.node)) {
      const Edge& edge = graph.edges[id];
      if ((passed[edge.callee] == index && left[edge.callee] != 0) || !allowed(edge)) continue;
      passed[edge.callee] = index;  // A call and a jump to the same function are one way.
      push({index, id, edge.callee, step.length + 1});
    }
  }
  return found;
}

// Tarjan's algorithm, without recursion of its own.
std::vector<Nodes> find_cycles(const Graph& graph, const Nodes& starts, const EdgeFilter& allowed) {
  constexpr uint32_t kDone = kNone;
  struct Frame {
    NodeId node;
    uint32_t number;
    size_t next = 0;
    bool calls_itself = false;
  };
  std::vector<Nodes> cycles;
  std::vector<uint32_t> low(graph.nodes.size());
  std::vector<Frame> frames;
  Nodes open;
  uint32_t count = 0;
  const auto visit = [&](NodeId id) {
    low[id] = ++count;
    frames.push_back({id, count});
    open.push_back(id);
  };
  for (const NodeId start : starts) {
    if (low[start] == 0) visit(start);
    while (!frames.empty()) {
      Frame& frame = frames.back();
      if (const std::span calls = graph.calls_of(frame.node); frame.next < calls.size()) {
        const Edge& edge = graph.edges[calls[frame.next]];
        if (allowed(edge) && low[edge.callee] == 0) {
          visit(edge.callee);  // The edge is looked at again afterwards.
          continue;
        }
        ++frame.next;
        if (!allowed(edge)) continue;
        frame.calls_itself = frame.calls_itself || edge.callee == frame.node;
        low[frame.node] = std::min(low[frame.node], low[edge.callee]);
        continue;
      }
      if (low[frame.node] == frame.number) {
        const auto first = std::find(open.rbegin(), open.rend(), frame.node).base() - 1;
        Nodes members(first, open.end());
        open.erase(first, open.end());
        for (const NodeId id : members) low[id] = kDone;
        if (members.size() > 1 || frame.calls_itself) cycles.push_back(std::move(members));
      }
      frames.pop_back();
    }
  }
  std::ranges::stable_sort(cycles, std::greater(), &Nodes::size);
  return cycles;
}

}  // namespace sonde::callgraph
