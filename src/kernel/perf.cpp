#include "kernel/perf.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>

#include "base/error.h"
#include "kernel/cpu.h"

namespace sonde::kernel {
namespace {

constexpr const char* kContainerRemedy =
    "run sonde as root; in a container, start that with --privileged";

}  // namespace

perf_event_attr common_attributes() {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_DUMMY;
  attributes.sample_period = 1;
  attributes.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
  attributes.sample_id_all = 1;
  attributes.use_clockid = 1;
  attributes.clockid = CLOCK_MONOTONIC_RAW;
  attributes.inherit = 1;
  attributes.disabled = 1;
  attributes.enable_on_exec = 1;
  // Nobody waits to be woken, and each wake-up costs the program an interrupt.
  attributes.watermark = 1;
  attributes.wakeup_watermark = INT32_MAX;
  return attributes;
}

perf_event_attr attributes_of(const Source& source) {
  perf_event_attr attributes = common_attributes();
  attributes.config = source.config;
  if (source.tracepoint != nullptr) {
    attributes.type = PERF_TYPE_TRACEPOINT;
    if (source.field_names[0] != nullptr || source.printed) {
      attributes.sample_type |= PERF_SAMPLE_RAW;
    }
  }
  if (source.kind == Kind::kFaultBegin) attributes.sample_type |= PERF_SAMPLE_ADDR;
  // Some tracepoints count by nanoseconds, and would otherwise write a record for each one.
  if (source.printed) attributes.sample_type |= PERF_SAMPLE_PERIOD;
  if (source.wants_registers()) {
    attributes.sample_type |= PERF_SAMPLE_REGS_USER;
    attributes.sample_regs_user = running_cpu().sp_and_ip_mask;
    if (source.kind == Kind::kSyscallEnter)
      attributes.sample_regs_user |= running_cpu().telling_mask;
  }
  return attributes;
}

Descriptor open_event(const perf_event_attr& attributes, pid_t pid, int cpu) {
  perf_event_attr copy = attributes;  // The kernel may write to it.
  return Descriptor(
      static_cast<int>(syscall(SYS_perf_event_open, &copy, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC)));
}

std::vector<int> online_cpus() {
  std::vector<int> cpus;
  const std::string list = read_file("/sys/devices/system/cpu/online").value_or("");
  for (const char* next = list.c_str(); *next >= '0' && *next <= '9';) {  // Such as 0-3,6.
    char* end = nullptr;
    const long first = std::strtol(next, &end, 10);
    const long last = *end == '-' ? std::strtol(end + 1, &end, 10) : first;
    for (long cpu = first; cpu <= last; ++cpu) cpus.push_back(static_cast<int>(cpu));
    next = *end == ',' ? end + 1 : end;
  }
  if (cpus.empty()) {
    for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); ++cpu) cpus.push_back(cpu);
  }
  return cpus;
}

Obstacle explain_refusal(int error, int paranoid) {
  const auto setting = read_file("/proc/sys/kernel/perf_event_paranoid");
  if (error == ENOSYS && !setting) {
    return {"this kernel has no perf events", "use a kernel built with CONFIG_PERF_EVENTS"};
  }
  if (error == EMFILE || error == ENFILE) {
    return {"too many descriptors are open, and each event needs one per CPU",
            "sudo prlimit --nofile=65536 --pid $$"};
  }
  if (error != EACCES && error != EPERM && error != ENOSYS) {
    return {"perf_event_open failed: " + errno_text(error), "use Linux 4.4 or later"};
  }
  const long level = setting ? std::strtol(setting->c_str(), nullptr, 10) : paranoid;
  if (level > paranoid && geteuid() != 0) {
    return {
        fmt::format("kernel.perf_event_paranoid is {}, and must be at most {}", level, paranoid),
        fmt::format("sudo sysctl kernel.perf_event_paranoid={}", paranoid)};
  }
  return {"a security policy refuses perf_event_open: " + errno_text(error), kContainerRemedy};
}

Obstacle explain_refusal(const Tracefs& tracefs) {
  if (tracefs.error() == ENODEV || tracefs.error() == ENOENT) {
    return {"this kernel has no tracepoints",
            "use a kernel built with CONFIG_FTRACE and CONFIG_ENABLE_DEFAULT_TRACERS"};
  }
  const char* reason = tracefs.mounted_for_all()
                           ? "/sys/kernel/tracing may not be read"
                           : "tracefs is not mounted, and sonde may not mount it";
  if (geteuid() == 0) return {reason, kContainerRemedy};
  return {reason,
          fmt::format("run sonde with sudo, or: sudo sysctl kernel.perf_event_paranoid=-1 && sudo "
                      "mount -t tracefs -o {}gid={},mode=750 tracefs /sys/kernel/tracing",
                      tracefs.mounted_for_all() ? "remount," : "", getegid())};
}

}  // namespace sonde::kernel
