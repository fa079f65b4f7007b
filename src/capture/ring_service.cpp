#include "capture/ring_service.h"

#include <algorithm>
#include <utility>

#include "capture/ring_sizes.h"

namespace sonde::capture {
namespace {

bool keeps_starting_threads(const AddressSpace& space) {
  constexpr size_t kManyEnded = 16;
  return space.threads_started >= space.tasks.size() + kManyEnded;
}

// Answers with a free ring, if there is one.
bool reuse_ring(Request& request, size_t least_size) {
  Task& task = *request.task;
  SharedRing* shared = task.space() == nullptr ? nullptr : task.space()->rings.take(least_size);
  if (shared == nullptr) return false;
  if (task.ring() == nullptr) shared->ring.make_ready();
  task.use_ring(shared);
  request.order(abi::Order::Kind::kUseRing, shared->head.value, shared->ring.size(),
                shared->ring.position());
  request.finish(true);
  return true;
}

}  // namespace

// In a nested PID namespace a thread must wait, since we can tell its id only while it lives.
void RingService::offer_spares(AddressSpace& space) {
  if (space.threads_started == 0 || space.nested) return;
  const size_t size = size_for_new_thread(space);
  space.spares.offer(space.mailbox(), [&] { return space.rings.take(size, largest_spare(size)); });
}

size_t RingService::size_for_new_thread(const AddressSpace& space) const {
  return ring_for_new_thread(spaces_->ring_bytes(), keeps_starting_threads(space));
}

void RingService::welcome_thread(const RequestPointer& request) {
  AddressSpace& space = *request->space;
  const size_t size = size_for_new_thread(space);
  // Or else each would ask, and get the ring that its asking has made us take back.
  if (keeps_starting_threads(space) && !std::exchange(space.has_stock_of_rings, true)) {
    return add(request, size, abi::kSpareRings);
  }
  give(request, size);
}

void RingService::give(const RequestPointer& request, size_t size) {
  const std::shared_ptr<AddressSpace> space = request->task->space();
  if (space == nullptr) return request->finish(false);
  if (reuse_ring(*request, size)) return;
  // A machine has only some thousands of segments, so they come in growing batches.
  add(request, size,
      std::clamp<size_t>(space->rings.count() / 2, 1, std::max<size_t>((1 << 20) / size, 1)));
}

void RingService::add(const RequestPointer& request, size_t size, size_t count) {
  const Task& task = *request->task;
  const std::shared_ptr<AddressSpace> space = task.space();
  const inject::Segment& segment = space->rings.add_segment(sizeof(abi::SegmentHead), size, count);
  request->order(abi::Order::Kind::kAttach, segment.id(), segment.offer_to(task.tid()),
                 segment.size());
  request->then([this, request, space, size, &segment](uint64_t address) {
    if (address == 0) {
      // A thread that cannot have a larger ring goes on with the one that it has.
      if (request->task->ring() != nullptr) return request->finish(true);
      if (reuse_ring(*request, 0)) return;
      request->task->lacks_probes({});
      return request->finish(false);
    }
    space->layout.tracer.add({{address}, {address + segment.size()}}, std::nullopt);
    space->rings.cut(segment, {address}, sizeof(abi::SegmentHead), size);
    give(request, size);
  });
}

void RingService::enlarge(const RequestPointer& request) {
  const size_t size = request->task->ring() == nullptr ? 0 : request->task->ring()->size();
  const size_t larger = ring_after_a_wait(size, spaces_->ring_bytes());
  return larger > size ? give(request, larger) : request->finish(size != 0);
}

}  // namespace sonde::capture
