// Records the kernel's side of one process and of all its threads and descendants.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/thrift.h"
#include "kernel/event.h"

namespace sonde::kernel {

struct Options {
  // The tracepoints of system calls slow every call, so they may wait for watch_syscalls().
  enum class Syscalls : uint8_t { kNever, kOnDemand, kAlways };
  Syscalls syscalls = Syscalls::kAlways;
  bool kernel = true;
  std::vector<std::string> events;                            // More tracepoints, as GROUP:NAME.
  size_t buffer_bytes = on_host_or_board(32 << 20, 4 << 20);  // At most, for all CPUs together.
};

struct Coverage {
  bool recorded = false;
  std::string reason;  // Why not; or, if recorded, which part is missing. Empty if none is.
  std::string remedy;
};

class Session {
 public:
  // `pid` is a child that waits before its exec; recording starts inside that exec. Fork it first:
  // this may raise our limit on descriptors. Throws only if one of `options.events` cannot be had.
  // Births, deaths, execs and renames are recorded even if no layer is asked for.
  Session(pid_t pid, const Options& options);
  // For a process that runs already, the pid is 0, and these two follow. The first does what takes
  // long. The second begins the recording, while the threads are held, and tells of those left out.
  void prepare(pid_t pid);
  Coverage start(std::span<const pid_t> threads);
  // Leaves a detached process behind for a moment (see keeper.h), so wait for children before.
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  // Adds the system calls of a process and of all that it starts, from now or from its next exec.
  const Coverage& watch_syscalls(pid_t pid, bool from_exec);

  [[nodiscard]] bool watches_all_syscalls() const;
  // Of the latest attempt to open their tracepoints.
  [[nodiscard]] const Coverage& syscalls() const;
  [[nodiscard]] const Coverage& kernel() const;
  // Whether a wait can name an untraced party. No reason is given if kernel() does.
  [[nodiscard]] const Coverage& parties() const;
  // Whether some waits may not name theirs, because a buffer was full.
  [[nodiscard]] bool has_missed_parties() const;
  // False if the machine refuses perf events altogether: drain() then yields nothing.
  [[nodiscard]] bool follows_threads() const;

  // Appends the events up to `until_ns`, a reading of CLOCK_MONOTONIC_RAW taken before the call, in
  // time order. Never blocks. To bound memory it may stop early: it returns the time up to which
  // `out` is complete, and if that is less than `until_ns` the caller should come back at once.
  // An event can be slightly older than the last call's answer, but never than one of its thread.
  [[nodiscard]] uint64_t drain(uint64_t until_ns, std::vector<Event>& out);

  // Ends the recording, after the last drain(). Returns how many lost events no kLost has told of.
  uint64_t finish();

  // Whether that process may have closed or replaced the descriptor between `since_ns` and now,
  // judging by all events so far, drained or not.
  bool may_have_closed(uint32_t pid, int descriptor, uint64_t since_ns);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace sonde::kernel
