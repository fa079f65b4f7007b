#include "capture/capture.h"

#include <sys/resource.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include <csignal>

#include "base/error.h"
#include "base/text.h"
#include "capture/loop.h"
#include "inject/launch.h"
#include "inject/target.h"
#include "inject/tracee.h"

namespace sonde::capture {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

// Ahead of the program, where that is allowed: the kernel's buffers cannot make it wait.
constexpr int kNiceness = -10;

trace::Start describe(const Options& options, Ticks origin) {
  utsname machine{};
  uname(&machine);
  return {options.command, options.version, machine.nodename, machine.release, machine.machine,
          time(nullptr),   origin};
}

void state_layer(trace::Writer& writer, const Options& options, trace::LayerState state) {
  if (!options.layers.has(state.layer)) {
    state = {state.layer, false, "it was not asked for", "record without --layers"};
  } else if (!state.recorded && options.layers_are_required) {
    fail("the {} layer cannot be recorded: {}{}{}", layer_name(state.layer), state.reason,
         state.remedy.empty() ? "" : "\nTo get it: ", state.remedy);
  }
  writer.add(state);
}

void state_agent_layers(trace::Writer& writer, const Options& options,
                        const std::optional<Refusal>& refusal, const kernel::Session& session) {
  for (const Layer layer : {Layer::kUser, Layer::kLibrary}) {
    state_layer(writer, options,
                refusal ? trace::LayerState{layer, false, refusal->reason, refusal->remedy}
                        : trace::LayerState{layer, true});
  }
  if (options.syscall_tracepoints) return;
  const kernel::Coverage& fallback = session.syscalls();
  trace::LayerState syscalls{Layer::kSyscall, !refusal || fallback.recorded};
  if (!syscalls.recorded) {
    const bool was_tried = !fallback.reason.empty();
    syscalls.reason = refusal->reason + (was_tried ? ", and " + fallback.reason : "");
    syscalls.remedy = was_tried ? fallback.remedy : refusal->remedy;
  }
  state_layer(writer, options, syscalls);
}

kernel::Options::Syscalls syscall_tracepoints(const Options& options) {
  using enum kernel::Options::Syscalls;
  if (!options.layers.has(Layer::kSyscall)) return kNever;
  return options.syscall_tracepoints ? kAlways : kOnDemand;
}

[[noreturn]] void refuse(pid_t pid, const Error& why) {
  fail("cannot attach to process {}: {}", pid, why.what());
}

bool is_over(const Supervisor& supervisor) {
  return supervisor.program_status() &&
         (!supervisor.has_descendants() || supervisor.was_interrupted());
}

void wait_untraced(pid_t program, Supervisor& supervisor, const Doorbell& doorbell) {
  while (!supervisor.program_status()) {
    const uint32_t rings = doorbell.rings();
    for (const auto [tid, status] : supervisor.poll()) {
      if (!WIFSTOPPED(status)) continue;
      if (inject::thread_status(tid).value_or(inject::ThreadStatus{}).tracer != 0) {
        // It stopped too late for the detach.
        const bool is_signal = inject::classify_stop(status) == inject::Stop::kSignal;
        inject::release(tid, is_signal ? WSTOPSIG(status) : 0);
      } else if (tid == program) {
        supervisor.mirror_stop(WSTOPSIG(status));
      }
    }
    if (!supervisor.program_status()) doorbell.wait(rings, 500ms);
  }
}

// What a recording needs, however it gets into the program.
class Recording {
 public:
  // `child` is the program if sonde has started it, and else 0.
  Recording(const Options& options, pid_t child, Planner& planner, trace::Writer& writer,
            Observer& observer)
      : options_(options),
        writer_(writer),
        observer_(observer),
        supervisor_(child, doorbell_),
        clock_(options.kernel_clock, options.timing) {
    setpriority(PRIO_PROCESS, 0, std::min(getpriority(PRIO_PROCESS, 0), kNiceness));
    writer.add(describe(options, clock_.origin()));
    writer.add(clock_.record({}));
    if (clock_.is_kernels() && !options.kernel_clock) {
      writer.add(trace::Note{trace::Note::Weight::kAside,
                             "short calls are timed coarsely, and each costs two system calls",
                             "the CPU has no counter that a program may read",
                             "trace fewer functions with --only or --skip"});
    }
    kernel::Session& session = open_session(child);
    loop_.emplace(
        Loop::Parts{clock_, doorbell_, supervisor_, session, planner, writer, options.layers});
  }

  trace::End follow(inject::Launch& launch) {
    loop_->expect_program(launch.pid(), launch.path(), settled(), began());
    launch.let_go();
    while (!is_over(supervisor_) && !(loop_->program_is_settled() && launch.has_started()))
      loop_->turn(false);
    if (launch.has_started()) start();
    while (!is_over(supervisor_) && goes_on())
      turn(supervisor_.program_status() && !is_over(supervisor_));

    trace::End end{.time = loop_->finish(is_over(supervisor_) && supervisor_.has_descendants())};
    const bool has_timed_out = !is_over(supervisor_) && is_time_up();
    has_timed_out ? detach_all({}) : loop_.reset();
    if (has_timed_out && !supervisor_.program_status()) observer_.waits_for_program();
    if (!has_timed_out && !is_over(supervisor_)) observer_.stopped(end);
    wait_untraced(launch.pid(), supervisor_, doorbell_);
    end.wait_status = supervisor_.program_status();
    return end;
  }

  trace::End follow(const inject::Target& target) {
    try {
      loop_->attach(target.pid(), settled(), began());
    } catch (const Error& error) {
      detach_all({});
      refuse(target.pid(), error);
    }
    start();
    bool has_ended = false;
    for (auto next_look = steady_clock::now();
         (!has_ended || loop_->follows_any()) && !supervisor_.was_interrupted() && goes_on();) {
      turn(has_ended);
      if (has_ended || steady_clock::now() < next_look) continue;
      next_look = steady_clock::now() + 10ms;
      has_ended = target.has_ended();
    }
    trace::End end{.time = loop_->finish(false)};
    detach_all({target.pid()});
    if (has_ended) end.wait_status = target.wait_status();
    if (observer_.must_stop()) observer_.stopped(end);
    return end;
  }

 private:
  kernel::Session& open_session(pid_t child) {
    kernel::Options wanted{syscall_tracepoints(options_), options_.layers.has(Layer::kKernel),
                           options_.events};
    if (options_.spares_memory) wanted.buffer_bytes /= 2;
    kernel::Session& session = session_.emplace(child, wanted);
    for (const auto& [layer, coverage] : {std::pair(Layer::kSyscall, session.syscalls()),
                                          std::pair(Layer::kKernel, session.kernel())}) {
      if (layer == Layer::kSyscall && !options_.syscall_tracepoints) continue;
      state_layer(writer_, options_, {layer, coverage.recorded, coverage.reason, coverage.remedy});
    }
    if (const kernel::Coverage& parties = session.parties(); !parties.reason.empty()) {
      writer_.add(trace::Note{trace::Note::Weight::kAside,
                              "waits do not name preempting tasks or outside wakers",
                              parties.reason, parties.remedy});
    }
    return session;
  }

  ExecWatch::Settled settled() {
    return [this](const std::optional<Refusal>& refusal) {
      if (session_) state_agent_layers(writer_, options_, refusal, *session_);
    };
  }
  Task::Began began() {
    return [this](Ticks first_instruction) { writer_.add(describe(options_, first_instruction)); };
  }

  void start() {
    if (options_.duration) deadline_ = steady_clock::now() + *options_.duration;
    observer_.started();
  }
  [[nodiscard]] bool is_time_up() const { return deadline_ && steady_clock::now() >= *deadline_; }
  bool goes_on() { return !is_time_up() && !observer_.must_stop(); }

  void turn(bool only_descendants_are_left) {
    const bool wants_snapshot = supervisor_.take_wish_for_snapshot();
    loop_->hold_back(observer_.is_backed_up());
    const Ticks reached = loop_->turn(wants_snapshot);
    if (wants_snapshot) observer_.snapshot(reached);
    if (!only_descendants_are_left || has_announced_) return;
    // The last of a pipeline often ends a moment after its shell.
    const auto now = steady_clock::now();
    if (!program_ended_) program_ended_ = now;
    has_announced_ = now - *program_ended_ > 100ms;
    if (has_announced_) observer_.waits_for_descendants();
  }

  // The agents must have stopped recording by then, or a thread might wait for us while we hold it.
  void detach_all(std::vector<pid_t> processes) {
    std::ranges::copy(loop_->processes(), std::back_inserter(processes));
    loop_.reset();
    const inject::Agents agents(doorbell_.segment(), false);
    const auto idle = [this, rings = doorbell_.rings()]() mutable {
      doorbell_.wait(rings, 1ms);
      rings = doorbell_.rings();
    };
    for (const trace::Note& note : detach(std::move(processes), agents, idle)) writer_.add(note);
  }

  const Options& options_;
  trace::Writer& writer_;
  Observer& observer_;
  const Doorbell doorbell_;
  std::optional<kernel::Session>
      session_;  // Outlasts the next: it leaves a process that we must not adopt.
  Supervisor supervisor_;
  Clock clock_;
  std::optional<Loop> loop_;
  std::optional<steady_clock::time_point> deadline_;
  std::optional<steady_clock::time_point> program_ended_;
  bool has_announced_ = false;
};

inject::Target examine(pid_t pid) try { return inject::Target(pid); } catch (const Error& error) {
  refuse(pid, error);
}

}  // namespace

trace::End capture(const Options& options, Planner& planner, trace::Writer& writer,
                   Observer& observer) {
  if (options.pid != 0) {
    const inject::Target target = examine(options.pid);
    Options described = options;
    described.command = target.command();
    return Recording(described, 0, planner, writer, observer).follow(target);
  }
  inject::Launch launch(options.command, options.user);
  return Recording(options, launch.pid(), planner, writer, observer).follow(launch);
}

}  // namespace sonde::capture
