// The graph as JSON and CSV. `edges` holds only what is certain or was seen. What is possible is
// kept apart, in `indirect_calls` and `target_sets`.
#include <algorithm>
#include <charconv>
#include <cstring>

#include "report/caveats.h"
#include "report/graph.h"
#include "report/path_limit.h"

namespace sonde::report {
namespace {

using analyze::Seen;
using callgraph::Edge;
using callgraph::EdgeId;
using callgraph::kNone;
using callgraph::Node;
using callgraph::NodeId;
using callgraph::Origin;
using callgraph::Role;
using Ask = GraphOptions::Ask;

constexpr std::array<std::string_view, 3> kKinds = {"direct", "tail", "indirect"};
constexpr std::array<std::string_view, 7> kRoles = {
    "function", "inlined", "missing", "event", "address taken", "vtable slot", "ifunc"};
constexpr std::array<std::string_view, 4> kVerdicts = {"yes", "possibly", "unknown", "no"};

std::string_view seen_name(Seen seen) {
  return seen == Seen::kTaken ? "ran" : seen == Seen::kNever ? "never ran" : "unknown";
}

// An edge as JSON. A large program has a quarter of a million, so each name is escaped only once.
class EdgeText {
 public:
  explicit EdgeText(const analyze::Overlay& overlay)
      : overlay_(overlay),
        graph_(overlay.graph),
        names_(graph_.nodes.size()),
        texts_(graph_.texts.size()) {}

  // It lasts until the next.
  std::string_view of(EdgeId id) {
    const Edge& edge = graph_.edges[id];
    const analyze::EdgeRun& run = overlay_.edges[id];
    size_ = 0;
    put(R"({"caller": )", name(edge.caller), R"(, "from": )", edge.caller);
    if (graph_.nodes[edge.callee].is_set()) {
      put(R"(, "target_set": )", edge.callee);
    } else {
      put(R"(, "callee": )", edge.alias != 0 ? text(edge.alias) : name(edge.callee), R"(, "to": )",
          edge.callee, R"(, "layer": ")", layer_name(graph_.nodes[edge.callee].layer),
          R"(", "kind": ")", kKinds.at(static_cast<size_t>(edge.kind)));
      edge.origin != Origin::kRun ? put(R"(", "static": true)") : put(R"(", "static": false)");
    }
    run.known_calls() ? put(R"(, "calls": )", run.calls) : put(R"(, "calls": null)");
    if (overlay_.has_traces()) {
      run.timed ? put(R"(, "total_ns": )", run.ns) : put(R"(, "total_ns": null)");
      if (run.estimated) put(R"(, "estimated": 1)");
      put(R"(, "state": ")", state_name(overlay_, id), "\"");
    }
    if (edge.inlined()) put(R"(, "inlined": true)");
    put_position(graph_.source_of(edge));
    put(R"(, "sites": [)");
    for (uint32_t i = edge.first_site; i < edge.first_site + edge.site_count; ++i) {
      if (i > edge.first_site) put(", ");
      put(R"({"address": )", graph_.sites[i].address.value);
      put_position(graph_.sites[i].source);
      if (overlay_.has_traces()) put(R"(, "state": ")", seen_name(overlay_.sites[i]), "\"");
      put("}");
    }
    put("]}");
    return {buffer_.data(), size_};
  }

 private:
  static std::string_view cached(std::string& quoted, const std::string& plain) {
    if (quoted.empty()) quoted = Json::quoted(plain);
    return quoted;
  }
  std::string_view name(NodeId id) { return cached(names_[id], graph_.nodes[id].name); }
  std::string_view text(uint32_t id) { return cached(texts_[id], graph_.texts[id]); }

  void put_position(callgraph::Position position) {
    if (position.file != 0)
      put(R"(, "file": )", text(position.file), R"(, "line": )", position.line);
  }

  [[gnu::always_inline]] void put(const auto&... parts) { (put_one(parts), ...); }
  [[gnu::always_inline]] void put_one(std::string_view part) {
    std::memcpy(room(part.size()), part.data(), part.size());
    size_ += part.size();
  }
  void put_one(uint64_t number) {
    constexpr size_t kMostDigits = 20;
    char* const first = room(kMostDigits);
    size_ += std::to_chars(first, first + kMostDigits, number).ptr - first;
  }
  [[gnu::always_inline]] char* room(size_t size) {
    if (size_ + size > buffer_.size()) buffer_.resize(2 * (size_ + size));
    return buffer_.data() + size_;
  }

  const analyze::Overlay& overlay_;
  const callgraph::Graph& graph_;
  std::vector<std::string> names_;
  std::vector<std::string> texts_;
  std::string buffer_;
  size_t size_ = 0;
};

class Writer {
 public:
  explicit Writer(const GraphAnswer& answer)
      : answer_(answer), overlay_(answer.overlay), graph_(overlay_.graph) {}

  void write_json(Json& json) const {
    write_sources(json);
    write_answer(json);
    const callgraph::Edges& edges = answer_.subgraph.edges;
    EdgeText text(overlay_);
    json.begin_array("edges");
    for (const EdgeId id : edges) {
      if (!graph_.is_possible(graph_.edges[id])) json.verbatim(text.of(id));
    }
    json.end();
    json.begin_array("indirect_calls");
    for (const EdgeId id : edges) {
      const Edge& edge = graph_.edges[id];
      if (edge.origin != Origin::kMember && graph_.is_possible(edge)) json.verbatim(text.of(id));
    }
    json.end();
    write_sets(json);
    json.begin_array("nodes");
    for (const NodeId id : answer_.subgraph.nodes) {
      if (!graph_.nodes[id].is_set()) write_node(json, id);
    }
    json.end();
    json.end();
  }

  // Each table opens with a blank record, which gives the header.
  void write_csv(Csv& csv) const {
    switch (answer_.options.ask) {
      case Ask::kCoverage:
        write_file(csv, {});
        for (const analyze::FileCoverage& file : answer_.coverage.files) write_file(csv, file);
        return;
      case Ask::kNeverRun:
        write_node(csv, 0);
        for (const NodeId id : answer_.coverage.never_run) write_node(csv, id);
        return;
      default:
        write_row(csv, kNone);
        for (const EdgeId id : answer_.subgraph.edges) {
          if (graph_.edges[id].origin != Origin::kMember) write_row(csv, id);
        }
    }
  }

 private:
  void write_sources(Json& json) const {
    if (overlay_.has_traces()) {
      bool complete = true;
      uint64_t lost = 0;
      json.begin_array("traces");
      for (const analyze::Overlay::Trace& trace : overlay_.traces) {
        const analyze::Model& model = trace.scope->model();
        complete = complete && model.contents().complete();
        lost += analyze::lost_events(model.contents());
        json.begin_object();
        json.text("path", model.reader().name());
        write_caveats(json, model.contents());
        json.end();
      }
      json.end();
      json.boolean("complete", complete);
      json.number("lost_events", lost);
    }
    json.begin_array("modules");
    for (const std::unique_ptr<callgraph::Image>& image : graph_.images) {
      json.begin_object();
      json.text("path", image->identity.path);
      json.rare_text("build_id", image->identity.build_id);
      json.boolean("own", image->own);
      json.end();
    }
    json.end();
    json.begin_array("gaps");
    for (const std::string& gap : graph_.gaps) json.text({}, gap);
    json.end();
  }

  void write_names(Json& json, std::string_view key, const callgraph::Nodes& nodes) const {
    json.begin_array(key);
    for (const NodeId id : nodes) {
      json.text({}, graph_.nodes[id].is_set() ? "(indirect)" : graph_.nodes[id].name);
    }
    json.end();
  }

  void write_answer(Json& json) const {
    const Ask ask = answer_.options.ask;
    if (ask == Ask::kPaths) write_reach(json);
    if (ask == Ask::kRecursion) {
      json.begin_array("cycles");
      for (const analyze::Cycle& cycle : answer_.cycles) {
        json.begin_object();
        write_names(json, "functions", cycle.nodes);
        if (overlay_.has_traces()) json.text("state", seen_name(cycle.seen));
        json.end();
      }
      json.end();
    }
    if (ask == Ask::kNeverRun) {
      json.begin_array("never_run");
      for (const NodeId id : answer_.coverage.never_run) write_node(json, id);
      json.end();
    }
    if (ask == Ask::kNeverRun || ask == Ask::kCoverage) {
      json.begin_array("coverage");
      for (const analyze::FileCoverage& file : answer_.coverage.files) write_file(json, file);
      json.end();
    }
  }

  void write_reach(Json& json) const {
    const analyze::Reach& reach = answer_.reach;
    json.text("reaches", kVerdicts.at(static_cast<size_t>(reach.verdict)));
    json.begin_array("paths");
    for (const analyze::CallPath& path : reach.paths) {
      json.begin_object();
      write_names(json, "functions", path.nodes);
      json.boolean("possible", path.possible);
      if (overlay_.has_traces()) {
        json.text("state", seen_name(path.seen));
        json.number("calls",
                    path.seen == Seen::kUnknown ? std::nullopt : std::optional(path.calls));
      }
      json.end();
    }
    json.end();
    json.boolean("more_paths", reach.more);
    write_path_limit(json, reach.tree_has_all_paths);
    json.number("indirect_sites", reach.indirect_sites);
    write_names(json, "missing_functions", reach.missing);
    write_names(json, "unnumbered_syscalls", reach.hiding_syscalls);
  }

  static void write_file(Fields& fields, const analyze::FileCoverage& file) {
    fields.begin_record();
    fields.text("file", file.file);
    fields.number("functions", file.functions.all());
    fields.number("functions_ran", file.functions.ran);
    fields.number("functions_never", file.functions.never);
    fields.number("functions_unknown", file.functions.unknown);
    fields.number("sites", file.sites.all());
    fields.number("sites_ran", file.sites.ran);
    fields.number("sites_never", file.sites.never);
    fields.number("sites_unknown", file.sites.unknown);
    fields.end_record();
  }

  void write_position(Fields& fields, callgraph::Position position) const {
    fields.rare_text("file", graph_.texts[position.file]);
    fields.rare_number("line",
                       position.line != 0 ? std::optional<int64_t>(position.line) : std::nullopt);
  }

  void write_node(Fields& fields, NodeId id) const {
    const Node& node = graph_.nodes[id];
    const auto if_has = [](bool has, uint64_t value) {
      return has ? std::optional(static_cast<int64_t>(value)) : std::nullopt;
    };
    fields.begin_record();
    fields.number("id", id);
    fields.text("name", node.name);
    fields.text("layer", layer_name(node.layer));
    fields.text("role", kRoles.at(static_cast<size_t>(node.role)));
    fields.rare_number("module", if_has(node.image != kNone, node.image));
    fields.rare_number("address", if_has(node.role == Role::kFunction, node.address.value));
    write_position(fields, node.source);
    if (overlay_.has_traces()) fields.text("state", seen_name(overlay_.nodes[id]));
    fields.end_record();
  }

  void write_run(Fields& fields, EdgeId id) const {
    const analyze::EdgeRun run = id != kNone ? overlay_.edges[id] : analyze::EdgeRun();
    fields.number("calls", run.known_calls());
    if (!overlay_.has_traces()) return;
    fields.number("total_ns", run.timed ? std::optional(run.ns) : std::nullopt);
    fields.text("state", id != kNone ? state_name(overlay_, id) : "");
  }

  void write_sets(Json& json) const {
    callgraph::Nodes sets;
    std::ranges::copy_if(answer_.subgraph.nodes, std::back_inserter(sets),
                         [&](NodeId id) { return graph_.nodes[id].is_set(); });
    json.begin_array("target_sets");
    for (size_t i = 0; i < sets.size(); ++i) {
      const Node& set = graph_.nodes[sets[i]];
      json.begin_object();
      json.number("id", sets[i]);
      json.text("basis", kRoles.at(static_cast<size_t>(set.role)));
      json.text("description", set.name);
      callgraph::Nodes members;
      for (const EdgeId id : graph_.calls_of(sets[i])) {
        const NodeId member = graph_.edges[id].callee;
        if (!graph_.nodes[member].is_set()) {
          members.push_back(member);
          continue;
        }
        json.number("includes", member);
        if (std::ranges::count(sets, member) == 0) sets.push_back(member);
      }
      write_names(json, "possible_targets", members);
      json.end();
    }
    json.end();
  }

  void write_row(Csv& csv, EdgeId id) const {
    const Edge edge = id != kNone ? graph_.edges[id] : Edge();
    const bool unsure = graph_.is_possible(edge);
    csv.begin_record();
    csv.text("caller", graph_.nodes[edge.caller].name);
    csv.text("callee", unsure ? "" : graph_.callee_name(edge));
    csv.text("kind", kKinds.at(static_cast<size_t>(edge.kind)));
    csv.text("static", edge.origin != Origin::kRun ? "true" : "false");
    write_run(csv, id);
    csv.text("layer", unsure ? "" : layer_name(graph_.nodes[edge.callee].layer));
    csv.text("inlined", edge.inlined() ? "true" : "false");
    csv.number("sites", edge.site_count);
    write_position(csv, graph_.source_of(edge));
    csv.end_record();
  }

  const GraphAnswer& answer_;
  const analyze::Overlay& overlay_;
  const callgraph::Graph& graph_;
};

}  // namespace

void write_graph_data(Output& out, const GraphAnswer& answer) {
  if (answer.view.format == Format::kJson) {
    Json json(out);
    Writer(answer).write_json(json);
  } else {
    Csv csv(out);
    Writer(answer).write_csv(csv);
  }
}

}  // namespace sonde::report
