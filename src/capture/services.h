// Answers the agents' requests, and owns the address spaces that they come from.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "capture/exec_watch.h"
#include "capture/module_loader.h"
#include "capture/request.h"
#include "capture/ring_service.h"
#include "capture/task_table.h"

namespace sonde::capture {

class Services {
 public:
  Services(Catalog& catalog, TaskTable& tasks, Spaces& spaces, ModuleLoader& loader,
           ExecWatch& execs)
      : catalog_(&catalog),
        tasks_(&tasks),
        spaces_(&spaces),
        loader_(&loader),
        execs_(&execs),
        rings_(spaces) {}

  // Takes the new requests from the mailboxes.
  void collect(const Clock& clock);

  // Begins the pauses of those made before `time`. Call it in step with the kernel's events, so
  // that the tracer's part of them is hidden.
  void admit_until(Ticks time) {
    if (admitted_ < waiting_.size() && waiting_[admitted_]->since < time) admit_next(time);
  }

  // Answers the admitted requests, and goes on with the conversations whose thread is back.
  void answer(Ticks now);

  [[nodiscard]] bool has_waiting() const { return !waiting_.empty(); }

  // Drops the conversations of address spaces that are gone.
  void forget(const AddressSpace& space);

 private:
  using RequestPointer = std::shared_ptr<Request>;

  void clear_desks_of_the_dead(const AddressSpace& space);
  void admit_next(Ticks time);
  std::shared_ptr<Task> identify(const Request& request);
  void serve(const RequestPointer& request);
  void guard(const RequestPointer& request, const std::function<void()>& step);

  void start(const RequestPointer& request);
  void install_static_tables(const RequestPointer& request);
  void welcome_child(const RequestPointer& request);
  static void copy(Request& request);
  static void lock_all(Request& request);
  static void judge_filter(Request& request);

  Catalog* catalog_;
  TaskTable* tasks_;
  Spaces* spaces_;
  ModuleLoader* loader_;
  ExecWatch* execs_;
  RingService rings_;
  std::vector<RequestPointer> waiting_;  // By time.
  size_t admitted_ = 0;
  std::vector<RequestPointer> held_;  // They wait for room in rings that are held back.
  std::vector<RequestPointer> returned_;
  std::map<std::pair<const AddressSpace*, uint32_t>, RequestPointer> at_desks_;
};

}  // namespace sonde::capture
