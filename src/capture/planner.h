// All that a capture needs from the side that has the disassembler and the symbols.
#pragma once

#include <memory>
#include <string>

#include "abi/plan.h"
#include "base/file.h"
#include "trace/records.h"

namespace sonde::capture {

struct ModuleFile {
  enum class Role : uint8_t { kProgram, kLoader, kLibrary };
  Role role = Role::kProgram;
  std::string path;
  Descriptor file;
  trace::ModuleId program = 0;  // For the other roles, the program that loads it.
};

struct PlannedModule {
  trace::ModuleId id = 0;
  abi::Plan plan;
};

class Planner {
 public:
  virtual ~Planner() = default;

  // Plans a module and adds its record and notes to the trace; a file that was planned before gets
  // the same answer. Throws an Error for a file that cannot be read. Called from a thread of its
  // own, one call at a time.
  virtual std::shared_ptr<const PlannedModule> plan(ModuleFile file) = 0;

  // Tells of each site that the trace gains, so that its source lines can be added at the end.
  virtual void saw(const trace::Site& site) = 0;
};

}  // namespace sonde::capture
