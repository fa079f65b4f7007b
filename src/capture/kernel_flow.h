// Turns one thread's kernel events into properly nested calls.
//
// The kernel's events do not pair up by themselves: a fault that fails has no end, a new thread
// returns from a call that it never made, and any event can be lost. The tracer's own work is among
// them, too. The flow keeps the stack of open spans, and settles each such case as it comes.
//
// System calls come from the agent's probes, until the first one comes from a tracepoint. From then
// on only the tracepoints count, so no call is seen twice.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/layer.h"
#include "base/units.h"
#include "capture/kernel_flow_files.h"
#include "kernel/event.h"
#include "trace/events.h"

namespace sonde::capture {

// What the flows need from the rest of the capture. One serves all threads.
class KernelHost : public CloseWitness {
 public:
  // The same arguments must give the same site. `instruction` lies in the process `pid`, and is
  // given only for page faults, and only if locates_faults().
  virtual trace::SiteId site(Layer layer, std::string_view name, bool instant, uint32_t pid,
                             std::optional<RunAddress> instruction) = 0;
  virtual bool locates_faults(uint32_t pid) = 0;
  virtual bool is_tracer(uint32_t pid, RunAddress address) = 0;
  // Whether a system call from there is the tracer's own. One from a thunk is not: it is an
  // instruction of the program that a patch has displaced.
  virtual bool is_agent(uint32_t pid, RunAddress address) = 0;

  // site(), remembered by the address of `name`.
  trace::SiteId cached_site(Layer layer, const char* name, bool instant);

 private:
  std::unordered_map<const char*, trace::SiteId> sites_;
};

class KernelFlow {
 public:
  struct Call {
    const kernel::Syscall* syscall = nullptr;
    std::optional<uint64_t> value;
    std::optional<int64_t> result;
    Ticks begin;  // Later by the time that signal handlers took.
    Ticks end;    // Set with the result.
    FileUse file;
  };
  // A call that is off the stack while a signal handler runs.
  struct Interrupted {
    Call call;
    kernel::Event entry;
    uint64_t ticks_run = 0;
  };

  // Both must outlive the flow.
  KernelFlow(KernelHost& host, trace::EventBuffer& out) : host_(&host), out_(&out), files_(host) {}

  // For the first thread: reads its descriptors from /proc. The process must be stopped, with none
  // of its own system calls still to be handled.
  void seed_descriptors(uint32_t pid) { files_.seed(pid); }
  // For every other thread: call it at the kBirth event, before the parent's next event is handled.
  void inherit(KernelFlow& parent, const kernel::Event& birth);

  // Takes every event of this thread. A kLost goes to the flows of all threads.
  void handle(const kernel::Event& event, Ticks time);

  // What the probes tell. None of it may come once uses_tracepoints() holds.
  void enter_probed(const kernel::Event& event, Ticks time);
  void exit_probed(RunAddress sp, int64_t result, uint64_t time_ns, Ticks time);
  // Both at once, for a call without an Effect. Does nothing if its file has to be looked up.
  bool take_whole(const kernel::Event& event, int64_t result, Ticks begin, Ticks end);
  std::optional<Interrupted> interrupt(Ticks time);
  void go_on(Interrupted interrupted, Ticks time);
  // An exec has no probe after it. The call ends with the next pause, or else `at_once`.
  void exec_succeeded(Ticks time, bool at_once);
  [[nodiscard]] bool uses_tracepoints() const { return uses_tracepoints_; }
  FileTracker& files() { return files_; }

  // The path that the latest open, openat, openat2 or creat was given, after its kSyscallExit.
  void opened(std::string_view path);

  // What happens between these two is the tracer's. Pairs may nest, and may lie inside a system
  // call. A thread that is blocked at pause() counts as stopped by the tracer since it blocked.
  void pause(Ticks time);
  void resume(Ticks time);

  // While this holds, close_all() must come before anything else is written to the buffer.
  [[nodiscard]] bool in_kernel() const { return !stack_.empty() || blocked_since_; }
  // The same, but a system call alone does not count.
  [[nodiscard]] bool is_interrupted() const {
    return stack_.size() > (in_syscall() ? 1 : 0) || blocked_since_;
  }
  [[nodiscard]] bool is_exiting() const {
    return in_syscall() && call_.syscall->effect == kernel::Syscall::Effect::kExit;
  }
  // Ends all spans, and any pause.
  void close_all(Ticks time);
  // For the thread's end, and the recording's.
  void finish(Ticks time);

 private:
  enum class Span : uint8_t { kSyscall, kFault, kOffCpu, kNamed, kTracer };
  struct Open {
    Span span;
    kernel::Family family = {};
    uint64_t value = 0;  // A fault's address, a wake-up's delay, or a file system's bytes.
    bool major = false;
    // The other party of a wait.
    uint32_t other_tid = 0;
    std::shared_ptr<const std::string> other_name = {};
  };
  // Why events are being dropped, beneath a span of the tracer.
  enum class Hiding : uint8_t { kNo, kSyscall, kFault, kInterrupt, kPause, kUntilRunning };
  struct Postponed {
    enum class What : uint8_t { kEvent, kPause, kResume } what;
    Ticks time;
    kernel::Event event;
  };

  void take(const kernel::Event& event, Ticks time);
  void note_state(const kernel::Event& event);
  void handle_hidden(const kernel::Event& event, Ticks time);
  void handle_shown(const kernel::Event& event, Ticks time);
  void begin_fault(const kernel::Event& event, Ticks time);
  void end_wait(const kernel::Event& event, Ticks time);
  void instant(const char* name, const kernel::Event& event, Ticks time);

  // kernel_flow_syscalls.cpp
  bool is_news(const kernel::Event& event);
  void enter_syscall(const kernel::Event& event, Ticks time);
  bool restart(const kernel::Event& event, Ticks time);
  void begin_call(const kernel::Event& event, Ticks time);
  void exit_syscall(const kernel::Event& event, Ticks time);
  void exit_unseen_syscall(const kernel::Event& event, Ticks time);
  void end_call(Ticks time);
  void return_from_signal(int64_t result, Ticks time);
  void describe_call(const kernel::Syscall& syscall, std::optional<uint64_t> value,
                     std::optional<int64_t> result, int descriptor, const std::string* file);
  bool postpone(const kernel::Event& event, Ticks time);
  void stop_waiting_for_path(std::optional<std::string_view> path);

  void hide(Hiding why, Ticks time);
  void unhide(Ticks time);
  void show_block();

  void push(Open open, trace::SiteId site, Ticks time);
  void pop(Ticks time);
  void abandon_to(size_t depth);
  [[nodiscard]] std::optional<size_t> find(Span span, kernel::Family family = {}) const;
  [[nodiscard]] bool in_syscall() const {
    return !stack_.empty() && stack_.front().span == Span::kSyscall;
  }
  void write_exit(Ticks time);

  KernelHost* host_;
  trace::EventBuffer* out_;
  FileTracker files_;
  std::vector<Open> stack_;
  Call call_;  // Of the span of a system call, which is always the outermost.

  bool uses_tracepoints_ = false;
  kernel::Kind last_kind_ = kernel::Kind::kLost;  // These two of the tracepoints' latest event.
  uint32_t last_listener_ = 0;
  std::vector<Interrupted> interrupted_;  // By the tracepoints, which show each attempt.
  bool may_restart_ = false;              // The last of those.

  // The latest system call that began and has not ended, shown or not.
  std::optional<int32_t> pending_number_;
  bool pending_is_shown_ = false;
  bool pending_did_exec_ = false;
  std::optional<Machine> machine_;  // Of the latest system call.
  FileUse hidden_file_;

  std::optional<Ticks> blocked_since_;  // Not written yet, since it may be the tracer's doing.
  bool off_cpu_ = false;
  Hiding hiding_ = Hiding::kNo;
  uint32_t pauses_ = 0;
  bool waits_for_path_ = false;
  uint32_t postponed_pauses_ = 0;
  std::vector<Postponed> postponed_;
  std::string detail_;
};

}  // namespace sonde::capture
