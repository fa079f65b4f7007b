#include "agent/sampling.h"

#include <linux/mman.h>

namespace sonde::agent {

uint32_t sample_size;
uint32_t leisurely_ticks;

namespace {

constexpr uint32_t kFarthestSample = 1 << 20;

bool is_before(uint32_t position, uint32_t other) {
  return static_cast<int32_t>(position - other) < 0;
}

// Some 2,000 records on average. A fixed one could keep in step with a loop of the program.
uint32_t distance_to_sample(uint32_t position) {
  return (position * 0x9e3779b1 >> 20) * uint32_t{sizeof(abi::Record)};
}

// Since this was last asked.
bool is_leisurely(Thread& thread, uint32_t position) {
  constexpr uint32_t kFewRecords = 16;  // Or each page fault would begin a sample.
  const uint64_t now = read_clock();
  const uint64_t ticks = now - thread.looked_time;
  const uint32_t records = (position - thread.looked_position) / sizeof(abi::Record);
  thread.looked_time = now;
  thread.looked_position = position;
  return ticks > uint64_t{records + kFewRecords} * leisurely_ticks;
}

}  // namespace

bool may_spare_clock(Thread& thread) {
  const bool is_undisturbed = renew_mark();
  const auto position = static_cast<uint32_t>(load(thread.cursor));
  // Or else so long ago that the position has wrapped round.
  const bool is_over = load(thread.sample_end) - position - 1 >= kFarthestSample;
  const bool has_leisure =
      (is_over || !is_undisturbed) && sample_size > 1 && is_leisurely(thread, position);
  if (is_over || has_leisure) {
    const uint32_t begin = position + (has_leisure ? 0 : distance_to_sample(position));
    store(thread.sample_begin, begin);
    store(thread.sample_end, begin + sample_size * sizeof(abi::Record));
  }
  return is_undisturbed && is_before(position, load(thread.sample_begin));
}

bool kernel_wipes_mark() {
  const uintptr_t page = map_data(abi::kUnit);
  if (page == 0) return false;
  system_call(__NR_madvise, page, abi::kUnit, MADV_DONTNEED);
  renew_mark();
  load(*at<uint8_t>(page));  // A fault.
  const bool is_wiped = !renew_mark();
  system_call(__NR_munmap, page, abi::kUnit);
  return is_wiped;
}

}  // namespace sonde::agent
