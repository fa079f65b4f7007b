#include "kernel/sources.h"

#include <fmt/core.h>
#include <linux/perf_event.h>

#include "kernel/cpu.h"
#include "kernel/keeper.h"

namespace sonde::kernel {
namespace {

Source software(Kind kind, uint64_t config) { return {.kind = kind, .config = config}; }

Source point(const char* tracepoint, Kind kind, const char* first = nullptr,
             const char* second = nullptr) {
  return {.tracepoint = tracepoint, .kind = kind, .field_names = {first, second}};
}

Source file_point(const char* tracepoint, const char* name, const char* bytes = nullptr) {
  return {tracepoint, Kind::kPoint, name, Family::kFileSystem, {bytes}};
}

std::vector<Source> span(const char* entry, const char* exit, const char* name, Family family,
                         const char* field = nullptr) {
  return {{entry, Kind::kBegin, name, family, {field}}, {exit, Kind::kEnd, nullptr, family}};
}

std::vector<Source> device_interrupts() {
  return span("irq:irq_handler_entry", "irq:irq_handler_exit", nullptr, running_cpu().handlers,
              "name");
}

std::vector<Source> softirqs() {
  return span("irq:softirq_entry", "irq:softirq_exit", nullptr, Family::kSoftirq, "vec");
}

std::vector<Source> vector_interrupts(const Vector& vector) {
  return span(vector.entry, vector.exit, vector.name, Family::kVector);
}

}  // namespace

bool Source::resolve(Tracefs& tracefs) {
  if (tracepoint == nullptr) return true;
  const std::optional<Tracepoint> found = tracefs.find(tracepoint);
  if (!found) return false;
  config = found->id();
  for (size_t i = 0; i < fields.size(); ++i) {
    if (field_names[i] == nullptr) continue;
    fields[i] = found->field(field_names[i]);
    if (fields[i].size == 0) return false;
  }
  flags = found->field("common_flags");
  mode = found->field("mode");
  state = found->field("prev_state");
  global_tid = found->field("common_pid");
  return true;
}

Feature syscall_feature() {
  return {"system calls",
          {point("raw_syscalls:sys_enter", Kind::kSyscallEnter, "id", "args"),
           point("raw_syscalls:sys_exit", Kind::kSyscallExit, "id", "ret")}};
}

Feature clone_feature() {
  return {nullptr, {point("task:task_newtask", Kind::kCloned, "clone_flags")}};
}

Feature fault_feature() {
  return {"page faults",
          {software(Kind::kFaultBegin, PERF_COUNT_SW_PAGE_FAULTS),
           software(Kind::kMinorFaultEnd, PERF_COUNT_SW_PAGE_FAULTS_MIN),
           software(Kind::kMajorFaultEnd, PERF_COUNT_SW_PAGE_FAULTS_MAJ)}};
}

std::vector<Feature> kernel_tracepoint_features() {
  constexpr Family kFiles = Family::kFileSystem;
  std::vector<Feature> features = {
      {"page allocations", {point("kmem:mm_page_alloc", Kind::kPageAlloc, "order", "pfn")}},
      {"wake-ups", {point("sched:sched_waking", Kind::kWakeup, "pid", "comm")}},
      {"timers", {point("timer:hrtimer_start", Kind::kTimerSet, "softexpires")}},
      {nullptr, {point("timer:timer_start", Kind::kTimerSet, "expires", "now")}},
      {nullptr, {point("signal:signal_deliver", Kind::kSignal)}},
      {"interrupts", device_interrupts()},
      {"softirqs", softirqs()},
      {"file-system reads",
       {file_point("filemap:mm_filemap_get_pages", "fs:read")},
       {file_point("filemap:mm_filemap_add_to_page_cache", "fs:cache_fill")}},
      {nullptr,
       {file_point("ext4:ext4_read_folio", "fs:ext4_read")},
       {file_point("ext4:ext4_readpage", "fs:ext4_read")}},
      {nullptr,
       span("ext4:ext4_da_write_begin", "ext4:ext4_da_write_end", "fs:ext4_write", kFiles, "len")},
      {nullptr,
       span("ext4:ext4_write_begin", "ext4:ext4_write_end", "fs:ext4_write", kFiles, "len")},
      {nullptr,
       span("ext4:ext4_sync_file_enter", "ext4:ext4_sync_file_exit", "fs:ext4_sync", kFiles)},
      {nullptr, {file_point("xfs:xfs_file_buffered_write", "fs:xfs_write", "count")}},
      {nullptr, {file_point("iomap:iomap_dio_rw_begin", "fs:direct_io", "count")}},
  };
  for (const Vector& vector : running_cpu().vectors) {
    features.push_back({nullptr, vector_interrupts(vector)});
  }
  return features;
}

Feature overheard_feature() {
  // Only preemptions, and the ends of sonde's own turns. Most switches are neither.
  Source switches = point("sched:sched_switch", Kind::kSwitch, "next_pid", "next_comm");
  switches.filter = fmt::format(
      R"((prev_pid != 0 && !(prev_state & {})) || prev_comm == "{}" || prev_comm == "{}")",
      kSleepingStates, recorder_name(), kKeeperName);
  std::vector<Source> sources = {switches, point("sched:sched_waking", Kind::kWakeup, "pid"),
                                 softirqs().front()};
  for (const Source& source : device_interrupts()) sources.push_back(source);
  const std::vector<Source> without_vector = sources;
  if (const std::span<const Vector> vectors = running_cpu().vectors; !vectors.empty()) {
    for (const Source& source : vector_interrupts(vectors.front())) sources.push_back(source);
  }
  return {"other parties", sources, without_vector};
}

}  // namespace sonde::kernel
