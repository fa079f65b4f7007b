// Joins the calls of each module into one graph: binds imports as the loader would, and makes the
// sets of possible targets.
#include <algorithm>
#include <atomic>
#include <future>
#include <map>
#include <numeric>
#include <thread>
#include <unordered_set>

#include "base/error.h"
#include "base/paths.h"
#include "base/syscall_names.h"
#include "callgraph/graph.h"
#include "callgraph/module_calls.h"
#include "callgraph/source.h"
#include "callgraph/uses.h"
#include "symbols/dwarf_file.h"
#include "symbols/names.h"

namespace sonde::callgraph {
namespace {

std::vector<ModuleCalls> find_all_calls(const std::vector<std::unique_ptr<Image>>& images) {
  constexpr size_t kMostThreads = 4;
  std::vector<ModuleCalls> found(images.size());
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    // A decoder gets faster with use, so each thread keeps its own.
    std::map<uint16_t, std::unique_ptr<code::Cpu>> cpus;
    for (size_t i = 0; (i = next++) < images.size();) {
      const binary::Module& module = images[i]->module;
      std::unique_ptr<code::Cpu>& cpu = cpus[module.machine()];
      if (!cpu) cpu = code::make_cpu(module.machine(), module.word_size());
      found[i] = find_calls(*images[i], *cpu);
    }
  };
  std::vector<std::future<void>> helpers;
  const size_t threads =
      std::min({images.size(), kMostThreads, size_t{std::thread::hardware_concurrency()}});
  for (size_t i = 1; i < threads; ++i) helpers.push_back(std::async(std::launch::async, work));
  work();
  for (std::future<void>& helper : helpers) helper.get();
  return found;
}

std::vector<uint32_t> order_by_caller(const std::vector<Call>& calls, size_t functions) {
  std::vector<uint32_t> ends(functions);
  for (const Call& call : calls) ++ends[call.caller];
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  std::vector<uint32_t> order(calls.size());
  for (auto i = static_cast<uint32_t>(calls.size()); i-- > 0;) order[--ends[calls[i].caller]] = i;
  return order;
}

class Builder {
 public:
  explicit Builder(const Request& request) : request_(request), search_(request.symbol_paths) {}

  Graph build() {
    graph_.images = open_images(request_, search_, graph_.gaps);
    for (const std::unique_ptr<Image>& image : graph_.images) {
      image->debug.emplace(image->identity, &image->module, image->file, search_);
      for (const symbols::Refusal& refusal : image->debug->refusals()) refuse(refusal);
    }
    found_ = find_all_calls(graph_.images);
    const auto count = static_cast<uint32_t>(found_.size());
    parts_.resize(count);
    for (const std::unique_ptr<Image>& image : graph_.images) {
      for (const binary::Fixup& fixup : image->linkage.fixups) {
        if (fixup.symbol != 0) wanted_.insert(image->linkage.symbols[fixup.symbol].name);
      }
    }
    size_t functions = 0;
    size_t calls = 0;
    for (const ModuleCalls& each : found_) {
      functions += each.functions.size();
      calls += each.calls.size();
    }
    graph_.nodes.reserve(2 * functions);
    graph_.edges.reserve(calls);
    graph_.sites.reserve(calls);
    for (uint32_t id = 0; id < count; ++id) add_functions(id);
    for (uint32_t id = 0; id < count; ++id) add_sets(id);
    for (uint32_t id = 0; id < count; ++id) add_calls(id);
    return std::move(graph_);
  }

 private:
  struct Part {
    NodeId first = 0;
    NodeId pointer_set = kNone;
    std::vector<Bound> imports;
    std::unordered_multimap<std::string_view, uint32_t> exports;
  };

  void refuse(const symbols::Refusal& refusal) {
    graph_.gaps.push_back(fmt::format("did not use {}: {}", refusal.path, refusal.reason));
  }

  [[nodiscard]] Layer layer_of(uint32_t image) const {
    return graph_.images[image]->module.is_program() ? Layer::kUser : Layer::kLibrary;
  }

  void add_functions(uint32_t id) {
    Image& image = *graph_.images[id];
    image.bound.resize(image.linkage.symbols.size(), kNone);
    parts_[id].first = static_cast<NodeId>(graph_.nodes.size());
    parts_[id].imports.resize(image.linkage.symbols.size());
    for (ModuleCalls::Function& function : found_[id].functions) {
      graph_.add({.name = std::move(function.name),
                  .layer = layer_of(id),
                  .hides_syscall = function.hides_syscall,
                  .image = id,
                  .address = function.entry,
                  .function = function.listed});
    }
    // A compiler exports tens of thousands of names for its plug-ins, which nothing here imports.
    for (uint32_t i = 0; i < found_[id].defines.size(); ++i) {
      if (found_[id].defines[i] != kNone && wanted_.contains(image.linkage.symbols[i].name))
        parts_[id].exports.emplace(image.linkage.symbols[i].name, i);
    }
  }

  [[nodiscard]] NodeId look_up(const Image& user, const binary::DynamicSymbol& wanted) const {
    for (const uint32_t id : user.scope) {
      NodeId found = kNone;
      for (auto [each, end] = parts_[id].exports.equal_range(wanted.name); each != end; ++each) {
        const binary::DynamicSymbol& offer = graph_.images[id]->linkage.symbols[each->second];
        const NodeId node = parts_[id].first + found_[id].defines[each->second];
        if (offer.version == wanted.version) return node;
        if (offer.version.empty() || (wanted.version.empty() && !offer.hidden_version))
          found = node;
      }
      if (found != kNone) return found;
    }
    return kNone;
  }

  // A library's function is known by the name under which it is first imported.
  Bound bind(uint32_t image, uint32_t symbol) {
    Bound& bound = parts_[image].imports[symbol];
    if (bound.node != kNone) return bound;
    const binary::DynamicSymbol& wanted = graph_.images[image]->linkage.symbols[symbol];
    std::string name = symbols::readable_name(wanted.name);
    bound.node = look_up(*graph_.images[image], wanted);
    if (bound.node == kNone) {
      const auto [known, is_new] = missing_.try_emplace(name);
      if (is_new) known->second = graph_.add({std::move(name), Role::kMissing, Layer::kLibrary});
      bound.node = known->second;
      bool& optional = graph_.nodes[bound.node].optional;
      optional = (is_new || optional) && wanted.weak && graph_.gaps.empty();
    } else if (Node& node = graph_.nodes[bound.node]; node.layer == Layer::kLibrary) {
      if (!std::exchange(node.imported, true) && !graph_.is_own(bound.node)) node.name = name;
      if (node.name != name) bound.alias = graph_.add_text(name);
    }
    graph_.images[image]->bound[symbol] = bound.node;
    return bound;
  }

  Bound resolve(uint32_t image, Callee callee) {
    switch (callee.kind) {
      case Callee::Kind::kFunction:
        return {parts_[image].first + callee.index};
      case Callee::Kind::kSymbol:
        return bind(image, callee.index);
      case Callee::Kind::kSyscall: {
        const Machine machine{graph_.images[image]->module.machine()};
        const auto [known, is_new] =
            syscalls_.try_emplace(syscall_label(machine, static_cast<int32_t>(callee.index)));
        if (is_new) known->second = graph_.add({known->first, Role::kEvent, Layer::kSyscall});
        return {known->second};
      }
      case Callee::Kind::kSlot:
        if (const auto set = slot_sets_.find(callee.index); set != slot_sets_.end()) {
          return {set->second};
        }
        break;
      case Callee::Kind::kPointer:
        break;
    }
    return {parts_[image].pointer_set};
  }

  void add_member(NodeId set, NodeId member) {
    if (graph_.nodes[member].optional || !members_.insert(uint64_t{set} << 32 | member).second)
      return;
    graph_.edges.push_back(
        {.caller = set, .callee = member, .kind = Kind::kIndirect, .origin = Origin::kMember});
  }

  // The user's modules share one set. A system library has its own, and may call back into theirs.
  void add_sets(uint32_t id) {
    const Image& image = *graph_.images[id];
    for (const Call& call : found_[id].calls) {
      if (call.callee.kind == Callee::Kind::kSymbol) bind(id, call.callee.index);
    }
    if (own_set_ == kNone)
      own_set_ = graph_.add({"functions whose address is taken", Role::kAddressTaken});
    NodeId set = own_set_;
    if (!image.own) {
      set = graph_.add(
          {fmt::format("functions whose address {} takes", file_name(image.identity.path)),
           Role::kAddressTaken, Layer::kLibrary});
      add_member(set, own_set_);
    }
    parts_[id].pointer_set = set;

    for (const ModuleCalls::Ifunc& ifunc : found_[id].ifuncs) {
      const NodeId resolver = parts_[id].first + ifunc.resolver;
      const NodeId choice =
          graph_.add({"versions of " + graph_.nodes[resolver].name + " for each CPU",
                      Role::kIfuncChoice, layer_of(id)});
      graph_.edges.push_back({.caller = resolver, .callee = choice, .kind = Kind::kIndirect});
      for (const Callee callee : ifunc.choices) add_member(choice, resolve(id, callee).node);
      if (ifunc.choices.empty()) add_member(choice, set);
    }
    for (const Callee callee : found_[id].address_taken) add_member(set, resolve(id, callee).node);
    for (uint32_t slot = 0; slot < found_[id].vtable_slots.size(); ++slot) {
      for (const Callee callee : found_[id].vtable_slots[slot]) {
        const auto [known, is_new] = slot_sets_.try_emplace(slot);
        if (is_new) {
          known->second =
              graph_.add({fmt::format("functions in vtable slot {}", slot), Role::kVtableSlot});
        }
        add_member(known->second, resolve(id, callee).node);
      }
    }
  }

  // Changes nothing once the callee has been resolved before.
  Use use_of(uint32_t id, const Call& call) {
    const NodeId caller = parts_[id].first + call.caller;
    const Callee::Kind how = call.callee.kind;
    const Kind kind = how >= Callee::Kind::kSlot                    ? Kind::kIndirect
                      : call.jumps && how != Callee::Kind::kSyscall ? Kind::kTail
                                                                    : Kind::kDirect;
    return {resolve(id, call.callee),
            kind,
            Origin::kCode,
            caller,
            {call.address, {}, caller, kNone, call.size, call.jumps}};
  }

  void add_calls(uint32_t id) {
    const Image& image = *graph_.images[id];
    const std::vector<Call> calls = std::move(found_[id].calls);
    const std::vector<uint32_t> order = order_by_caller(calls, found_[id].functions.size());
    // That of the system's libraries takes longer to read than all the rest.
    if (!image.own || !image.debug->dwarf_file()) return add_bare_calls(id, calls, order);
    std::vector<Use> uses;
    uses.reserve(order.size());
    for (const uint32_t index : order) uses.push_back(use_of(id, calls[index]));
    try {
      const symbols::DwarfFile dwarf(image.debug->dwarf_file(), image.debug->dwarf_path(), search_);
      add_source(graph_, {id, layer_of(id), parts_[id].first, found_[id].functions.size()},
                 dwarf.get(), uses);
    } catch (const Error& error) {
      refuse({image.debug->dwarf_path(), error.what()});
    }
    flush_edges(uses, graph_);
  }

  // Without inlining each function stands alone, so two threads can share a large module.
  void add_bare_calls(uint32_t id, const std::vector<Call>& calls,
                      std::span<const uint32_t> order) {
    constexpr size_t kManyCalls = 1 << 16;
    const auto add_to = [&](Graph& graph, std::span<const uint32_t> part) {
      std::vector<Use> uses;
      for (const uint32_t index : part) {
        const Use use = use_of(id, calls[index]);
        if (!uses.empty() && uses.back().caller != use.caller) flush_edges(uses, graph);
        uses.push_back(use);
      }
      flush_edges(uses, graph);
    };
    if (order.size() < kManyCalls) return add_to(graph_, order);

    // add_sets() has bound the imports.
    for (const uint32_t index : order) {
      if (calls[index].callee.kind == Callee::Kind::kSyscall) resolve(id, calls[index].callee);
    }
    size_t half = order.size() / 2;
    while (half > 0 && calls[order[half - 1]].caller == calls[order[half]].caller) --half;
    auto helper = std::async(std::launch::async, [&] {
      Graph part;
      part.edges.reserve(order.size() - half);
      part.sites.reserve(order.size() - half);
      add_to(part, order.subspan(half));
      return part;
    });
    add_to(graph_, order.first(half));
    Graph later = helper.get();
    for (Edge& edge : later.edges) edge.first_site += static_cast<uint32_t>(graph_.sites.size());
    graph_.edges.insert(graph_.edges.end(), later.edges.begin(), later.edges.end());
    graph_.sites.insert(graph_.sites.end(), later.sites.begin(), later.sites.end());
  }

  const Request& request_;
  symbols::DebugSearch search_;
  Graph graph_;
  std::vector<ModuleCalls> found_;
  std::vector<Part> parts_;
  std::unordered_map<std::string, NodeId> missing_;
  std::unordered_map<std::string, NodeId> syscalls_;
  std::unordered_map<uint32_t, NodeId> slot_sets_;
  std::unordered_set<uint64_t> members_;
  std::unordered_set<std::string_view> wanted_;  // The names that some module imports.
  NodeId own_set_ = kNone;
};

}  // namespace

Graph build_graph(const Request& request) { return Builder(request).build(); }

}  // namespace sonde::callgraph
