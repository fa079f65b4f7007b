#include "kernel/ring.h"

#include <unistd.h>

#include <cassert>
#include <cstring>

namespace sonde::kernel {

Ring::Ring(Mapping mapping)
    : mapping_(std::move(mapping)),
      control_(reinterpret_cast<perf_event_mmap_page*>(mapping_.bytes().data())),
      data_(mapping_.bytes().subspan(static_cast<size_t>(getpagesize()))) {}

Bytes Ring::record_at(uint64_t position) {
  const Bytes rest = data_.subspan(position & (data_.size() - 1));
  perf_event_header header;
  std::memcpy(&header, rest.data(), sizeof header);  // Records are aligned, so this never wraps.
  assert(header.size >= sizeof header);
  if (header.size <= rest.size()) return rest.first(header.size);
  const Bytes wrapped = data_.first(header.size - rest.size());
  joined_.assign(rest.begin(), rest.end());
  joined_.insert(joined_.end(), wrapped.begin(), wrapped.end());
  return joined_;
}

void Ring::release(uint64_t position) {
  released_ = position;
  __atomic_store_n(&control_->data_tail, position, __ATOMIC_RELEASE);  // With perf_output_begin.
}

bool Ring::is_full_at(uint64_t head) const {
  constexpr uint64_t kLargestRecord = 8192 + 256;  // A tracepoint's data, and what perf adds.
  return head - released_ + kLargestRecord > data_.size();
}

}  // namespace sonde::kernel
