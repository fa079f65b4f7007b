#include "kernel/decoder.h"

#include <linux/perf_event.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cassert>
#include <csignal>
#include <cstring>
#include <ctime>

#include "base/nanoseconds.h"
#include "kernel/keeper.h"

namespace sonde::kernel {
namespace {

// Bits of a tracepoint's common_flags.
constexpr uint64_t kInHardInterrupt = 0x08;
constexpr uint64_t kInSoftInterrupt = 0x10;

class Reader {
 public:
  explicit Reader(Bytes bytes) : rest_(bytes) {}

  Bytes bytes(size_t size) {
    assert(size <= rest_.size());
    const Bytes taken = rest_.first(size);
    rest_ = rest_.subspan(size);
    return taken;
  }
  template <typename T>
  T take() {
    T value;
    std::memcpy(&value, bytes(sizeof value).data(), sizeof value);
    return value;
  }
  [[nodiscard]] std::string_view text() const {
    const auto* characters = reinterpret_cast<const char*>(rest_.data());
    return {characters, strnlen(characters, rest_.size())};
  }

 private:
  Bytes rest_;
};

void read_thread_and_time(Reader& reader, Event& event) {
  event.pid = reader.take<uint32_t>();
  event.tid = reader.take<uint32_t>();
  event.time_ns = reader.take<uint64_t>();
}

// The records that are not samples. They end in a thread, a time and an id.
bool decode_notice(const perf_event_header& header, Bytes body, Event& event) {
  Reader trailer(body.last(3 * sizeof(uint64_t)));
  read_thread_and_time(trailer, event);
  Reader reader(body);
  switch (header.type) {
    case PERF_RECORD_SWITCH:
      if ((header.misc & PERF_RECORD_MISC_SWITCH_OUT) == 0) {
        event.kind = Kind::kRunning;
      } else {
        const bool preempted = (header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) != 0;
        event.kind = preempted ? Kind::kPreempted : Kind::kBlocked;
      }
      return true;
    case PERF_RECORD_FORK:
      event.kind = Kind::kBirth;
      event.other_pid = reader.take<uint32_t>();
      reader.take<uint32_t>();
      event.other_tid = reader.take<uint32_t>();
      return true;
    case PERF_RECORD_EXIT:
      event.kind = Kind::kDeath;
      return true;
    case PERF_RECORD_COMM:
      event.kind = (header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0 ? Kind::kExec : Kind::kRename;
      event.pid = reader.take<uint32_t>();  // One thread can rename another.
      event.tid = reader.take<uint32_t>();
      event.text = std::make_shared<const std::string>(reader.text());
      return true;
    case PERF_RECORD_LOST:
      event.kind = Kind::kLost;
      event.pid = event.tid = 0;
      reader.take<uint64_t>();
      event.value = reader.take<uint64_t>();
      return true;
    default:
      return false;
  }
}

void decode_syscall_entry(const Source& source, Bytes raw, Event& event) {
  std::array<uint64_t, kTellingArguments> arguments{};
  for (size_t i = 0; i < arguments.size(); ++i) {
    arguments[i] = source.fields[1].number(raw, static_cast<uint8_t>(i));
  }
  describe_entry(event, arguments);
}

// The record does not say which clock a timer is on. The calendar is decades ahead of the others,
// so the size of the number tells. On a board that was never told the date, it cannot.
uint64_t precise_timeout(int64_t expiry, uint64_t set_ns) {
  constexpr int64_t kYear = int64_t{365} * 86'400 * 1'000'000'000;
  const int64_t age = read_clock(CLOCK_MONOTONIC_RAW) - static_cast<int64_t>(set_ns);
  const int64_t steady = read_clock(CLOCK_MONOTONIC) - age;
  const int64_t calendar = read_clock(CLOCK_REALTIME) - age;
  const bool is_date = calendar - steady > kYear && expiry > steady / 2 + calendar / 2;
  const int64_t then = is_date ? calendar : steady;
  return expiry > then ? static_cast<uint64_t>(expiry - then) : 0;
}

// A 32-bit kernel's count of ticks wraps five minutes after it starts.
uint64_t coarse_timeout(uint64_t expiry, uint64_t now) {
  timespec tick{};
  clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
  const auto ahead = static_cast<int32_t>(expiry - now);
  return ahead > 0 ? static_cast<uint64_t>(ahead * nanoseconds(tick)) : 0;
}

Context context_of(uint64_t flags) {
  if ((flags & kInHardInterrupt) != 0) return Context::kInterrupt;
  return (flags & kInSoftInterrupt) != 0 ? Context::kSoftirq : Context::kThread;
}

bool is_real_time_kernel() {
  utsname system{};
  return uname(&system) == 0 && std::strstr(system.version, "PREEMPT_RT") != nullptr;
}

// Leaves out the timers that interrupts and the scheduler set for themselves on the thread's time.
// The scheduler's are marked as hard, which only a real-time kernel also does with a program's.
bool decode_timer(const Source& source, Bytes raw, Event& event) {
  constexpr uint64_t kHardTimer = 0x08;
  static const bool real_time = is_real_time_kernel();
  if (context_of(source.flags.number(raw)) != Context::kThread) return false;
  if ((source.mode.number(raw) & kHardTimer) != 0 && !real_time) return false;
  const auto& [expiry, now] = source.fields;
  event.value = now.size == 0
                    ? precise_timeout(static_cast<int64_t>(expiry.number(raw)), event.time_ns)
                    : coarse_timeout(expiry.number(raw), now.number(raw));
  return true;
}

bool in_pid_namespace() {
  constexpr ino_t kInitialNamespace = 0xEFFFFFFC;
  struct stat about {};
  return stat("/proc/self/ns/pid", &about) == 0 && about.st_ino != kInitialNamespace;
}

}  // namespace

Decoder::Decoder()
    : own_pid_(getpid()), own_name_(recorder_name()), translates_tids_(in_pid_namespace()) {}

void Decoder::add(uint64_t id, const Source& source, uint64_t sample_type) {
  assert(routes_.empty() || id > routes_.back().first_id);
  if (routes_.empty() || routes_.back().source != &source)
    routes_.push_back({id, &source, sample_type});
}

bool Decoder::decode(Bytes record, Event& event) {
  const auto header = Reader(record).take<perf_event_header>();
  const Bytes body = record.subspan(sizeof header);
  if (header.type == PERF_RECORD_SAMPLE) return decode_sample(body, event);
  return decode_notice(header, body, event);
}

bool Decoder::decode_sample(Bytes body, Event& event) {
  Reader reader(body);
  const auto next =
      std::ranges::upper_bound(routes_, reader.take<uint64_t>(), {}, &Route::first_id);
  if (next == routes_.begin()) return false;
  const auto [first_id, source, sample_type] = next[-1];
  event.listener = source->listener;
  event.reach = source->reach;
  event.kind = source->kind;
  event.family = source->family;
  event.name = source->name;
  read_thread_and_time(reader, event);
  if (event.time_ns < source->since_ns) return false;
  if ((sample_type & PERF_SAMPLE_ADDR) != 0) event.value = reader.take<uint64_t>();
  if ((sample_type & PERF_SAMPLE_PERIOD) != 0) reader.take<uint64_t>();
  Bytes raw;
  if ((sample_type & PERF_SAMPLE_RAW) != 0) raw = reader.bytes(reader.take<uint32_t>());
  if ((sample_type & PERF_SAMPLE_REGS_USER) != 0) {
    const auto width = reader.take<uint64_t>();
    event.machine = width == PERF_SAMPLE_REGS_ABI_32 ? cpu_.narrow : cpu_.wide;
    if (width != PERF_SAMPLE_REGS_ABI_NONE) {
      event.sp = {reader.take<uint64_t>()};
      event.ip = {reader.take<uint64_t>()};
      if (event.kind == Kind::kSyscallEnter && cpu_.telling_mask != 0) {
        for (const size_t argument : {4, 3}) {
          if (reader.take<uint64_t>() != source->fields[1].number(raw, argument))
            event.machine = cpu_.narrow;
        }
      }
    }
  }
  return raw.empty() || decode_fields(*source, raw, event);
}

bool Decoder::decode_fields(const Source& source, Bytes raw, Event& event) {
  if (source.printed) {
    event.text = std::make_shared<const std::string>(source.printed->fields_as_text(raw));
    return true;
  }
  if (translates_tids_) learn_tid(static_cast<uint32_t>(source.global_tid.number(raw)), event.tid);
  const uint64_t first = source.fields[0].number(raw);
  switch (source.kind) {
    case Kind::kSyscallEnter:
      event.number = static_cast<int32_t>(first);
      decode_syscall_entry(source, raw, event);
      return true;
    case Kind::kSyscallExit:
      event.number = static_cast<int32_t>(first);
      event.value = source.fields[1].number(raw);
      return true;
    case Kind::kBegin:
      decode_span(source, raw, event);
      return true;
    case Kind::kPageAlloc:
      event.value = uint64_t{1} << (first & 63);
      // All ones if it failed, and a smaller one follows.
      return source.fields[1].number(raw) != source.fields[1].largest();
    case Kind::kWakeup:
    case Kind::kSwitch:
      decode_other_task(source, raw, event);
      return true;
    case Kind::kTimerSet:
      return decode_timer(source, raw, event);
    default:
      event.value = first;
      return true;
  }
}

void Decoder::decode_span(const Source& source, Bytes raw, Event& event) {
  static constexpr std::array kSoftirqs = {"softirq:HI",      "softirq:TIMER", "softirq:NET_TX",
                                           "softirq:NET_RX",  "softirq:BLOCK", "softirq:IRQ_POLL",
                                           "softirq:TASKLET", "softirq:SCHED", "softirq:HRTIMER",
                                           "softirq:RCU",     "softirq:other"};
  const Field& field = source.fields[0];
  if (source.family == Family::kSoftirq) {
    event.name = kSoftirqs[std::min<size_t>(field.number(raw), kSoftirqs.size() - 1)];
  } else if (source.name == nullptr) {
    const std::string_view device = field.text(raw);
    auto known = irq_names_.find(device);
    if (known == irq_names_.end()) {
      known = irq_names_.emplace(device, "irq:" + std::string(device)).first;
    }
    event.name = known->second.c_str();
  } else {
    event.value = field.number(raw);
  }
}

void Decoder::learn_tid(uint32_t global, uint32_t local) {
  if (local == 0 || local == kReapedTid) {
    local_tids_.erase(global);
  } else {
    local_tids_[global] = local;
  }
}

void Decoder::decode_other_task(const Source& source, Bytes raw, Event& event) {
  event.context = context_of(source.flags.number(raw));
  if (source.state.size != 0) event.value = (source.state.number(raw) & kSleepingStates) == 0;
  event.other_tid = static_cast<uint32_t>(source.fields[0].number(raw));
  if (event.other_tid == 0) return;  // The idle task.
  if (translates_tids_) {
    const auto known = local_tids_.find(event.other_tid);
    event.other_tid = known == local_tids_.end() ? 0 : known->second;
  }
  if (source.fields[1].size == 0) return;
  const std::string_view name = source.fields[1].text(raw);
  event.of_tracer = is_tracer(event.other_tid, name);
  event.text = std::make_shared<const std::string>(name);
}

// Our threads all have one name, but another sonde's have it too.
bool Decoder::is_tracer(uint32_t tid, std::string_view name) const {
  if (name != own_name_) return name == kKeeperName;
  const auto thread = static_cast<pid_t>(tid);
  return thread == 0 || thread == own_pid_ || tgkill(own_pid_, thread, 0) == 0;
}

}  // namespace sonde::kernel
