// The call graph of some programs and their libraries.
//
// An indirect call may reach thousands of functions, and a large program has thousands of such
// calls. So each leads to one node that stands for a set of targets, which the sites share. The
// graph stays as large as the code, and what is only possible never looks like a call.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/layer.h"
#include "callgraph/images.h"

namespace sonde::callgraph {

using NodeId = uint32_t;
using EdgeId = uint32_t;

struct Position {
  uint32_t file = 0;  // An index into Graph::texts; 0 if it is unknown.
  uint32_t line = 0;
};

enum class Role : uint8_t {
  kFunction,
  kInlined,  // It has no code of its own, only copies in others.
  kMissing,  // An import that no library that was found defines.
  kEvent,    // A system call, or something that the kernel did.
  // Sets of targets:
  kAddressTaken,
  kVtableSlot,
  kIfuncChoice,
};

struct Node {
  std::string name;
  Role role = Role::kFunction;
  Layer layer = Layer::kUser;
  bool hides_syscall = false;  // It makes one whose number the code does not show.
  bool imported = false;
  bool optional = false;  // A missing import that is weak, and so is not called.
  uint32_t image = kNone;
  LinkAddress address;
  const binary::Function* function = nullptr;  // For its aliases. May be null.
  Position source;

  [[nodiscard]] bool is_set() const { return role >= Role::kAddressTaken; }
};

enum class Kind : uint8_t { kDirect, kTail, kIndirect };

enum class Origin : uint8_t {
  kCode,      // An instruction of the caller.
  kCopy,      // The callee was inlined into the caller.
  kFromCopy,  // An instruction in an inlined copy of the caller. Its holder has the kCode edge.
  kMember,    // From a set to a possible target.
  kRun,       // Only a trace shows it.
};

struct Edge {
  NodeId caller = 0;
  NodeId callee = 0;
  uint32_t first_site = 0;
  uint32_t site_count = 0;
  uint32_t alias = 0;  // In Graph::texts: the name that the caller used, if it is not the node's.
  Kind kind = Kind::kDirect;
  Origin origin = Origin::kCode;

  [[nodiscard]] bool inlined() const {
    return origin == Origin::kCopy || origin == Origin::kFromCopy;
  }
};

struct Site {
  LinkAddress address;
  Position source;
  NodeId holder = 0;      // The function whose code it is.
  uint32_t copy = kNone;  // The innermost inlined copy that it is in, or the one that it is.
  uint8_t size = 0;       // Of the instruction.
  bool jumps = false;     // It leaves no return address.
};

class Graph {
 public:
  std::vector<std::unique_ptr<Image>> images;
  std::vector<std::string> gaps;  // What could not be read, each as a sentence.
  std::vector<Node> nodes;
  std::vector<Edge> edges;
  std::vector<Site> sites;
  std::vector<uint32_t> outer_copies;  // For each inlined copy, the one around it or kNone.
  std::vector<std::string> texts = {""};

  NodeId add(Node node);
  // Its index in `texts`, which have each only once.
  uint32_t add_text(const std::string& text);

  // After the last change to the nodes and edges, and before any of the next two.
  void index();
  [[nodiscard]] std::span<const EdgeId> calls_of(NodeId id) const { return out_.of(id); }
  [[nodiscard]] std::span<const EdgeId> callers_of(NodeId id) const { return in_.of(id); }

  // Of its first site.
  [[nodiscard]] Position source_of(const Edge& edge) const {
    return edge.site_count > 0 ? sites[edge.first_site].source : Position();
  }
  [[nodiscard]] const std::string& callee_name(const Edge& edge) const {
    return edge.alias != 0 ? texts[edge.alias] : nodes[edge.callee].name;
  }
  // Whether it is a guess: a way into or out of a set of targets.
  [[nodiscard]] bool is_possible(const Edge& edge) const {
    return edge.origin == Origin::kMember || nodes[edge.callee].is_set();
  }
  [[nodiscard]] bool is_own(NodeId id) const {
    return nodes[id].image != kNone && images[nodes[id].image]->own && !nodes[id].is_set();
  }

 private:
  struct Adjacency {
    std::vector<uint32_t> starts;
    std::vector<EdgeId> edges;

    void build(const Graph& graph, NodeId Edge::*end);
    [[nodiscard]] std::span<const EdgeId> of(NodeId id) const {
      return {edges.data() + starts[id], edges.data() + starts[id + 1]};
    }
  };

  std::unordered_map<std::string, uint32_t> text_numbers_ = {{"", 0}};
  Adjacency out_;
  Adjacency in_;
};

// Reads the files and the libraries that they need, and runs nothing. The result is not indexed.
Graph build_graph(const Request& request);

}  // namespace sonde::callgraph
