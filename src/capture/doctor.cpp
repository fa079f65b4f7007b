#include "capture/doctor.h"

#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/error.h"
#include "base/file.h"
#include "inject/launch.h"
#include "kernel/perf.h"
#include "kernel/session.h"

namespace sonde::capture {
namespace {

using enum Check::State;

// A child that does nothing, to try things on.
class Patient {
 public:
  Patient() : pid_(fork()) {
    if (pid_ < 0) fail_errno("cannot start a process to try things on");
    if (pid_ > 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (;;) pause();
  }
  Patient(const Patient&) = delete;
  Patient& operator=(const Patient&) = delete;
  ~Patient() {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  [[nodiscard]] pid_t pid() const { return pid_; }

 private:
  pid_t pid_;
};

long setting(const char* path) {
  return std::strtol(read_file(path).value_or("0").c_str(), nullptr, 10);
}

Check check_ptrace() {
  const Patient patient;
  if (ptrace(PTRACE_SEIZE, patient.pid(), nullptr, nullptr) == 0) {
    return {"ptrace", kOk, "sonde may load its agent into a program that it starts"};
  }
  const std::string error = errno_text(errno);
  const long scope = setting("/proc/sys/kernel/yama/ptrace_scope");
  if (scope >= 3) {
    return {"ptrace", kMissing, "kernel.yama.ptrace_scope is 3, which holds until a restart",
            "set kernel.yama.ptrace_scope=1 in /etc/sysctl.d, and restart"};
  }
  if (scope == 2 && geteuid() != 0) {
    return {"ptrace", kMissing, "kernel.yama.ptrace_scope is 2, and must be at most 1",
            "sudo sysctl kernel.yama.ptrace_scope=1"};
  }
  return {"ptrace", kMissing, "a security policy or another tracer refuses ptrace: " + error,
          "run sonde outside any debugger; start a container with --cap-add=SYS_PTRACE"};
}

Check check_shared_memory() {
  constexpr const char* kName = "shared memory";
  constexpr size_t kSize = 16 << 20;
  const int id = shmget(IPC_PRIVATE, kSize, 0600);
  void* start = id < 0 ? nullptr : shmat(id, nullptr, 0);
  const int error = errno;
  if (id >= 0) shmctl(id, IPC_RMID, nullptr);
  if (id >= 0 && reinterpret_cast<intptr_t>(start) != -1) {
    shmdt(start);
    return {kName, kOk, "System V segments work"};
  }
  const char* remedy = "allow shmget and shmat in the security policy";
  if (error == ENOSYS) remedy = "use a kernel built with CONFIG_SYSVIPC";
  if (error == EINVAL) remedy = "sudo sysctl kernel.shmmax=1073741824";
  if (error == ENOSPC) remedy = "sudo sysctl kernel.shmmni=32768 kernel.shmall=268435456";
  return {kName, kMissing, "no System V segment can be had: " + errno_text(error), remedy};
}

Check check_perf(const kernel::Session& session) {
  constexpr const char* kName = "perf events";
  if (!session.follows_threads()) {
    return {kName, kMissing, session.kernel().reason, session.kernel().remedy};
  }
  const Patient patient;
  if (kernel::open_event(kernel::common_attributes(), patient.pid(), -1)) {
    return {kName, kOk, "they may watch the program inside the kernel too"};
  }
  const kernel::Obstacle obstacle = kernel::explain_refusal(errno, kernel::kParanoidForKernel);
  return {kName, kLimited, obstacle.reason, obstacle.remedy};
}

Check check_tracefs() {
  const kernel::Tracefs tracefs;
  if (tracefs.error() != 0) {
    const kernel::Obstacle obstacle = kernel::explain_refusal(tracefs);
    return {"tracefs", kMissing, obstacle.reason, obstacle.remedy};
  }
  return {"tracefs", kOk,
          tracefs.mounted_for_all() ? "it is mounted and readable"
                                    : "it is not mounted, but sonde may mount it for itself"};
}

Check check_syscall_tracepoints(const kernel::Session& session) {
  constexpr const char* kName = "unprobed code";
  const kernel::Coverage& coverage = session.syscalls();
  if (coverage.recorded) return {kName, kOk, "tracepoints record the system calls of Go and JITs"};
  return {kName, kLimited, "the system calls of Go and JITs are not recorded: " + coverage.reason,
          coverage.remedy};
}

// The kernel tests the CPU's counter against other clocks and across CPUs, and takes it off this
// list if it fails.
Check check_counter() {
  const std::string sources =
      read_file("/sys/devices/system/clocksource/clocksource0/available_clocksource").value_or("");
  for (const char* counter : {"tsc", "arch_sys_counter"}) {
    if ((" " + sources).find(fmt::format(" {} ", counter)) == std::string::npos) continue;
    return {"CPU counter", kOk, fmt::format("the kernel finds {} steady on all CPUs", counter)};
  }
  return {"CPU counter", kLimited,
          "the kernel does not vouch for it, so times may jump when a thread changes CPU",
          "keep the program on one CPU: sonde record taskset -c 0 PROGRAM"};
}

trace::LayerState layer_from(Layer layer, const kernel::Coverage& coverage) {
  return {layer, coverage.recorded, coverage.reason, coverage.remedy};
}

}  // namespace

Diagnosis diagnose() {
  inject::allow_tracing_of_children();
  const Patient patient;
  const kernel::Session session(patient.pid(), {});
  Diagnosis diagnosis;
  diagnosis.checks = {check_ptrace(), check_shared_memory()};
  kernel::Coverage agent{.recorded = true};
  for (const Check& need : diagnosis.checks) {
    if (need.state == kMissing) agent = {false, need.found, need.remedy};
  }
  diagnosis.checks.insert(
      diagnosis.checks.end(),
      {check_perf(session), check_tracefs(), check_syscall_tracepoints(session), check_counter()});
  diagnosis.layers = {
      layer_from(Layer::kUser, agent), layer_from(Layer::kLibrary, agent),
      layer_from(Layer::kSyscall,
                 agent.recorded || !session.syscalls().recorded ? agent : session.syscalls()),
      layer_from(Layer::kKernel, session.kernel())};
  return diagnosis;
}

}  // namespace sonde::capture
