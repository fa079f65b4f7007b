#include "trace/feed.h"

#include <cassert>

namespace sonde::trace {

Feed::Feed(const Reader& reader, std::vector<const EventChunk*> chunks, Reader::Need need)
    : chunks_(std::move(chunks)), loader_([this, &reader, need] { load_all(reader, need); }) {}

Feed::~Feed() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  loader_.join();
}

const Columns& Feed::next() {
  std::unique_lock lock(mutex_);
  assert(taken_ < chunks_.size());
  changed_.wait(lock, [&] { return loaded_ > taken_ || failure_; });
  if (loaded_ == taken_) std::rethrow_exception(failure_);
  const Columns& columns = slots_[taken_++ % kSlots];
  // Waking the loader costs this thread a system call, so let it have several slots to fill.
  if (loaded_ - taken_ <= kSlots / 2) changed_.notify_all();
  return columns;
}

void Feed::load_all(const Reader& reader, Reader::Need need) {
  try {
    for (size_t index = 0; index < chunks_.size(); ++index) {
      reader.load(*chunks_[index], need, slots_[index % kSlots]);
      std::unique_lock lock(mutex_);
      ++loaded_;
      changed_.notify_all();
      changed_.wait(lock, [&] { return loaded_ - taken_ < kSlots - 1 || stopping_; });
      if (stopping_) return;
    }
  } catch (...) {
    const std::scoped_lock lock(mutex_);
    failure_ = std::current_exception();
    changed_.notify_all();
  }
}

}  // namespace sonde::trace
