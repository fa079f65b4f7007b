// A trace names each call by its return address, which is the end of one static site. A tail call
// has only the function that jumped, and a system call or kernel event only its parent.
//
// That a site is missing from a trace means something only if the trace would have shown it. So
// "never" needs proof: both ends were watched and nothing was lost, or the caller never ran.
#include "analyze/overlay.h"

#include <algorithm>
#include <map>
#include <set>

#include "analyze/function_layer.h"
#include "callgraph/lookup.h"

namespace sonde::analyze {
namespace {

using callgraph::Edge;
using callgraph::EdgeId;
using callgraph::Graph;
using callgraph::Kind;
using callgraph::kNone;
using callgraph::NodeId;
using callgraph::Origin;
using callgraph::Role;

void raise(Seen& seen, Seen to) { seen = std::max(seen, to); }

using Tally = SiteCount;  // With a node as its parent.

class Painter {
 public:
  explicit Painter(Overlay& overlay)
      : overlay_(overlay),
        graph_(overlay.graph),
        lookup_(graph_),
        static_nodes_(graph_.nodes.size()) {
    for (NodeId id = 0; id < graph_.nodes.size(); ++id) {
      const callgraph::Node& node = graph_.nodes[id];
      if (node.role == Role::kEvent) events_[{node.layer, node.name}] = id;
    }
  }

  // `images` has one for each of the trace's modules, or kNone.
  void add(const Scope& scope, std::vector<uint32_t> images, const KnownCounts& known) {
    model_ = &scope.model();
    images_ = std::move(images);
    ran_.assign(graph_.nodes.size(), false);
    find_watched();
    std::vector<NodeId> node_of_site;
    Overlay::Trace trace{&scope, std::vector<NodeId>(model_->callees().size(), kNone)};
    for (const CalleeId callee : model_->callee_of_site()) {
      node_of_site.push_back(node_for(static_cast<SiteId>(node_of_site.size())));
      trace.node_of_callee[callee] = node_of_site.back();
    }
    overlay_.traces.push_back(std::move(trace));

    std::vector<Tally> tallies = known ? known() : count_sites(scope, node_of_site);
    for (Tally& tally : tallies) {
      if (known) tally.parent = overlay_.traces.back().node_of_callee[tally.parent];
      if (!tally.timed) untimed_.insert(node_of_site[tally.site]);
    }
    // Below this stand-in, a reduced trace only names the callers of calls whose path it lacks.
    const NodeId stand_in = scope.uses_statistics() ? node_of_site[model_->other_paths()] : kNone;
    for (const Tally& tally : tallies) {
      if (stand_in == kNone || tally.parent != stand_in) place(tally, node_of_site[tally.site]);
    }
    judge_the_rest();
  }

  void finish() {
    std::vector<bool> copy_ran(graph_.outer_copies.size());
    for (size_t i = 0; i < graph_.sites.size(); ++i) {
      if (overlay_.sites[i] != Seen::kTaken) continue;
      for (uint32_t at = graph_.sites[i].copy; at != kNone; at = graph_.outer_copies[at]) {
        copy_ran[at] = true;
      }
    }
    for (size_t i = 0; i < graph_.sites.size(); ++i) {
      const Edge& edge = graph_.edges[lookup_.edge_of(i)];
      if (edge.origin == Origin::kCopy) {
        if (copy_ran[graph_.sites[i].copy]) overlay_.sites[i] = Seen::kTaken;
        // A function whose own code never ran may have run as a copy.
        raise(overlay_.nodes[edge.callee], overlay_.sites[i]);
      }
      raise(overlay_.edges[lookup_.edge_of(i)].seen, overlay_.sites[i]);
    }
  }

 private:
  NodeId named(Layer layer, const std::string& name) {
    const auto [known, is_new] = events_.try_emplace({layer, name}, graph_.nodes.size());
    if (is_new) {
      graph_.nodes.push_back(
          {name, layer < Layer::kSyscall ? Role::kMissing : Role::kEvent, layer});
      overlay_.nodes.emplace_back();
      overlay_.unwatched.push_back(false);
      ran_.push_back(false);
    }
    return known->second;
  }

  // kNone if the graph lacks it.
  [[nodiscard]] NodeId find_node(trace::FunctionRef ref) const {
    const trace::Function& function = model_->contents().function(ref);
    const uint32_t image = images_[ref.module];
    if (image == kNone) return kNone;
    return function.imported ? lookup_.import_at(image, function.address, function.symbol)
                             : lookup_.function_at(image, function.address);
  }

  NodeId node_for(trace::FunctionRef ref, Layer layer) {
    const NodeId node = find_node(ref);
    return node != kNone ? node : named(layer, model_->name_of(ref));
  }

  NodeId node_for(SiteId id) {
    if (model_->callee_of_site()[id] == kNoCallee) return kNone;
    const Callee& callee = model_->callee(model_->callee_of_site()[id]);
    const std::vector<trace::Site>& sites = model_->contents().sites;
    if (id < sites.size() && sites[id].function) return node_for(*sites[id].function, callee.layer);
    const NodeId host = callee.location ? lookup_.function_at(images_[callee.location->module],
                                                              callee.location->address)
                                        : kNone;
    if (host != kNone) return host;
    return named(callee.layer, callee.name);
  }

  [[nodiscard]] bool is_whole(Layer layer) const {
    const trace::Contents& contents = model_->contents();
    return contents.complete() && contents.layers[static_cast<size_t>(layer)].recorded &&
           contents.lost_events[static_cast<size_t>(layer)] == 0 &&
           // Calls of both kinds share a ring, so a loss may hold either.
           contents.lost_events[static_cast<size_t>(Layer::kUser)] == 0 &&
           contents.lost_events[static_cast<size_t>(Layer::kLibrary)] == 0;
  }

  // A module may be in a trace several times, with other probes each time.
  void find_watched() {
    watched_.assign(graph_.nodes.size(), false);
    untimed_.clear();
    watched_imports_.clear();
    std::vector<NodeId> missed;
    for (const trace::Module& module : model_->contents().modules) {
      for (uint32_t index = 0; const trace::Function& function : module.functions) {
        const NodeId node = find_node({module.id, index++});
        if (node == kNone) continue;
        const bool watched = function.state == trace::Function::State::kTraced &&
                             is_whole(layer_of(module, function.imported));
        if (function.imported) {
          if (watched) watched_imports_.insert(pair_key(images_[module.id], node));
          continue;
        }
        watched_[node] = true;
        if (!watched) missed.push_back(node);
        if (!function.reason.empty()) untimed_.insert(node);
      }
    }
    for (const NodeId node : missed) watched_[node] = false;
  }

  void mark(NodeId node) {
    ran_[node] = true;
    overlay_.nodes[node] = Seen::kTaken;
  }

  void count(EdgeId id, const Tally& tally) {
    EdgeRun& run = overlay_.edges[id];
    run.seen = Seen::kTaken;
    run.counted = true;
    run.calls += tally.calls;
    run.ns += model_->to_ns(tally.ticks);
    const Callee& callee = model_->callee(model_->callee_of_site()[tally.site]);
    run.timed =
        run.timed || (tally.timed && !callee.instant && callee.timing != trace::Timing::kNone);
    run.estimated = run.estimated || callee.timing == trace::Timing::kAdaptive;
  }

  // The instruction ran. It is also a site of the function that was inlined there.
  void take(uint32_t site, const Tally* tally) {
    const callgraph::Site& taken = graph_.sites[site];
    const auto take_one = [&](uint32_t each) {
      overlay_.sites[each] = Seen::kTaken;
      if (tally != nullptr) count(lookup_.edge_of(each), *tally);
    };
    mark(taken.holder);
    if (taken.size == 0) return take_one(site);
    for (const auto& [end, each] :
         lookup_.sites_ending_at(graph_.nodes[taken.holder].image, taken.address + taken.size)) {
      take_one(each);
    }
  }

  void add_run_edge(NodeId caller, NodeId callee, const Tally& tally) {
    const auto [known, is_new] =
        run_edges_.try_emplace(pair_key(caller, callee), graph_.edges.size());
    if (is_new) {
      graph_.edges.push_back(
          {.caller = caller, .callee = callee, .kind = Kind::kIndirect, .origin = Origin::kRun});
      overlay_.edges.emplace_back();
    }
    mark(caller);
    count(known->second, tally);
  }

  // The last of a chain of jumps from `first`, through functions whose jumps a trace does not show.
  [[nodiscard]] NodeId last_jumper(NodeId first, NodeId callee) const {
    constexpr size_t kMostJumpers = 64;
    std::vector<NodeId> chain = {first};
    for (size_t i = 0; first < static_nodes_ && i < std::min(chain.size(), kMostJumpers); ++i) {
      for (const EdgeId id : graph_.calls_of(chain[i])) {
        const Edge& edge = graph_.edges[id];
        if (edge.kind != Kind::kTail || edge.origin != Origin::kCode) continue;
        if (edge.callee == callee) return chain[i];
        if (graph_.is_own(edge.callee) &&
            (!watched_[edge.callee] || untimed_.contains(edge.callee) ||
             untimed_.contains(chain[i]))) {
          chain.push_back(edge.callee);
        }
      }
    }
    return first;
  }

  // For what has no return address: a jump or a system call.
  void link(NodeId caller, NodeId callee, const Tally& tally) {
    const bool is_event = graph_.nodes[callee].role == Role::kEvent;
    if (!is_event) caller = last_jumper(caller, callee);
    std::vector<uint32_t> sites;
    std::vector<uint32_t> pointers;
    NodeId reached = callee;
    for (const EdgeId id : caller < static_nodes_ ? graph_.calls_of(caller) : std::span<EdgeId>()) {
      const Edge& edge = graph_.edges[id];
      if (edge.origin != Origin::kCode) continue;
      const bool fits = edge.callee == callee || lookup_.may_choose(edge.callee, callee);
      for (uint32_t i = edge.first_site; i < edge.first_site + edge.site_count; ++i) {
        if (is_event ? graph_.sites[i].size != 0 : !graph_.sites[i].jumps) continue;
        if (fits) reached = edge.callee;
        if (fits || edge.kind == Kind::kIndirect) (fits ? sites : pointers).push_back(i);
      }
    }
    if (sites.empty()) {
      if (pointers.size() == 1 && !is_event) take(pointers.front(), &tally);
      return add_run_edge(caller, callee, tally);
    }
    if (reached != callee) add_run_edge(reached, callee, tally);
    if (sites.size() == 1) return take(sites.front(), &tally);
    mark(caller);
    count(lookup_.edge_of(sites.front()), tally);
    for (const uint32_t site : sites) raise(overlay_.sites[site], Seen::kUnknown);
  }

  void place(const Tally& tally, NodeId callee) {
    const std::vector<trace::Site>& sites = model_->contents().sites;
    if (callee == kNone) return;
    mark(callee);
    if (tally.site >= sites.size()) return;  // It only hosts an event.
    const trace::Site& site = sites[tally.site];
    if (site.jumper) return link(node_for(*site.jumper, Layer::kLibrary), callee, tally);
    if (site.function && site.from) {
      const auto found = lookup_.sites_ending_at(images_[site.from->module], site.from->address);
      for (const auto& [end, index] : found) {
        const Edge& edge = graph_.edges[lookup_.edge_of(index)];
        if (edge.origin != Origin::kCode || graph_.sites[index].jumps ||
            graph_.nodes[edge.callee].role == Role::kEvent) {
          continue;
        }
        return place_at(index, tally, callee);
      }
    }
    if (tally.parent == kNone) return;
    site.function ? add_run_edge(tally.parent, callee, tally) : link(tally.parent, callee, tally);
  }

  void place_at(uint32_t site, const Tally& tally, NodeId callee) {
    const Edge edge = graph_.edges[lookup_.edge_of(site)];
    if (edge.callee == callee) return take(site, &tally);
    if (edge.kind == Kind::kIndirect) {
      take(site, &tally);
      // A callback belongs to the library call that the user made, and not to some part of it.
      // If that call was not traced, it must not add to the count of the user's own indirect calls.
      const bool direct = graph_.is_own(edge.caller) || tally.parent == kNone ||
                          (graph_.is_own(tally.parent) && lookup_.has_indirect_call(tally.parent));
      return add_run_edge(direct ? edge.caller : tally.parent, callee, tally);
    }
    // What was called has jumped on, and was not seen to.
    take(site, lookup_.may_choose(edge.callee, callee) ? &tally : nullptr);
    link(edge.callee, callee, tally);
  }

  [[nodiscard]] bool would_show(const Edge& edge, const callgraph::Site& site) const {
    if (!watched_[site.holder]) return false;
    if (!ran_[site.holder]) return true;
    if (edge.origin == Origin::kCopy || edge.kind == Kind::kIndirect) return false;
    if (graph_.nodes[edge.callee].role == Role::kEvent) {
      return site.size == 0 && is_whole(Layer::kSyscall) &&
             model_->contents().layers[static_cast<size_t>(Layer::kSyscall)].reason.empty();
    }
    if (site.jumps && untimed_.contains(site.holder)) return false;
    return watched_[edge.callee] ||
           watched_imports_.contains(pair_key(graph_.nodes[site.holder].image, edge.callee));
  }

  void judge_the_rest() {
    const std::set<uint32_t> loaded(images_.begin(), images_.end());
    for (size_t i = 0; i < graph_.sites.size(); ++i) {
      const callgraph::Site& site = graph_.sites[i];
      if (!loaded.contains(graph_.nodes[site.holder].image)) continue;
      raise(overlay_.sites[i],
            would_show(graph_.edges[lookup_.edge_of(i)], site) ? Seen::kNever : Seen::kUnknown);
    }
    for (NodeId id = 0; id < static_nodes_; ++id) {
      const callgraph::Node& node = graph_.nodes[id];
      if (node.role != Role::kFunction || !loaded.contains(node.image)) continue;
      raise(overlay_.nodes[id], watched_[id] ? Seen::kNever : Seen::kUnknown);
      if (!watched_[id]) overlay_.unwatched[id] = true;
    }
  }

  Overlay& overlay_;
  Graph& graph_;
  callgraph::Lookup lookup_;
  size_t static_nodes_;
  std::map<std::pair<Layer, std::string>, NodeId> events_;
  std::unordered_map<uint64_t, EdgeId> run_edges_;

  // Of the trace in hand:
  const Model* model_ = nullptr;
  std::vector<uint32_t> images_;
  std::vector<bool> watched_;
  std::vector<bool> ran_;
  std::set<NodeId> untimed_;  // What they jump to looks like a call from their caller.
  std::set<uint64_t> watched_imports_;
};

}  // namespace

Overlay make_overlay(callgraph::Request request, const std::vector<const Scope*>& traces,
                     const KnownCounts& known_counts) {
  std::vector<std::vector<uint32_t>> files;  // For each module of each trace.
  std::map<std::tuple<std::string, std::string, uint64_t, int64_t>, uint32_t> known;
  for (const Scope* scope : traces) {
    files.emplace_back();
    for (const trace::Module& module : scope->model().contents().modules) {
      files.back().push_back(kNone);
      if (!module.path.starts_with('/')) continue;  // The vDSO has no file.
      const auto [file, is_new] =
          known.try_emplace({module.path, module.build_id, module.file_size, module.modified_ns},
                            request.files.size());
      if (is_new) {
        request.files.push_back(
            {{module.path, module.build_id, module.file_size, module.modified_ns}, true});
      }
      files.back().back() = file->second;
      if (module.is_program || !std::ranges::all_of(module.functions, &trace::Function::imported)) {
        request.files[file->second].own = true;
      }
    }
  }
  if (request.files.empty()) fail("the trace names no program, so there is no code to read");

  Overlay overlay{callgraph::build_graph(request)};
  Graph& graph = overlay.graph;
  graph.index();
  overlay.edges.resize(graph.edges.size());
  overlay.sites.resize(graph.sites.size());
  overlay.nodes.resize(graph.nodes.size());
  overlay.unwatched.resize(graph.nodes.size());
  if (traces.empty()) return overlay;

  std::vector<uint32_t> image_of_file(request.files.size(), kNone);
  for (uint32_t id = 0; id < graph.images.size(); ++id) {
    for (const uint32_t file : graph.images[id]->wanted) image_of_file[file] = id;
  }
  Painter painter(overlay);
  for (size_t i = 0; i < traces.size(); ++i) {
    for (uint32_t& file : files[i]) file = file == kNone ? kNone : image_of_file[file];
    painter.add(*traces[i], std::move(files[i]), known_counts);
  }
  painter.finish();
  graph.index();
  return overlay;
}

}  // namespace sonde::analyze
