#include "trace/events.h"

#include <algorithm>
#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>

namespace sonde::trace {

EventBuffer::Cursor EventBuffer::open(size_t most_events) {
  if (size_ + most_events > ops_.size()) {
    const size_t capacity = std::max(size_ + most_events, ops_.size() * 3 / 2);
    ops_.resize(capacity);
    deltas_.resize(capacity);
  }
  Cursor cursor;
  cursor.buffer_ = this;
  cursor.ops_ = ops_.data() + size_;
  cursor.deltas_ = deltas_.data() + size_;
  cursor.last_ = last_;
  return cursor;
}

void EventBuffer::close(const Cursor& cursor) {
  size_ = static_cast<size_t>(cursor.ops_ - ops_.data());
  last_ = cursor.last_;
}

void EventBuffer::enter(SiteId site, Ticks time) {
  if (site < kNarrowSites) return put_one(static_cast<uint16_t>(kFirstSiteOp + site), time);
  put(Op::kEnterWide, time);
  protozero::add_varint_to_buffer(&extras_, site);
}

void EventBuffer::put(Op op, Ticks time) { put_one(static_cast<uint16_t>(op), time); }

void EventBuffer::resume(SiteId site, std::optional<uint64_t> ticks_run, Ticks time) {
  put(Op::kResume, time);
  protozero::add_varint_to_buffer(&extras_, site);
  protozero::add_varint_to_buffer(&extras_, ticks_run ? *ticks_run + 1 : 0);
}

void EventBuffer::detail(std::string_view message) {
  put(Op::kDetail, last_);
  protozero::add_varint_to_buffer(&extras_, message.size());
  extras_ += message;
}

EventBuffer EventBuffer::compact() const {
  EventBuffer copy(thread_, start_);
  copy.last_ = last_;
  copy.size_ = size_;
  copy.bare_ = bare_;
  copy.ops_.assign(ops(), ops() + size_);
  copy.deltas_.assign(deltas(), deltas() + size_);
  copy.longs_ = longs_;
  copy.extras_ = extras_;
  return copy;
}

void EventBuffer::clear() {
  start_ = last_;
  size_ = bare_ = 0;
  longs_.clear();
  extras_.clear();
}

void EventBuffer::shrink() {
  if (size_ > 0) return;
  ops_ = std::vector<uint16_t>();
  deltas_ = std::vector<uint8_t>();
  longs_.shrink_to_fit();
  extras_.shrink_to_fit();
}

uint64_t EventBuffer::put_long(Ticks time, Ticks last) {
  if (time == kNoTime) {
    ++bare_;
    return kBareDelta;
  }
  const uint64_t delta = std::max(time, last) - last;
  if (delta < kBareDelta) return delta;
  protozero::add_varint_to_buffer(&longs_, delta);
  return kLongDelta;
}

void EventBuffer::put_one(uint16_t op, Ticks time) {
  Cursor cursor = open(1);
  cursor.put(op, time);
  close(cursor);
}

}  // namespace sonde::trace
