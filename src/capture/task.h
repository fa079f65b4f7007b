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

// What all tasks share.
struct Streams {
  trace::Writer& writer;
  Catalog& catalog;
  KernelHost& host;
  size_t chunk_events = 0;
  uint64_t grain = 1;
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
  // Its program has been replaced.
  void start_anew(Ticks time);

  void use_ring(SharedRing* ring);
  void release_rings();

  void update(const trace::Thread& identity);
  void flush();
  void end(Ticks time);

  [[nodiscard]] const trace::Thread& identity() const { return identity_; }
  [[nodiscard]] pid_t tid() const { return static_cast<pid_t>(identity_.tid); }
  [[nodiscard]] const std::shared_ptr<AddressSpace>& space() const { return space_; }
  [[nodiscard]] Ring* ring() const { return rings_.empty() ? nullptr : &rings_.back()->ring; }
  [[nodiscard]] const Fork* last_fork() const;
  [[nodiscard]] bool has_said_goodbye() const { return gone_; }
  [[nodiscard]] bool has_ended() const { return ended_; }
  KernelFlow& flow() { return flow_; }

  pid_t own_tid = 0;              // As the agent knows it.
  bool exec_is_expected = false;  // The agent has told of it, so any gap is accounted for.
  uint64_t polled_position = 0;

 private:
  void drain(Ticks limit, bool all);
  void take_call(uint64_t claim, Ticks time);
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
  std::string path_;
  uint32_t last_token_ = 0;
  uint64_t lost_ = 0;
  Began began_;  // Set while it is muted.
  bool paused_ = false;
  bool draining_ = false;
  bool inherited_ = false;
  bool has_old_program_ = false;
  bool gone_ = false;
  bool ended_ = false;
};

}  // namespace sonde::capture
