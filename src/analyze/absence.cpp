#include "analyze/absence.h"

#include <fmt/core.h>

#include <algorithm>

#include "analyze/function_layer.h"
#include "symbols/name_pattern.h"

namespace sonde::analyze {
namespace {

std::string fate_of(const trace::Contents& contents, trace::FunctionRef ref) {
  const trace::Function& function = contents.function(ref);
  const Layer own = layer_of(contents.modules[ref.module], function.imported);
  const trace::LayerState& layer = contents.layers[static_cast<size_t>(own)];
  if (!layer.recorded) {
    return fmt::format("is in the {} layer, which was not recorded: {}", layer_name(layer.layer),
                       layer.reason);
  }
  if (function.state == trace::Function::State::kSkipped) {
    return "was skipped, so its time is in its callers': " + function.reason;
  }
  if (function.state == trace::Function::State::kExcluded) {
    return "was excluded from the recording; see --only, --skip and --inside of `sonde record`";
  }
  return contents.complete() ? "was traced, but never called"
                             : "was traced, but not called in what is left of the trace";
}

}  // namespace

std::vector<symbols::InlinedCopy> inlined_copies(const Model& model,
                                                 const symbols::NamePattern& pattern) {
  const auto is_traced = [](const trace::Function& function) {
    return !function.imported && function.state == trace::Function::State::kTraced;
  };
  std::vector<symbols::InlinedCopy> all;
  for (const trace::Module& module : model.contents().modules) {
    // A system library's debug data is large, and is not where the user's function is.
    if (!module.is_program && std::ranges::none_of(module.functions, is_traced)) continue;
    const auto copies = model.symbols_of(module.id).inlined_copies(pattern);
    all.insert(all.end(), copies.begin(), copies.end());
  }
  return all;
}

std::string explain_absence(const Model& model, const std::string& name) {
  const trace::Contents& contents = model.contents();
  const symbols::NamePattern pattern(name);
  symbols::NearName near(name);
  for (const Callee& callee : std::span(model.callees()).subspan(1)) near.offer(callee.name);

  // Of several, the skipped one matters most: it may have run unseen.
  std::optional<trace::FunctionRef> known;
  const auto weight = [&](trace::FunctionRef ref) {
    constexpr int kByState[] = {1, 0, 2};
    return kByState[static_cast<size_t>(contents.function(ref).state)];
  };
  for (const trace::Module& module : contents.modules) {
    for (trace::FunctionRef ref{module.id, 0}; ref.index < module.functions.size(); ++ref.index) {
      const std::string candidate = model.name_of(ref);
      near.offer(candidate);
      if (pattern.matches(candidate) && (!known || weight(ref) > weight(*known))) known = ref;
    }
  }

  const std::vector<symbols::InlinedCopy> copies = inlined_copies(model, pattern);
  const std::string inlined = copies.empty()
                                  ? ""
                                  : fmt::format(
                                        "was {}, where its time counts as the caller's.\n"
                                        "To trace it, mark it __attribute__((noinline))",
                                        symbols::describe(copies));
  if (known) {
    return fmt::format("`{}` {}{}", name, fate_of(contents, *known),
                       inlined.empty() ? "" : ".\nIt " + inlined);
  }
  if (!inlined.empty()) return fmt::format("`{}` {}", name, inlined);

  std::string text = fmt::format("the trace has nothing named `{}`.", name);
  if (!near.best().empty()) return text + fmt::format(" Did you mean `{}`?", near.best());
  for (const trace::LayerState& layer : contents.layers) {
    if (layer.recorded) continue;
    text +=
        fmt::format("\nThe {} layer was not recorded: {}", layer_name(layer.layer), layer.reason);
  }
  return text +
         "\n`sonde report --all` lists what ran. Without debug data, a function that was "
         "inlined leaves no name.\nThe functions inside a system library need `sonde record "
         "--inside LIBRARY`.";
}

}  // namespace sonde::analyze
