// One thread: joins its ring and its kernel events into one stream, in the order of time.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "capture/address_space.h"
#include "capture/kernel_flow.h"
#include "capture/nesting.h"
#include "trace/writer.h"

namespace sonde::capture {

// Code whose system calls no probe sees.
struct Unprobed {
  std::string calls;  // As in "the system calls of x". Empty if another note covers them.
  std::string reason;
  bool from_exec = false;  // The code comes with the thread's next exec.
};

// What a task needs from the rest of the capture.
class TaskHost : public KernelHost {
 public:
  virtual uint64_t ns_at(Ticks time) = 0;
  // Brings all tasks up to that time, since threads must use their descriptors in order.
  virtual void catch_up(Ticks time) = 0;
  // A thread may be about to rename another, through /proc.
  virtual void expect_renames() = 0;
  // Of abi::SyscallBoard::Mode.
  virtual uint32_t syscall_mode(const Layout& layout) = 0;
  // As Task::lacks_probes().
  virtual void watch_syscalls(Task& task, const Unprobed& what) = 0;
};

// What all tasks share.
struct Streams {
  trace::Writer& writer;
  Catalog& catalog;
  TaskHost& host;
  size_t chunk_events = 0;
  uint64_t grain = 1;
  Sampler::Rules sampling = {};
  bool probes_all_syscalls = true;
  bool holds_back = false;  // See Loop::hold_back().
};

class Task {
 public:
  Task(Streams& streams, trace::Thread identity, Ticks start);
  ~Task() { leave_space(); }
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;

  // Takes the ring's records from before `limit`.
  void advance(Ticks limit) { drain(limit, false); }
  // For a thread that waits for us or is dead: takes them all.
  void drain_all(Ticks now) { drain(now, true); }
  void handle(const kernel::Event& event, Ticks time);

  void pause(Ticks time);
  void resume(Ticks time);
  // Drops everything until the next resume(): the first thread's time before its first instruction.
  using Began = std::function<void(Ticks)>;
  void mute(Began began) { began_ = std::move(began); }

  void enter_space(std::shared_ptr<AddressSpace> space);
  void leave_space();
  void inherit(const Fork& fork, Ticks time);
  // For a thread that sonde has attached to, and that is in those calls.
  void begin_midway(std::span<const Frame> frames, const std::optional<inject::BlockedCall>& call,
                    Ticks time);
  // Its program has been replaced.
  void start_anew(Ticks time);

  // Turns on the tracepoints for its process, or else notes what may be missing. Call it before the
  // code can run.
  void lacks_probes(const Unprobed& what);

  // Its first ring must have been made ready.
  void use_ring(SharedRing* ring);
  void release_rings();

  void update(const trace::Thread& identity);
  void rename(const std::string& name);
  void flush();
  void end(Ticks time);

  [[nodiscard]] const trace::Thread& identity() const { return identity_; }
  [[nodiscard]] pid_t tid() const { return static_cast<pid_t>(identity_.tid); }
  [[nodiscard]] const std::shared_ptr<AddressSpace>& space() const { return space_; }
  [[nodiscard]] Ring* ring() const { return rings_.empty() ? nullptr : &rings_.back()->ring; }
  // No record that is yet to be taken lies before this. Nothing if there is none.
  [[nodiscard]] std::optional<Ticks> next_time() const;
  // The time of its last event, if it is in a call that ends it.
  [[nodiscard]] std::optional<Ticks> exit_time() const {
    return flow_.is_exiting() ? std::optional(events_.last()) : std::nullopt;
  }
  [[nodiscard]] const Fork* last_fork() const;
  [[nodiscard]] bool has_said_goodbye() const { return gone_; }
  [[nodiscard]] bool has_ended() const { return ended_; }
  KernelFlow& flow() { return flow_; }

  pid_t own_tid = 0;              // As the agent knows it.
  bool exec_is_expected = false;  // The agent has told of it, so any gap is accounted for.
  bool is_watched = false;        // By the tracepoints of system calls.
  uint64_t polled_position = 0;
  RunRange lost_agent;  // It still has this agent, though it has left the address space.

 private:
  void drain(Ticks limit, bool all);
  [[nodiscard]] bool has_chunk() const;
  void take_call(uint64_t claim, Ticks time);
  bool take_plain_syscall(Ring& ring, Ticks limit);
  void take_syscall(uint64_t claim, Ticks time);
  void take_probe_cost(abi::Probes probes, double ticks);
  void take_text(abi::Text what);
  void take_other(uint64_t claim, Ticks time);
  void leave_kernel(Ticks time);
  void drop_old_program();

  Streams* streams_;
  trace::Thread identity_;
  trace::EventBuffer events_;
  KernelFlow flow_;
  Nesting nesting_;
  std::shared_ptr<AddressSpace> space_;
  std::vector<SharedRing*> rings_;  // The last is in use; an interrupted probe may know the others.
  SyscallReader syscalls_;
  std::string path_;
  uint32_t last_token_ = 0;
  uint64_t lost_ = 0;
  Began began_;  // Set while it is muted.
  bool paused_ = false;
  bool draining_ = false;
  bool inherited_ = false;
  bool has_old_program_ = false;
  bool goes_blind_ = false;  // Nothing will tell when its exec is over.
  bool gone_ = false;
  bool ended_ = false;
};

}  // namespace sonde::capture
