#include "capture/address_space.h"
#include "base/error.h"

namespace sonde::capture {
namespace {

size_t footprint(size_t ring_size) { return sizeof(abi::RingHead) + ring_size; }

}  // namespace

RingPool::~RingPool() {
  for (const inject::Segment& segment : segments_) *total_ -= segment.size();
}

inject::Segment& RingPool::add_segment(size_t offset, size_t ring_size, size_t count) {
  inject::Segment& segment = segments_.emplace_back(offset + count * footprint(ring_size));
  *total_ += segment.size();
  return segment;
}

void RingPool::cut(const inject::Segment& segment, RunAddress address, size_t offset,
                   size_t ring_size) {
  for (; offset + footprint(ring_size) <= segment.size(); offset += footprint(ring_size)) {
    rings_.push_back({Ring(segment.at<abi::RingHead>(offset), ring_size), address + offset});
    give_back(&rings_.back());
  }
}

SharedRing* RingPool::take(size_t least_size, size_t most_size) {
  const auto found = free_.lower_bound(least_size);
  if (found == free_.end() || found->first > most_size) return nullptr;
  return free_.extract(found).mapped();
}

AddressSpace::AddressSpace(pid_t process, std::string program, size_t ring_size, size_t& ring_bytes)
    : pid(process),
      name(std::move(program)),
      memory(process),
      rings(ring_bytes),
      first_ring_size(ring_size),
      first_segment(rings.add_segment(sizeof(abi::Mailbox), ring_size, 1)) {}

void AddressSpace::connect(RunAddress address) {
  connected = true;
  layout.tracer.add({address, address + first_segment.size()}, std::nullopt);
  rings.cut(first_segment, address, sizeof(abi::Mailbox), first_ring_size);
}

void AddressSpace::prepare_first_ring() {
  std::ranges::fill(std::span(first_segment.at<char>(sizeof(abi::Mailbox)), first_ring_size), 0);
}

void AddressSpace::tell_of_fibers() try {
  if (!fibers.exist || !connected || std::exchange(has_told_of_fibers, true)) return;
  memory.write(
      layout.agent + layout.image->head().errands.ledger + offsetof(abi::Ledger, has_fibers),
      std::array<uint8_t, 1>{1});
} catch (const Error&) {  // It has ended.
}

}  // namespace sonde::capture
