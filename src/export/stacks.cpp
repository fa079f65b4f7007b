#include "export/stacks.h"

#include <unordered_map>

#include "base/text.h"
#include "report/path_limit.h"

namespace sonde::exports {

using analyze::CalleeId;

std::vector<std::string> frame_names(const analyze::Model& model) {
  std::unordered_map<std::string, Layer> outermost;
  for (const analyze::Callee& callee : model.callees()) {
    Layer& layer = outermost.try_emplace(callee.label(), callee.layer).first->second;
    layer = std::min(layer, callee.layer);
  }
  std::vector<std::string> names;
  for (const analyze::Callee& callee : model.callees()) {
    names.push_back(printable(callee.label()));
    if (outermost[callee.label()] == callee.layer) continue;
    names.back() += fmt::format(" [{}]", layer_name(callee.layer));
  }
  names[analyze::kNoCallee] = "(deeper calls)";
  return names;
}

SourcePlace source_place(const analyze::Model& model, CalleeId id) {
  const std::string source = model.source_of(id);
  if (source.empty()) return {};
  const size_t colon = source.rfind(':');
  return {printable(source.substr(0, colon)), std::stoull(source.substr(colon + 1))};
}

void walk_paths(const analyze::Scope& scope,
                const std::function<void(const analyze::TreeLine&)>& use) {
  const auto walk = [&](const analyze::CallTree& tree) {
    if (!tree.has_all_paths()) report::warn(report::path_limit_text());
    analyze::walk_tree(scope, tree, {}, use);
  };
  analyze::make_call_trees(scope, walk, {.only_below_function = true});
}

void list_stacks(const analyze::Scope& scope, const StackUser& use) {
  constexpr size_t kMostFrames = 1000;
  std::vector<CalleeId> stack;
  std::map<CalleeId, analyze::Weight> deeper;  // Below the whole of `stack`.
  bool any_deeper = false;
  const auto hand_over = [&](CalleeId callee, const analyze::Weight& weight) {
    stack.push_back(callee);
    use(stack, weight.calls, scope.model().to_ns(weight.self));
  };
  const auto hand_over_deeper = [&] {
    for (const auto& [callee, weight] : std::exchange(deeper, {})) {
      any_deeper = true;
      stack.resize(kMostFrames);
      stack.push_back(analyze::kNoCallee);
      hand_over(callee, weight);
    }
  };
  walk_paths(scope, [&](const analyze::TreeLine& line) {
    if (line.depth >= kMostFrames) return void(deeper[line.callee] += line.weight);
    if (!deeper.empty()) hand_over_deeper();
    stack.resize(line.depth);
    hand_over(line.callee, line.weight);
  });
  hand_over_deeper();
  if (!any_deeper) return;
  report::warn(fmt::format(
      "stacks of more than {} calls keep that many and the innermost, with (deeper calls) between",
      with_commas(kMostFrames)));
}

}  // namespace sonde::exports
