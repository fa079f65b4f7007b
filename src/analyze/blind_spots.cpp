#include "analyze/blind_spots.h"

#include <fmt/core.h>

#include <algorithm>

#include "analyze/absence.h"
#include "analyze/coverage.h"
#include "analyze/function_layer.h"
#include "analyze/known_calls.h"
#include "base/syscall_names.h"
#include "base/text.h"
#include "base/wording.h"
#include "symbols/name_pattern.h"

namespace sonde::analyze {
namespace {

using State = trace::Function::State;

bool is_syscall(std::string_view name) {
  return std::ranges::any_of(
      kMachines, [&](Machine machine) { return syscall_number(machine, name).has_value(); });
}

void doubt_layers(const trace::Contents& contents, LayerSet layers, Sight& sight) {
  for (const trace::LayerState& state : contents.layers) {
    if (!layers.has(state.layer) || (state.recorded && state.reason.empty())) continue;
    sight.doubts.push_back(
        with_reason(fmt::format("the {} layer was {} recorded", layer_name(state.layer),
                                state.recorded ? "only partly" : "not"),
                    state.reason, state.remedy));
  }
}

// What the modules' tables say of the functions of one name.
struct Listed {
  LayerSet layers;
  bool traced_itself = false;
  bool traced_import = false;
  const trace::Function* untimed = nullptr;
  const trace::Function* untraced = nullptr;
  const trace::Function* untraced_in_library = nullptr;  // Calls by name show it all the same.
};

Listed listed_as(const Model& model, const symbols::NamePattern& pattern, LayerSet layers) {
  Listed listed;
  for (const trace::Module& module : model.contents().modules) {
    for (uint32_t index = 0; index < module.functions.size(); ++index) {
      const trace::Function& function = module.functions[index];
      const Layer layer = layer_of(module, function.imported);
      if (!layers.has(layer) || !pattern.matches(model.name_of({module.id, index}))) continue;
      listed.layers.add(layer);
      if (function.state == State::kTraced) {
        (function.imported ? listed.traced_import : listed.traced_itself) = true;
        if (!function.reason.empty()) listed.untimed = &function;
      } else if (module.is_program || function.imported || function.state == State::kSkipped) {
        listed.untraced = &function;
      } else {
        listed.untraced_in_library = &function;
      }
    }
  }
  if (listed.untraced == nullptr && !listed.traced_import) {
    listed.untraced = listed.untraced_in_library;
  }
  return listed;
}

void doubt_inlining(const Model& model, const symbols::NamePattern& pattern, Sight& sight) {
  std::vector<symbols::InlinedCopy> copies = inlined_copies(model, pattern);
  // Its own clones, and the rounds of a recursion, are within its time.
  std::erase_if(copies, [&](const auto& copy) { return pattern.matches(copy.into); });
  if (copies.empty()) return;
  sight.doubts.push_back(fmt::format(
      "`{}` was also {}, where its calls are not seen. Remedy: mark it __attribute__((noinline))",
      pattern.text(), symbols::describe(copies)));
}

Sight look(const Model& model, const std::string& name, LayerSet wanted, bool known_anyway) {
  const symbols::NamePattern pattern(name);
  const Listed listed = listed_as(model, pattern, wanted);
  Sight sight{.callees = std::vector<bool>(model.callees().size())};
  LayerSet layers = listed.layers;
  for (CalleeId id = 1; id < model.callees().size(); ++id) {
    const Callee& callee = model.callee(id);
    if (!wanted.has(callee.layer) || (!pattern.matches(callee.name) && callee.label() != name)) {
      continue;
    }
    sight.callees[id] = true;
    sight.has_instants = sight.has_instants || callee.instant;
    layers.add(callee.layer);
  }
  if (wanted.has(Layer::kSyscall) && !layers.has(Layer::kUser) && is_syscall(name)) {
    layers.add(Layer::kSyscall);
  }
  if (wanted.has(Layer::kKernel) && is_kernel_event(name)) layers.add(Layer::kKernel);
  if (known_anyway && layers.empty()) layers.add(Layer::kLibrary);
  sight.by_name_only =
      layers.has(Layer::kLibrary) && !layers.has(Layer::kSyscall) && !listed.traced_itself;

  if (listed.untimed != nullptr) sight.why_untimed = listed.untimed->reason;

  doubt_layers(model.contents(), layers, sight);
  if (!sight.doubts.empty()) return sight;
  const bool called = std::ranges::count(sight.callees, true) > 0;
  if (layers.empty() && !listed_as(model, pattern, LayerSet::all()).layers.empty()) {
    sight.doubts.push_back(fmt::format("`{}` is in none of the layers of --layer", name));
  } else if (layers.empty() || (listed.untraced != nullptr && !called)) {
    sight.doubts.push_back(explain_absence(model, name));
  } else if (listed.untraced != nullptr) {
    sight.doubts.push_back(with_reason(
        fmt::format("one of the functions named `{}` was not traced", name),
        listed.untraced->state == State::kSkipped ? listed.untraced->reason : "it was excluded",
        ""));
  } else if (listed.traced_itself) {
    doubt_inlining(model, pattern, sight);
  }
  return sight;
}

}  // namespace

std::vector<std::string> doubts_about_trace(const trace::Contents& contents) {
  std::vector<std::string> doubts;
  if (!contents.complete()) {
    doubts.emplace_back(contents.damaged() ? "the trace is damaged" : "the trace is cut off");
  }
  if (const uint64_t lost = lost_events(contents); lost > 0) {
    doubts.push_back(fmt::format("the recording lost {}", count_of(lost, "event")));
  }
  for (const trace::Note& note : contents.notes) {
    if (note.weight != trace::Note::Weight::kGap) continue;
    doubts.push_back(with_reason("the trace lacks " + note.what, note.reason, note.remedy));
  }
  return doubts;
}

Sight sight_of(const Model& model, const std::string& name, LayerSet layers) {
  return look(model, name, layers, false);
}

Sight sight_of_counted(const Model& model, const std::string& name) {
  std::string lower = name;
  std::ranges::transform(lower, lower.begin(), [](unsigned char c) { return std::tolower(c); });
  const std::optional<Layer> layer = layer_named(lower);
  if (!layer) {
    Sight sight =
        look(model, is_kernel_event(lower) ? lower : name, LayerSet::all(), is_allocator(name));
    if (is_allocator(name) && sight.by_name_only && sight.doubts.empty() &&
        coverage_of(model.contents()).imports.excluded > 0) {
      sight.doubts.emplace_back("some library calls were excluded, and they may allocate");
    }
    return sight;
  }
  Sight sight{.callees = std::vector<bool>(model.callees().size())};
  for (CalleeId id = 1; id < model.callees().size(); ++id) {
    sight.callees[id] = model.callee(id).layer == layer;
  }
  LayerSet only;
  only.add(*layer);
  doubt_layers(model.contents(), only, sight);
  if (*layer < Layer::kSyscall && sight.doubts.empty()) {
    const Coverage coverage = coverage_of(model.contents());
    const FunctionCounts& counts = layer == Layer::kUser ? coverage.functions : coverage.imports;
    if (counts.traced < counts.found) {
      sight.doubts.push_back(fmt::format("the trace leaves out {}. `sonde info` says why",
                                         count_of(counts.found - counts.traced, "function")));
    }
  }
  return sight;
}

}  // namespace sonde::analyze
