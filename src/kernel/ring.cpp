#include "kernel/ring.h"

#include <linux/perf_event.h>
#include <unistd.h>

#include <cassert>
#include <cstddef>
#include <cstring>

namespace sonde::kernel {
namespace {

uint32_t* field_at(Mapping& mapping, size_t offset) {
  return reinterpret_cast<uint32_t*>(mapping.bytes().data() + offset);
}

}  // namespace

Ring::Ring(Mapping mapping)
    : mapping_(std::move(mapping)),
      head_(field_at(mapping_, offsetof(perf_event_mmap_page, data_head))),
      tail_(field_at(mapping_, offsetof(perf_event_mmap_page, data_tail))),
      data_(mapping_.bytes().subspan(static_cast<size_t>(getpagesize()))) {}

Bytes Ring::record_at(uint64_t position) {
  const Bytes rest = data_.subspan(static_cast<size_t>(position) & (data_.size() - 1));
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
  // With perf_output_begin.
  __atomic_store_n(tail_, static_cast<uint32_t>(position), __ATOMIC_RELEASE);
}

bool Ring::is_full_at(uint64_t head) const {
  constexpr uint64_t kLargestRecord = 8192 + 256;  // A tracepoint's data, and what perf adds.
  return head - released_ + kLargestRecord > data_.size();
}

}  // namespace sonde::kernel
