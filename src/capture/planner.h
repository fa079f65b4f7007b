// All that a capture needs from the side that has the disassembler and the symbols.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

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

// The threads of a process as they were when sonde attached.
struct StackSamples {
  struct Module {
    trace::ModuleId id = 0;
    uint64_t bias = 0;
  };
  struct Piece {
    uint64_t address = 0;
    std::string bytes;
  };
  struct Thread {
    uint64_t pc = 0;
    std::vector<uint64_t> registers;  // By their DWARF numbers, as are these two below.
    std::vector<Piece> pieces;
  };
  uint16_t machine = 0;
  uint32_t stack_register = 0;
  std::optional<uint32_t> link_register;
  std::vector<Module> modules;
  std::vector<Thread> threads;
};

struct OpenCall {
  trace::ModuleId module = 0;
  uint32_t function = 0;  // As in abi::Probe.
  uint64_t return_address = 0;
  uint64_t sp = 0;  // As its probe would have recorded it.
};
struct OpenCalls {
  std::vector<OpenCall> calls;  // The outermost first.
};

class Planner {
 public:
  virtual ~Planner() = default;

  // Plans a module and adds its record and notes to the trace; a file that was planned before gets
  // the same answer. Throws an Error for a file that cannot be read. Called from a thread of its
  // own, one call at a time.
  virtual std::shared_ptr<const PlannedModule> plan(ModuleFile file) = 0;

  // The traced calls that each thread is in. No plan() may be under way.
  virtual std::vector<OpenCalls> unwind(const StackSamples& stacks) = 0;

  // Tells of each site that the trace gains, so that its source lines can be added at the end.
  virtual void saw(const trace::Site& site) = 0;

  // Whether the user has named the function, and so wants every call of it timed.
  virtual bool must_time(trace::FunctionRef /*function*/) { return false; }
};

}  // namespace sonde::capture
