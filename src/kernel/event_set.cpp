#include "kernel/event_set.h"

#include <fmt/core.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <set>
#include <thread>

#include "base/folder.h"
#include "base/nanoseconds.h"
#include "kernel/perf.h"

namespace sonde::kernel {
namespace {

constexpr size_t kMostRounds = 8;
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

std::vector<pid_t> threads_of(pid_t pid) {
  return numbered_entries(fmt::format("/proc/{}/task", pid));
}

void enable_all(const std::vector<Descriptor>& events) {
  for (const Descriptor& event : events) ioctl(event.get(), PERF_EVENT_IOC_ENABLE, 0);
}

void disable_all(const std::vector<Descriptor>& events) {
  for (const Descriptor& event : events) ioctl(event.get(), PERF_EVENT_IOC_DISABLE, 0);
}

// Whether their thread has ended, and all that inherited them.
bool are_orphaned(const std::vector<Descriptor>& events) {
  pollfd state{events.front().get(), 0, 0};
  return poll(&state, 1, 0) > 0 && (state.revents & POLLHUP) != 0;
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
  if (pid_ == 0) {
    patterns_.emplace_back(attributes, nullptr);
    attributes.inherit = attributes.enable_on_exec = 0;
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

int EventSet::open_all(pid_t tid, const std::vector<Source>& sources,
                       std::vector<Descriptor>& opened,
                       const std::function<void(perf_event_attr&)>& adjust) {
  // Checked first, because taking back a tracepoint is slow.
  size_t count = (events_.empty() ? owners_ : events_).back().get() + sources.size() * cpus_.size();
  if (!added_.empty()) count += added_.size() * added_.back().size();
  if (count >= static_cast<size_t>(first_reserved_)) return EMFILE;
  std::vector<Descriptor> events;
  std::vector<uint64_t> ids;
  for (const Source& source : sources) {
    perf_event_attr attributes = attributes_of(source);
    adjust(attributes);
    for (size_t i = 0; i < cpus_.size(); ++i) {
      Descriptor event = open_event(attributes, tid, cpus_[i]);
      if (!event || ioctl(event.get(), PERF_EVENT_IOC_SET_OUTPUT, owners_[i].get()) != 0 ||
          ioctl(event.get(), PERF_EVENT_IOC_ID, &ids.emplace_back()) != 0) {
        return errno;
      }
      if (!source.filter.empty()) {
        ioctl(event.get(), PERF_EVENT_IOC_SET_FILTER, source.filter.c_str());
      }
      events.push_back(std::move(event));
    }
  }
  size_t next = 0;
  for (const Source& source : sources) {
    const Source& kept = sources_.emplace_back(source);
    for (size_t i = 0; i < cpus_.size(); ++i, ++next) {
      decoder_->add(ids[next], kept, attributes_of(kept).sample_type);
      opened.push_back(std::move(events[next]));
    }
  }
  return 0;
}

int EventSet::add(const std::vector<Source>& sources, bool user_only) {
  const size_t first = sources_.size();
  const int error = open_all(pid_, sources, events_, [&](perf_event_attr& attributes) {
    attributes.exclude_kernel = user_only ? 1 : 0;
    if (pid_ == kWholeMachine) attributes.disabled = attributes.inherit = 0;
    if (pid_ == 0) attributes.inherit = attributes.enable_on_exec = 0;
  });
  for (size_t i = first; pid_ == 0 && i < sources_.size(); ++i) {
    patterns_.emplace_back(attributes_of(sources_[i]), &sources_[i]).first.exclude_kernel =
        user_only ? 1 : 0;
  }
  return error;
}

void EventSet::copy_to(std::span<const pid_t> threads) {
  copies_.clear();
  inherited_copies_.clear();
  copy_error_ = 0;
  // Each kind for all threads first, in case the descriptors run out.
  for (auto [attributes, source] : patterns_) {
    attributes.enable_on_exec = 0;
    for (const pid_t tid : threads) {
      for (size_t i = 0; i < cpus_.size(); ++i) {
        Descriptor event = open_event(attributes, tid, cpus_[i]);
        uint64_t id = 0;
        if (event.get() >= first_reserved_) errno = EMFILE;
        if (!event || event.get() >= first_reserved_ ||
            ioctl(event.get(), PERF_EVENT_IOC_SET_OUTPUT, owners_[i].get()) != 0 ||
            ioctl(event.get(), PERF_EVENT_IOC_ID, &id) != 0) {
          if (errno != ESRCH) copy_error_ = errno;
          continue;
        }
        if (source != nullptr && !source->filter.empty())
          ioctl(event.get(), PERF_EVENT_IOC_SET_FILTER, source->filter.c_str());
        if (source != nullptr) decoder_->add(id, *source, attributes.sample_type);
        const bool may_widen = source != nullptr && source->reach == Reach::kInherited;
        (may_widen ? inherited_copies_ : copies_).push_back(std::move(event));
      }
    }
  }
}

// A thread that starts later inherits them. One that starts meanwhile may get only some.
void EventSet::prepare(pid_t pid) {
  const std::vector<pid_t> threads = threads_of(pid);
  copy_to(threads);
  copies_are_whole_ = std::ranges::all_of(
      threads_of(pid), [&](pid_t tid) { return std::ranges::count(threads, tid) != 0; });
}

int EventSet::start(std::span<const pid_t> threads) {
  if (!copies_are_whole_) copy_to(threads);
  enable_all(copies_);
  enable_all(inherited_copies_);
  return copy_error_;
}

int EventSet::add_to_process(pid_t pid, const std::vector<Source>& sources, bool from_exec) {
  // The last stays, so that the tracepoints are not taken down and set up again.
  if (!added_.empty()) {
    const auto last = added_.end() - 1;
    added_.erase(std::remove_if(added_.begin(), last, are_orphaned), last);
  }
  const size_t first_source = sources_.size();
  std::set<pid_t> tried;
  int error = 0;
  // A thread that starts meanwhile may or may not inherit them.
  for (size_t known = SIZE_MAX, round = 0; known != tried.size() && round < kMostRounds; ++round) {
    known = tried.size();
    for (const pid_t tid : threads_of(pid)) {
      if (!tried.insert(tid).second) continue;
      std::vector<Descriptor> opened;
      const size_t first = sources_.size();
      const int result = open_all(tid, sources, opened, [&](perf_event_attr& attributes) {
        attributes.disabled = attributes.enable_on_exec = from_exec ? 1 : 0;
      });
      if (result == 0) added_.push_back(std::move(opened));
      if (result != 0 && result != ESRCH) error = result;
      ++listeners_;
      for (size_t i = first; i < sources_.size(); ++i) sources_[i].listener = listeners_;
    }
  }
  const uint64_t since_ns = raw_clock_ns();
  for (size_t i = first_source; i < sources_.size(); ++i) sources_[i].since_ns = since_ns;
  return error;
}

size_t EventSet::count_inherited() const {
  return cpus_.size() * std::ranges::count(sources_, Reach::kInherited, &Source::reach);
}

uint64_t EventSet::open_wide() {
  std::vector<Source> sources;
  for (Source source : sources_) {
    if (std::exchange(source.reach, Reach::kWholeCpu) != Reach::kInherited) continue;
    source.filter = "common_pid != 0";  // The idle task takes most interrupts.
    sources.push_back(std::move(source));
  }
  const int error = open_all(kWholeMachine, sources, wide_, [](perf_event_attr& attributes) {
    attributes.inherit = attributes.enable_on_exec = 0;
  });
  enable_all(wide_);
  return error == 0 ? raw_clock_ns() : 0;
}

void EventSet::close_inherited() {
  auto wide = wide_.begin();
  for (size_t i = 0; i < events_.size(); ++i) {
    if (source_of(i).reach == Reach::kInherited) std::swap(events_[i], *wide++);
  }
  wide_.clear();
  inherited_copies_.clear();
}

void EventSet::disable() {
  std::ranges::for_each(added_, disable_all);
  disable_all(wide_);
  disable_all(inherited_copies_);
  disable_all(copies_);
  disable_all(events_);
  disable_all(owners_);
}

void EventSet::list(Kept& kept) const {
  for (size_t i = 0; i < events_.size(); i += cpus_.size()) {
    const Kind kind = source_of(i).kind;
    const bool costly = kind == Kind::kSyscallEnter || kind == Kind::kSyscallExit;
    (costly ? kept.costly : kept.cheap).push_back(events_[i].get());
  }
  for (size_t i = 0; !added_.empty() && i < added_.back().size(); i += cpus_.size()) {
    kept.costly.push_back(added_.back()[i].get());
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
