// The open perf events of a session: one per source and CPU, all writing into that CPU's ring.
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include <deque>
#include <functional>
#include <span>
#include <vector>

#include "base/file.h"
#include "kernel/decoder.h"
#include "kernel/keeper.h"
#include "kernel/ring.h"
#include "kernel/sources.h"

namespace sonde::kernel {

// Functions that return an int return an errno, or 0.
class EventSet {
 public:
  static constexpr pid_t kWholeMachine = -1;

  EventSet(pid_t pid, Decoder& decoder);
  EventSet(const EventSet&) = delete;
  EventSet& operator=(const EventSet&) = delete;

  // First: the events that own the rings. Those of a process tell of births, deaths, names and
  // perhaps switches.
  int open_owners(bool switches);
  // Then the rings, as large as the limit on locked memory allows. Empty if it allows none.
  std::vector<Ring> map_rings(size_t total_bytes);
  // Then the rest: all of the resolved `sources`, or none.
  int add(const std::vector<Source>& sources, bool user_only = false);

  // Or later, for the threads of one process and all that they start. Their events count from the
  // moment that all have them, or else from the process's next exec.
  int add_to_process(pid_t pid, const std::vector<Source>& sources, bool from_exec);

  // With a pid of 0, the events so far are our own and stay off. These give the same to each thread
  // of a running process, as in Session.
  void prepare(pid_t pid);
  int start(std::span<const pid_t> threads);

  // See widening.h. The first gives the time from which both kinds are open, or 0 if it fails.
  uint64_t open_wide();
  void close_inherited();
  [[nodiscard]] size_t count_inherited() const;

  void disable();
  // Adds one descriptor of each source, for the keeper.
  void list(Kept& kept) const;
  // Makes the kernel write a record to that ring, and so tell of the losses before it.
  void nudge(size_t ring);

 private:
  // Of an element of `events_`.
  [[nodiscard]] const Source& source_of(size_t event) const {
    return sources_[event / cpus_.size()];
  }
  void copy_to(std::span<const pid_t> threads);
  // Opens each source on each CPU. `adjust` sees to its attributes.
  int open_all(pid_t tid, const std::vector<Source>& sources, std::vector<Descriptor>& opened,
               const std::function<void(perf_event_attr&)>& adjust);

  pid_t pid_;
  Decoder* decoder_;
  std::vector<int> cpus_;
  int first_reserved_;
  std::deque<Source> sources_;
  std::vector<Descriptor> owners_;
  std::vector<Descriptor> events_;
  std::vector<std::vector<Descriptor>> added_;  // By add_to_process(), for each thread.
  uint32_t listeners_ = 0;
  // What a thread of a running process gets: the notices, with no source, and the rest.
  std::vector<std::pair<perf_event_attr, const Source*>> patterns_;
  std::vector<Descriptor> copies_;
  std::vector<Descriptor> inherited_copies_;  // Those of Reach::kInherited.
  std::vector<Descriptor> wide_;              // Until they take their place in `events_`.
  int copy_error_ = 0;
  bool copies_are_whole_ = false;
};

}  // namespace sonde::kernel
