// Patches modules as they are mapped, before any of their code has run.
#pragma once

#include <functional>
#include <memory>

#include "capture/catalog.h"
#include "capture/plan_queue.h"
#include "capture/request.h"

namespace sonde::capture {

class ModuleLoader {
 public:
  ModuleLoader(Catalog& catalog, PlanQueue& plans) : catalog_(&catalog), plans_(&plans) {}

  // Loads the space's pending modules, and then calls `done`, which must finish the request.
  void load_pending(const std::shared_ptr<Request>& request, std::function<void()> done);

  // Answers Ask::kMapped.
  void load_mapped(const std::shared_ptr<Request>& request);

  // Answers Ask::kCodeDropped.
  void patch_again(Request& request) const;

 private:
  struct Job {
    std::shared_ptr<Request> request;
    inject::CodeSegment segment;
    LoadedModule module;
    std::string name;
    std::function<void()> done;
    int attempts = 0;
  };

  void load(const Job& job);
  static std::optional<RunAddress> adopt_thunks(AddressSpace& space, const Job& job);
  void map_thunks(Job job);
  void patch(const Job& job, RunAddress area);
  void attempt(const Job& job, const std::function<void()>& step);
  void complete(const Job& job);
  [[nodiscard]] std::optional<RunAddress> thunks_of(const AddressSpace& space,
                                                    const LoadedModule& module) const;

  Catalog* catalog_;
  PlanQueue* plans_;
};

}  // namespace sonde::capture
