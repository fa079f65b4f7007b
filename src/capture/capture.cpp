#include "capture/capture.h"

#include <sys/resource.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include <csignal>

#include "base/error.h"
#include "capture/loop.h"
#include "inject/launch.h"

namespace sonde::capture {
namespace {

using namespace std::chrono_literals;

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
  state_layer(writer, options,
              !refusal || fallback.recorded
                  ? trace::LayerState{Layer::kSyscall, true}
                  : trace::LayerState{Layer::kSyscall, false,
                                      fmt::format("{}, and {}", refusal->reason, fallback.reason),
                                      fallback.remedy});
}

kernel::Options::Syscalls syscall_tracepoints(const Options& options) {
  using enum kernel::Options::Syscalls;
  if (!options.layers.has(Layer::kSyscall)) return kNever;
  return options.syscall_tracepoints ? kAlways : kOnDemand;
}

bool is_over(const Supervisor& supervisor) {
  return supervisor.program_status() &&
         (!supervisor.has_descendants() || supervisor.was_interrupted());
}

void wait_untraced(pid_t program, Supervisor& supervisor, const Doorbell& doorbell) {
  while (!supervisor.program_status()) {
    const uint32_t rings = doorbell.rings();
    for (const auto [tid, status] : supervisor.poll()) {
      if (tid == program && WIFSTOPPED(status)) supervisor.mirror_stop(WSTOPSIG(status));
    }
    if (!supervisor.program_status()) doorbell.wait(rings, 500ms);
  }
}

}  // namespace

trace::End capture(const Options& options, Planner& planner, trace::Writer& writer,
                   Observer& observer) {
  inject::Launch launch(options.command);
  const Doorbell doorbell;
  std::optional<kernel::Session> session;  // Ends last: it leaves a process that we must not adopt.
  Supervisor supervisor(launch.pid(), doorbell);
  setpriority(PRIO_PROCESS, 0, std::min(getpriority(PRIO_PROCESS, 0), kNiceness));

  Clock clock(options.kernel_clock);
  writer.add(describe(options, clock.origin()));
  writer.add(clock.record({}));
  if (clock.is_kernels() && !options.kernel_clock) {
    writer.add(trace::Note{trace::Note::Weight::kAside,
                           "short calls are timed coarsely, and each costs two system calls",
                           "the CPU has no counter that a program may read",
                           "trace fewer functions with --only or --skip"});
  }
  session.emplace(launch.pid(),
                  kernel::Options{syscall_tracepoints(options), options.layers.has(Layer::kKernel),
                                  options.events});
  for (const auto& [layer, coverage] : {std::pair(Layer::kSyscall, session->syscalls()),
                                        std::pair(Layer::kKernel, session->kernel())}) {
    if (layer == Layer::kSyscall && !options.syscall_tracepoints) continue;
    state_layer(writer, options, {layer, coverage.recorded, coverage.reason, coverage.remedy});
  }
  if (const kernel::Coverage& parties = session->parties(); !parties.reason.empty()) {
    writer.add(trace::Note{trace::Note::Weight::kAside,
                           "waits do not name preempting tasks or outside wakers", parties.reason,
                           parties.remedy});
  }

  trace::End end;
  {
    Loop loop({clock, doorbell, supervisor, *session, planner, writer, options.layers});
    loop.expect_program(
        launch.pid(), launch.path(),
        [&](const std::optional<Refusal>& refusal) {
          state_agent_layers(writer, options, refusal, *session);
        },
        [&](Ticks first_instruction) { writer.add(describe(options, first_instruction)); });
    launch.let_go();
    bool started = false;
    bool announced = false;
    std::optional<std::chrono::steady_clock::time_point> program_ended;
    while (!is_over(supervisor) && !(started && observer.must_stop())) {
      const bool wants_snapshot = started && supervisor.take_wish_for_snapshot();
      const Ticks reached = loop.turn(wants_snapshot);
      if (wants_snapshot) observer.snapshot(reached);
      if (!started && loop.program_is_settled() && launch.has_started()) {
        started = true;
        observer.started();
      }
      if (!supervisor.program_status() || announced) continue;
      // The last of a pipeline often ends a moment after its shell.
      const auto now = std::chrono::steady_clock::now();
      if (!program_ended) program_ended = now;
      announced = now - *program_ended > 100ms && !is_over(supervisor);
      if (announced) observer.waits_for_descendants();
    }
    if (!started && launch.has_started()) observer.started();
    end.time = loop.finish(is_over(supervisor) && supervisor.has_descendants());
  }
  if (!is_over(supervisor)) observer.stopped(end);
  wait_untraced(launch.pid(), supervisor, doorbell);
  end.wait_status = supervisor.program_status();
  return end;
}

}  // namespace sonde::capture
