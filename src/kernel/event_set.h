// The open perf events of a session: one per source and CPU, all writing into that CPU's ring.
#pragma once

#include <sys/types.h>

#include <deque>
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

  void disable();
  // Adds one descriptor of each source, for the keeper.
  void list(Kept& kept) const;
  // Makes the kernel write a record to that ring, and so tell of the losses before it.
  void nudge(size_t ring);

 private:
  pid_t pid_;
  Decoder* decoder_;
  std::vector<int> cpus_;
  int first_reserved_;
  std::deque<Source> sources_;
  std::vector<Descriptor> owners_;
  std::vector<Descriptor> events_;
};

}  // namespace sonde::kernel
