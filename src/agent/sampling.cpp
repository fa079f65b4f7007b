#include "agent/sampling.h"

#include <linux/mman.h>

namespace sonde::agent {

uint32_t sample_size;

namespace {

bool is_before(uint32_t position, uint32_t other) {
  return static_cast<int32_t>(position - other) < 0;
}

// Some 2,000 records on average. A fixed one could keep in step with a loop of the program.
uint32_t distance_to_sample(uint32_t position) {
  return (position * 0x9e3779b1 >> 20) * uint32_t{sizeof(abi::Record)};
}

}  // namespace

bool may_spare_clock(Thread& thread) {
  const bool is_undisturbed = renew_mark();
  const auto position = static_cast<uint32_t>(load(thread.cursor));
  if (!is_before(position, load(thread.sample_end))) {
    const uint32_t begin = position + distance_to_sample(position);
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
