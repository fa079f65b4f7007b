// Finds the calls that were open when sonde attached, from a copy of each thread's stack.
#pragma once

#include <vector>

#include "capture/planner.h"
#include "patch/planner.h"

namespace sonde::record {

// What is kept of a module of a running process.
struct Unwindable {
  Descriptor file;
  std::vector<abi::Extent> extents;
  std::vector<patch::KnownCall> calls;
  LinkRange range;
};

// `modules` is by id. The samples may come from a board, and are not trusted.
std::vector<capture::OpenCalls> find_open_calls(const capture::StackSamples& samples,
                                                const std::vector<Unwindable>& modules);

}  // namespace sonde::record
