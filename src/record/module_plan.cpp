#include "record/module_plan.h"

#include <malloc.h>

#include <utility>

#include "patch/inference.h"
#include "record/page_shedder.h"

namespace sonde::record {
namespace {

NameSet exports_of(const binary::FunctionList& functions) {
  NameSet names;
  for (const binary::Symbol& symbol : functions.symbols) {
    if (symbol.exported) names.push_back(hash_of(symbol.name));
  }
  std::ranges::sort(names);
  return names;
}

trace::Function::State state_of(patch::Outcome::State state) {
  using From = patch::Outcome::State;
  using To = trace::Function::State;
  if (state == From::kTraced) return To::kTraced;
  return state == From::kExcluded ? To::kExcluded : To::kSkipped;
}

std::vector<trace::Function> table_of(const std::vector<patch::Outcome>& outcomes) {
  std::vector<trace::Function> table;
  table.reserve(outcomes.size());
  for (const patch::Outcome& outcome : outcomes) {
    table.push_back({std::string(outcome.name), std::string(outcome.file), outcome.address,
                     outcome.size, outcome.imported, state_of(outcome.state),
                     std::string(outcome.reason)});
  }
  return table;
}

std::vector<trace::Function> excluded_table_of(const binary::FunctionList& functions) {
  std::vector<trace::Function> table;
  table.reserve(functions.functions.size());
  for (const binary::Function& function : functions.functions) {
    table.push_back({std::string(function.name), std::string(function.file), function.range.begin,
                     function.range.size(), false, trace::Function::State::kExcluded});
  }
  return table;
}

patch::Options options_for(const PlanInputs& inputs, const NameSet& exports,
                           SelectionMatcher& matcher) {
  patch::Options options;
  options.is_detachable = inputs.is_detachable;
  if (inputs.probes_syscalls) options.probe_syscall = patch::recording_probes;
  if (inputs.inside || inputs.traces_imports) {
    options.trace_function = [&](const binary::Function& function) {
      return inputs.inside && matcher.wants_function(function, inputs.path);
    };
  }
  if (inputs.traces_imports) {
    // What the library or the program defines is recorded where it is entered.
    options.trace_import = [&](std::string_view name) {
      return (inputs.is_program || (!contains(exports, name) && !contains(inputs.names, name))) &&
             matcher.wants_import(name);
    };
  }
  if (!inputs.inside && !inputs.is_program && !common(inputs.names, exports).empty()) {
    options.is_pointed_to = [&](std::string_view name) { return contains(inputs.names, name); };
  }
  return options;
}

}  // namespace

ModulePlan plan_module(const binary::Module& module, const PlanInputs& inputs) {
  const PageShedder shedder(module);
  binary::FunctionList functions = binary::find_functions(module, inputs.extra_symbols);
  const bool is_inferred =
      (inputs.inside || inputs.traces_imports) && patch::infer_functions(module, functions) > 0;
  NameSet exports = exports_of(functions);
  SelectionMatcher matcher({.only = inputs.only, .skip = inputs.skip});
  const patch::Options options = options_for(inputs, exports, matcher);
  patch::Result result = patch::plan(module, functions, options);
  malloc_trim(0);  // The table that comes next may be as large as what planning has freed.

  std::vector<trace::Note> notes = module_notes(inputs.path, result);
  if (inputs.inside && result.untouched.empty()) {
    if (const auto note = unknown_code_note(module, functions)) notes.push_back(*note);
  }
  ModuleAsides asides = asides_of(result, is_inferred && inputs.inside);
  return {std::move(result.plan),
          // Even an untraced program has a table, by which its page faults are shown.
          inputs.is_program && !options.trace_function ? excluded_table_of(functions)
                                                       : table_of(result.functions),
          std::move(notes),
          std::move(asides),
          matcher.findings(),
          std::move(exports),
          {result.escaped_imports.begin(), result.escaped_imports.end()},
          std::move(result.calls)};
}

}  // namespace sonde::record
