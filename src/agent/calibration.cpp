#include "agent/calibration.h"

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

bool is_calibrating;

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

template <void (*function)(), uint32_t kShare = 1>
uint64_t median_time(Thread& thread) {
  uint64_t sorted[kRounds];
  for (uint32_t round = 0; round < kRounds; ++round) {
    for (uint32_t i = 0; i < kRecords; ++i) scratch.records[i].claim = i * sizeof(abi::Record);
    thread.cursor = 0;
    const uint64_t start = read_clock();
    for (uint32_t call = 0; call < kCalls / kShare; ++call) function();
    const uint64_t time = read_clock() - start;
    uint32_t place = round;
    for (; place > 0 && sorted[place - 1] > time; --place) store(sorted[place], sorted[place - 1]);
    sorted[place] = time;
  }
  return sorted[kRounds / 2] * kShare;
}

}  // namespace

void report_probe_cost(Thread& thread) {
  const uintptr_t ring = address_of(thread.ring);
  const uintptr_t size = thread.lap;
  const uint64_t cursor = thread.cursor;
  use_ring(thread, address_of(&scratch), sizeof scratch.records, 0);
  const uint64_t probed = median_time<sonde_probed_empty_function>(thread);
  const uint64_t bare = median_time<sonde_empty_function>(thread);
  is_calibrating = syscall_board() != nullptr;
  const uint64_t syscalls = is_calibrating ? median_time<probed_syscall, kSyscallShare>(thread) : 0;
  is_calibrating = false;
  use_ring(thread, ring, size, cursor);
  append(&thread, abi::make_claim(abi::Kind::kProbeCost, 1, syscalls));
  append(&thread, abi::make_claim(abi::Kind::kProbeCost, 0, probed > bare ? probed - bare : 0));
}

}  // namespace sonde::agent
