// The code that a running process has mapped, and a plan for each module of it.
#pragma once

#include <map>
#include <vector>

#include "capture/address_space.h"
#include "capture/catalog.h"
#include "capture/plan_queue.h"
#include "inject/hold.h"

namespace sonde::capture {

// Whether all of its data is executable, as on ARMv5, so that this is no sign of code.
bool reading_implies_running(pid_t tid);

class RunningCode {
 public:
  RunningCode(Catalog& catalog, PlanQueue& plans, inject::Idle idle, bool wants_vdso)
      : catalog_(&catalog), plans_(&plans), idle_(std::move(idle)), wants_vdso_(wants_vdso) {}

  // Plans what is mapped now, while the process runs. `hooks` are the patches that it may have.
  void plan(pid_t tid, Machine machine, std::span<const RunRange> hooks);
  // Whether the process still has just that code.
  [[nodiscard]] bool is_current(std::span<const inject::MemoryArea> areas) const;

  [[nodiscard]] const PlannedModule& program() const { return *program_; }
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] bool is_static() const { return is_static_; }
  [[nodiscard]] const std::vector<AddressSpace::Pending>& modules() const { return modules_; }
  // Some of its code has no plan, and so no probes for its system calls.
  [[nodiscard]] bool has_gaps() const { return has_gaps_; }

 private:
  // Throws if it cannot be planned.
  void add(pid_t tid, const inject::MemoryArea& area, ModuleFile::Role role,
           std::span<const RunRange> hooks);
  const PlannedModule& await(ModuleFile file);

  Catalog* catalog_;
  PlanQueue* plans_;
  inject::Idle idle_;
  bool wants_vdso_;
  std::vector<inject::MemoryArea> code_;
  std::vector<AddressSpace::Pending> modules_;
  const PlannedModule* program_ = nullptr;
  std::string path_;
  bool is_static_ = false;
  bool has_gaps_ = false;
};

}  // namespace sonde::capture
