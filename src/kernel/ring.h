// The buffer into which the kernel writes one CPU's records.
#pragma once

#include <cstdint>
#include <vector>

#include "base/file.h"

namespace sonde::kernel {

class Ring {
 public:
  // `mapping` is a page of control fields, and then a power of two of data.
  explicit Ring(Mapping mapping);

  // Positions count the bytes written since the start.
  [[nodiscard]] uint64_t head() const {
    const uint32_t low = __atomic_load_n(head_, __ATOMIC_ACQUIRE);  // With perf_output_put_handle.
    return released_ + static_cast<uint32_t>(low - released_);
  }
  // The whole record there, valid until the next call.
  Bytes record_at(uint64_t position);
  // Lets the kernel overwrite what lies before.
  void release(uint64_t position);
  // Whether the kernel may have had to drop a record, with the head there.
  [[nodiscard]] bool is_full_at(uint64_t head) const;

 private:
  Mapping mapping_;
  // The low halves alone: a 32-bit kernel's positions wrap there, a 32-bit CPU may not reach both
  // halves at once, and every kernel takes the tail modulo the size.
  const uint32_t* head_;
  uint32_t* tail_;
  Bytes data_;
  uint64_t released_ = 0;
  std::vector<uint8_t> joined_;  // A record that wraps around the end.
};

}  // namespace sonde::kernel
