#include "agent/calibration.h"

#include "agent/sampling.h"
#include "agent/syscall_records.h"

#pragma GCC visibility push(hidden)
extern "C" {
void sonde_empty_function();
void sonde_probed_empty_function();
void sonde_before_syscall_probe();
void sonde_after_syscall_probe();
}
#pragma GCC visibility pop

namespace sonde::agent {

abi::Probes calibrating;

namespace {

constexpr uint32_t kCalls = abi::kCalibrationEvents / 2;
constexpr uint32_t kRounds = 15;
constexpr uint32_t kRecords = 2 * abi::kCalibrationEvents;

struct {
  abi::RingHead head;
  abi::Record records[kRecords];
} scratch;

// With their arguments, system calls take more records. So fewer are made.
constexpr uint32_t kSyscallShare = 4;

void probed_syscall() {
  sonde_before_syscall_probe();
  sonde_after_syscall_probe();
}

// Each instance calls from a site of its own.
template <void (*function)(), abi::Probes kProbes = abi::Probes::kCalls>
uint64_t median_time(Thread& thread) {
  constexpr uint32_t kShare = kProbes == abi::Probes::kSyscalls ? kSyscallShare : 1;
  calibrating = kProbes;
  uint64_t sorted[kRounds];
  for (uint32_t round = 0; round < kRounds; ++round) {
    for (uint32_t i = 0; i < kRecords; ++i) scratch.records[i].claim = i * sizeof(abi::Record);
    thread.cursor = 0;
    thread.sample_begin = thread.sample_end = sizeof scratch.records;
    const uint64_t start = read_clock();
    for (uint32_t call = 0; call < kCalls / kShare; ++call) function();
    const uint64_t time = read_clock() - start;
    uint32_t place = round;
    for (; place > 0 && sorted[place - 1] > time; --place) store(sorted[place], sorted[place - 1]);
    sorted[place] = time;
  }
  calibrating = abi::Probes::kCalls;
  return sorted[kRounds / 2] * kShare;
}

}  // namespace

void report_probe_cost(Thread& thread) {
  const uintptr_t ring = address_of(thread.ring);
  const uintptr_t size = thread.lap;
  const uint64_t cursor = thread.cursor;
  use_ring(thread, address_of(&scratch), sizeof scratch.records, 0);
  using abi::Probes;
  const uint64_t empty = median_time<sonde_empty_function>(thread);
  const uint64_t calls = median_time<sonde_probed_empty_function>(thread);
  const uint64_t syscalls =
      syscall_board() != nullptr ? median_time<probed_syscall, Probes::kSyscalls>(thread) : 0;
  const bool spares_clock =
      sample_size != 0 && (kProbesSpareClock || sonde_image.uses_kernel_clock != 0);
  const uint64_t bare_calls =
      spares_clock ? median_time<sonde_probed_empty_function, Probes::kBareCalls>(thread) : 0;
  use_ring(thread, ring, size, cursor);

  const auto tell = [&](Probes probes, uint64_t ticks, uint64_t less) {
    append(&thread, abi::make_claim(abi::Kind::kProbeCost, static_cast<uint32_t>(probes),
                                    ticks > less ? ticks - less : 0));
  };
  leisurely_ticks = static_cast<uint32_t>(calls * abi::kLeisurelyPace / abi::kCalibrationEvents);
  tell(Probes::kSyscalls, syscalls, 0);
  if (spares_clock)
    tell(kernel_wipes_mark() ? Probes::kMarkedCalls : Probes::kBareCalls, bare_calls, empty);
  tell(Probes::kCalls, calls, empty);
}

}  // namespace sonde::agent
