#include "kernel/event_set.h"

#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <thread>

#include "kernel/perf.h"

namespace sonde::kernel {
namespace {

constexpr size_t kSmallestRing = 64 << 10;
// It holds tens of milliseconds of the busiest program, and the kernel takes time to clear more.
constexpr size_t kLargestRing = 16 << 20;

perf_event_attr notice_attributes() {
  perf_event_attr attributes = common_attributes();
  attributes.exclude_kernel = 1;  // Notices come anyway, and this needs less privilege.
  attributes.comm = 1;
  return attributes;
}

// Raises the limit, and returns the first number that is left for the rest of the recorder.
int descriptor_budget() {
  constexpr rlim_t kReserve = 128;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit raised{limit.rlim_max, limit.rlim_max};
  if (setrlimit(RLIMIT_NOFILE, &raised) == 0) limit = raised;
  const rlim_t count = std::min<rlim_t>(limit.rlim_cur, INT32_MAX);
  return static_cast<int>(count - std::min(kReserve, count / 2));
}

}  // namespace

EventSet::EventSet(pid_t pid, Decoder& decoder)
    : pid_(pid), decoder_(&decoder), cpus_(online_cpus()), first_reserved_(descriptor_budget()) {}

int EventSet::open_owners(bool switches) {
  perf_event_attr attributes = common_attributes();
  if (pid_ != kWholeMachine) {
    attributes = notice_attributes();
    attributes.task = 1;
    attributes.comm_exec = 1;
    attributes.context_switch = switches ? 1 : 0;
  }
  for (const int cpu : cpus_) {
    Descriptor owner = open_event(attributes, pid_, cpu);
    if (!owner) return errno;
    owners_.push_back(std::move(owner));
  }
  return 0;
}

std::vector<Ring> EventSet::map_rings(size_t total_bytes) {
  const auto page = static_cast<size_t>(getpagesize());
  const size_t share = std::bit_floor(total_bytes / cpus_.size());
  for (size_t size = std::clamp(share, kSmallestRing, kLargestRing); size >= kSmallestRing;
       size /= 2) {
    std::vector<Ring> rings;
    for (const Descriptor& owner : owners_) {
      void* start = mmap(nullptr, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, owner.get(), 0);
      if (start == MAP_FAILED) break;
      rings.emplace_back(Mapping(start, page + size));
    }
    if (rings.size() == owners_.size()) return rings;
  }
  return {};
}

int EventSet::add(const std::vector<Source>& sources, bool user_only) {
  // Checked first, because taking back a tracepoint is slow.
  const int highest = (events_.empty() ? owners_ : events_).back().get();
  if (highest + static_cast<int>(sources.size() * cpus_.size()) >= first_reserved_) return EMFILE;
  std::vector<Descriptor> opened;
  std::vector<uint64_t> ids;
  for (const Source& source : sources) {
    perf_event_attr attributes = attributes_of(source);
    attributes.exclude_kernel = user_only ? 1 : 0;
    if (pid_ == kWholeMachine) attributes.disabled = attributes.inherit = 0;
    for (size_t i = 0; i < cpus_.size(); ++i) {
      Descriptor event = open_event(attributes, pid_, cpus_[i]);
      if (!event || ioctl(event.get(), PERF_EVENT_IOC_SET_OUTPUT, owners_[i].get()) != 0 ||
          ioctl(event.get(), PERF_EVENT_IOC_ID, &ids.emplace_back()) != 0) {
        return errno;
      }
      if (!source.filter.empty()) {
        ioctl(event.get(), PERF_EVENT_IOC_SET_FILTER, source.filter.c_str());
      }
      opened.push_back(std::move(event));
    }
  }
  size_t next = 0;
  for (const Source& source : sources) {
    const Source& kept = sources_.emplace_back(source);
    for (size_t i = 0; i < cpus_.size(); ++i, ++next) {
      decoder_->add(ids[next], kept, attributes_of(kept).sample_type);
      events_.push_back(std::move(opened[next]));
    }
  }
  return 0;
}

void EventSet::disable() {
  for (const Descriptor& event : events_) ioctl(event.get(), PERF_EVENT_IOC_DISABLE, 0);
  for (const Descriptor& owner : owners_) ioctl(owner.get(), PERF_EVENT_IOC_DISABLE, 0);
}

void EventSet::list(Kept& kept) const {
  for (size_t i = 0; i < sources_.size(); ++i) {
    const Kind kind = sources_[i].kind;
    const bool costly = kind == Kind::kSyscallEnter || kind == Kind::kSyscallExit;
    (costly ? kept.costly : kept.cheap).push_back(events_[i * cpus_.size()].get());
  }
}

void EventSet::nudge(size_t ring) {
  const int cpu = cpus_[ring];
  std::thread([&] {
    std::vector<cpu_set_t> only(static_cast<size_t>(cpu) / CPU_SETSIZE + 1);
    const size_t size = only.size() * sizeof(cpu_set_t);
    CPU_SET_S(static_cast<size_t>(cpu), size, only.data());
    sched_setaffinity(0, size, only.data());
    perf_event_attr attributes = notice_attributes();
    attributes.disabled = 0;
    const Descriptor event = open_event(attributes, 0, cpu);
    ioctl(event.get(), PERF_EVENT_IOC_SET_OUTPUT, owners_[ring].get());
    prctl(PR_SET_NAME, "sonde-nudge");
  }).join();
}

}  // namespace sonde::kernel
