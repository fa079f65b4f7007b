// Plans one module. The outcome is kept between recordings, so it must depend on nothing but the
// module's bytes and the PlanInputs.
#pragma once

#include <string>
#include <vector>

#include "record/module_planner_notes.h"
#include "record/name_set.h"

namespace sonde::record {

struct PlanInputs {
  std::string path;
  bool is_program = false;
  bool inside = false;  // Its own functions are traced.
  bool traces_imports = false;
  // These three as in Selection.
  std::vector<std::string> only;
  std::vector<std::string> skip;
  bool is_detachable = false;
  bool probes_syscalls = false;
  // For a library that is traced inside, those of its imports that the program supplies. For any
  // other, the names that traced code has pointers to.
  NameSet names;
  std::vector<binary::Symbol> extra_symbols;  // From its debug file.
};

struct ModulePlan {
  abi::Plan plan;
  std::vector<trace::Function> functions;
  std::vector<trace::Note> notes;
  ModuleAsides asides;
  std::vector<SelectionMatcher::Finding> findings;
  NameSet exports;
  // These two as in patch::Result.
  std::vector<std::string> escaped_imports;
  std::vector<patch::KnownCall> calls;
};

ModulePlan plan_module(const binary::Module& module, const PlanInputs& inputs);

}  // namespace sonde::record
