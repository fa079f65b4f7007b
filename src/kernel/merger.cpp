#include "kernel/merger.h"

#include <algorithm>
#include <utility>

#include "base/thrift.h"

namespace sonde::kernel {
namespace {

constexpr size_t kLargestBatch = on_host_or_board(16384, 1024);

}  // namespace

Merger::Merger(std::vector<Ring> rings, Decoder& decoder)
    : decoder_(&decoder), parties_(rings.size()) {
  for (Ring& ring : rings) lanes_.push_back({std::move(ring), lanes_.size()});
}

void Merger::overhear(std::vector<Ring> rings) {
  for (size_t cpu = 0; cpu < rings.size(); ++cpu) {
    lanes_.push_back({std::move(rings[cpu]), cpu, true});
  }
}

void Merger::change_over(uint64_t time_ns) {
  for (Lane& lane : lanes_) lane.changeover.begin(time_ns);
}

bool Merger::advance(Lane& lane) {
  lane.has_next = false;
  while (!lane.has_next) {
    if (!lane.gaps.empty() && lane.gaps.front() <= lane.position) {
      lane.gaps.erase(lane.gaps.begin());
      lane.next = {.kind = Kind::kLost};
      lane.has_next = true;
    } else if (lane.position < lane.head) {
      const Bytes record = lane.ring.record_at(lane.position);
      lane.position += record.size();
      lane.next = {};
      lane.has_next = decoder_->decode(record, lane.next) && lane.changeover.admits(lane.next);
    } else {
      return false;
    }
  }
  lane.time_ns = lane.next.time_ns = std::max(lane.time_ns, lane.next.time_ns);
  if (!lane.overheard) closes_.note(lane.next);
  return true;
}

void Merger::look(Lane& lane) {
  const uint64_t before = std::exchange(lane.head, lane.ring.head());
  if (lane.head == before || !lane.ring.is_full_at(lane.head)) return;
  lane.may_hide_loss = true;
  lane.gaps.push_back(lane.head);
}

void Merger::release(Lane& lane) {
  look(lane);  // The last chance to see that it was full.
  lane.ring.release(lane.position);
}

uint64_t Merger::drain(uint64_t until_ns, std::vector<Event>& out) {
  const auto later = [](const Lane* a, const Lane* b) { return a->time_ns > b->time_ns; };
  heap_.clear();
  parties_.begin_batch();
  for (Lane& lane : lanes_) {
    look(lane);
    if (lane.has_next || advance(lane)) heap_.push_back(&lane);
  }
  std::ranges::make_heap(heap_, later);
  for (size_t count = 0; !heap_.empty() && heap_.front()->time_ns <= until_ns; ++count) {
    if (count == kLargestBatch) {
      until_ns = heap_.front()->time_ns - 1;
      break;
    }
    std::ranges::pop_heap(heap_, later);
    Lane& lane = *heap_.back();
    if (lane.overheard) {
      parties_.overhear(lane.next, lane.cpu, out);
    } else {
      parties_.take(std::move(lane.next), lane.cpu, out);
    }
    if (advance(lane)) {
      std::ranges::push_heap(heap_, later);
    } else {
      heap_.pop_back();
    }
  }
  for (Lane& lane : lanes_) release(lane);
  return until_ns;
}

bool Merger::may_have_closed(uint32_t pid, int descriptor, uint64_t since_ns) {
  for (Lane& lane : lanes_) {
    if (lane.overheard) continue;
    const uint64_t head = lane.ring.head();
    if (!lane.gaps.empty() || lane.ring.is_full_at(head)) return true;
    for (lane.scanned = std::max(lane.scanned, lane.position); lane.scanned < head;) {
      const Bytes record = lane.ring.record_at(lane.scanned);
      lane.scanned += record.size();
      Event event;
      if (decoder_->decode(record, event)) closes_.note(event);
    }
  }
  return closes_.closed_since(pid, descriptor, since_ns);
}

bool Merger::has_missed_parties() const {
  return std::ranges::any_of(lanes_,
                             [](const Lane& lane) { return lane.overheard && lane.may_hide_loss; });
}

uint64_t Merger::discard() {
  uint64_t lost = 0;
  for (Lane& lane : lanes_) {
    if (lane.overheard) continue;
    look(lane);
    for (bool more = lane.has_next || advance(lane); more; more = advance(lane)) {
      if (lane.next.kind == Kind::kLost) lost += lane.next.value;
    }
    release(lane);
  }
  return lost;
}

}  // namespace sonde::kernel
