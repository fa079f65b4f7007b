// Answers a capture's requests for plans: decides what to trace in each module, has the patches
// planned, and tells the trace.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "capture/planner.h"
#include "record/selection.h"
#include "record/slow_names.h"
#include "trace/writer.h"

namespace sonde::record {

// For the closing summary. The counts are of the modules traced inside, without their imports.
struct PlanningSummary {
  size_t found = 0;
  size_t traced = 0;
  size_t skipped = 0;  // Chosen, but could not be patched. The rest were left out by the options.
  // One for each --only, --skip or --inside that matched nothing, and for each refused debug file.
  // They are in the trace too.
  std::vector<trace::Note> warnings;
};

class ModulePlanner final : public capture::Planner {
 public:
  // Throws a UsageError if a --symbols path does not exist. Writes nothing until plan().
  // `cache_folder` is that of a PlanCache.
  ModulePlanner(Selection selection, trace::Writer& writer, SlowNames* slow_names = nullptr,
                std::string cache_folder = {});
  ~ModulePlanner() override;

  std::shared_ptr<const capture::PlannedModule> plan(capture::ModuleFile file) override;
  std::vector<capture::OpenCalls> unwind(const capture::StackSamples& stacks) override;
  void saw(const trace::Site& site) override;
  bool must_time(trace::FunctionRef function) override;

  // Adds the source lines and the closing notes. Call it once, after the last plan() and saw() and
  // before the writer is finished.
  PlanningSummary finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace sonde::record
