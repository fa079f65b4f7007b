// What a trace holds and lacks, apart from its calls.
#pragma once

#include <string>
#include <vector>

#include "analyze/scope.h"

namespace sonde::analyze {

struct FunctionCounts {
  uint64_t found = 0;
  uint64_t traced = 0;
  uint64_t excluded = 0;
  std::vector<trace::FunctionRef> skipped;
  std::vector<trace::FunctionRef> untimed;  // Traced, but their calls cannot be timed.

  void add(const trace::Function& function, trace::FunctionRef ref);
};

// A file that was loaded many times counts once.
struct Coverage {
  FunctionCounts functions;
  FunctionCounts imports;

  [[nodiscard]] uint64_t skipped() const {
    return functions.skipped.size() + imports.skipped.size();
  }
};

Coverage coverage_of(const trace::Contents& contents);

uint64_t lost_events(const trace::Contents& contents);

// Where a thread was when a signal ended its process.
struct OpenStack {
  const trace::Thread* thread = nullptr;
  int signal = 0;
  std::vector<CalleeId> frames;  // Innermost first.
};

// Whatever the scope's time and layers.
std::vector<OpenStack> stacks_at_death(const Scope& scope);

}  // namespace sonde::analyze
