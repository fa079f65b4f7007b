// The recorder's side of abi/ring.h. The traced program can write anything into a ring, so each
// value is read once, and none is used as an address.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>

#include "abi/ring.h"
#include "base/shared_word.h"
#include "base/units.h"

namespace sonde::capture {

class Ring {
 public:
  // `size` is that of the records, in bytes.
  Ring(abi::RingHead* head, uint64_t size)
      : head_(head), records_(reinterpret_cast<abi::Record*>(head + 1)), size_(size) {}

  // Makes every slot free, from that position on.
  void reset(uint64_t position) {
    for (position_ = position; position_ < position + size_; position_ += sizeof(abi::Record)) {
      slot(0) = {position_, 0};
    }
    position_ = position;
    publish();
  }

  // Kind::kFree if the thread has not got that far. A bare record gets the time of the last.
  [[nodiscard]] abi::Record peek(size_t ahead = 0) const {
    const abi::Record record = {claim_in(slot(ahead)) ^ lap_mark(ahead),
                                load_shared<__ATOMIC_RELAXED>(slot(ahead).time)};
    if (abi::is_bare(record.claim)) return {record.claim, last_time_.value};
    return abi::is_written(record.claim) ? record : abi::Record{};
  }
  [[nodiscard]] uint64_t lap_mark(size_t ahead = 0) const {
    return abi::lap_mark(position_ + ahead * sizeof(abi::Record), size_);
  }
  // The counterpart of the agent's compare-and-swap.
  static uint64_t claim_in(const abi::Record& slot) {
    return load_shared<__ATOMIC_ACQUIRE>(slot.claim);
  }

  // Whether a record follows the next one, and is known to be from before `limit`.
  [[nodiscard]] bool goes_on_before(Ticks limit) const {
    const abi::Record after = peek(1);
    const bool has_time = Ticks{after.time} >= last_time_ || peek(2).claim != 0;
    return after.claim != 0 && has_time && Ticks{after.time} < limit;
  }

  void prefetch() const { __builtin_prefetch(&slot(64), 1); }

  void consume(Ticks time) {
    free(slot(0), position_ + size_);
    skip(1, time);
  }

  // Consumes a record, but keeps its slot. So the ring is full when the thread comes round to it,
  // however much has been consumed since.
  void close_gate(Ticks time) {
    gate_ = position_;
    skip(1, time);
  }
  void open_gate() {
    if (!gate_) return;
    free(slot_at(*gate_), *gate_ + size_);
    gate_.reset();
    publish();
  }
  [[nodiscard]] bool has_gate() const { return gate_.has_value(); }

  // For a loop that frees the slots itself: the next ones that are contiguous.
  [[nodiscard]] std::span<abi::Record> stretch(size_t most) const {
    const size_t to_end = (size_ - (position_ & (size_ - 1))) / sizeof(abi::Record);
    return {&slot(0), std::min(most, to_end)};
  }
  static void free(abi::Record& slot, uint64_t next_lap) { store_shared(slot.claim, next_lap); }
  void skip(size_t records, Ticks time) {
    position_ += records * sizeof(abi::Record);
    last_time_ = time;
  }

  // For the agent's load in append().
  void publish() { store_shared(head_->consumed, gate_.value_or(position_)); }

  // Makes a probe that was interrupted in this ring try again, in the one that the thread has now.
  void seal() {
    open_gate();
    free(slot(0), 0);
  }

  // For a new thread. One that its last thread has left in order can stay as it is.
  void make_ready() {
    if (position_ == 0 || claim_in(slot(0)) != position_) reset(position_ + size_);
  }

  [[nodiscard]] uint64_t position() const { return position_; }
  [[nodiscard]] uint64_t size() const { return size_; }
  // A record with an earlier time has not been given its own yet, or never will be.
  [[nodiscard]] Ticks last_time() const { return last_time_; }

 private:
  [[nodiscard]] abi::Record& slot_at(uint64_t position) const {
    return records_[(position & (size_ - 1)) / sizeof(abi::Record)];
  }
  [[nodiscard]] abi::Record& slot(size_t ahead) const {
    return slot_at(position_ + ahead * sizeof(abi::Record));
  }

  abi::RingHead* head_;
  abi::Record* records_;
  uint64_t size_;
  uint64_t position_ = 0;
  std::optional<uint64_t> gate_;
  Ticks last_time_{1};
};

}  // namespace sonde::capture
