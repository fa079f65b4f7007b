// One thread's events, of all layers, in order and properly nested.
//
// The recorder has already settled tail calls, exceptions and fibers, so that a reader needs one
// plain stack per thread. Events are kept in columns, which compress far better than rows:
//
//   ops      16 bits per event: an Op, or kFirstSiteOp + the site that is entered
//   deltas   8 bits per event: ticks since the event before, or kLongDelta, or kBareDelta
//   longs    a varint for each kLongDelta: the ticks
//   extras   the operands of the ops that have some
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.h"
#include "trace/records.h"

namespace sonde::trace {

// The numbers are part of the trace format.
enum class Op : uint16_t {
  kExit = 0,
  // The innermost call ended without returning: by an exception, a longjmp or an exec.
  kUnwind = 1,
  // Its return could not be watched. It ended by now, but its time is unknown.
  kExitUntimed = 2,
  // It leaves the stack without ending, because its fiber was switched out.
  kSuspend = 3,
  // A call that began earlier or elsewhere is put on the stack, and is not counted again: a
  // fiber's, or one that a child inherits. Operands: the site; 1 + the ticks it has run, or 0 if
  // unknown.
  kResume = 4,
  // Enters a site whose number does not fit an op. Operand: the site.
  kEnterWide = 5,
  // Describes the innermost call. Operands: a length, and that many bytes of Detail.
  kDetail = 6,
  // Only passes time: the thread was alive. Calls that are open at its last event never returned.
  kMark = 7,
};

inline constexpr uint32_t kFirstSiteOp = 32;
inline constexpr uint32_t kNarrowSites = 0x10000 - kFirstSiteOp;
inline constexpr uint8_t kLongDelta = 255;
// Of a *bare* event, for which the clock was not read. In a chunk that has none, it is 254 ticks.
inline constexpr uint8_t kBareDelta = 254;
inline constexpr Ticks kNoTime{UINT64_MAX};  // Makes an event bare.

// A detail is a protobuf message with some of these fields. Numbers are zigzag varints.
enum class DetailField : uint32_t {
  kResult = 1,       // Of a system call; -errno if it failed. Absent if it never returned.
  kDescriptor = 2,   // That it worked on.
  kFile = 3,         // Text: that descriptor's file, or the path that it was given.
  kBytes = 4,        // Asked for.
  kAddress = 5,      // Of a page fault; of a futex.
  kMajor = 6,        // 1 if the fault had to wait for a device.
  kPages = 7,        // Allocated.
  kOtherTid = 8,     // The thread that this one woke, was woken by, or was preempted by.
  kOtherName = 9,    // Text: its name.
  kTimeoutNs = 10,   // How far ahead a timer was set.
  kText = 11,        // Text: the fields of a tracepoint that the user asked for.
  kWakeDelayNs = 12  // From the wake-up to running again.
};

// Gathers events until a Writer takes them. Time never runs backwards in it: order wins.
class EventBuffer {
 public:
  // The hot path of the recorder: appends through local pointers, with no check for room.
  class Cursor {
   public:
    void put(uint16_t op, Ticks time) {
      uint64_t delta = time - last_;
      if (delta >= kBareDelta) [[unlikely]] {
        delta = buffer_->put_long(time, last_);
        if (time < last_ || time == kNoTime) time = last_;
      }
      last_ = time;
      *ops_++ = op;
      *deltas_++ = static_cast<uint8_t>(delta);
    }
    // For a run of bare events, whose ops the caller writes by itself.
    [[nodiscard]] uint16_t* next_op() const { return ops_; }
    void put_bare_until(uint16_t* end) {
      buffer_->bare_ += static_cast<size_t>(end - ops_);
      deltas_ = std::fill_n(deltas_, end - ops_, kBareDelta);
      ops_ = end;
    }

   private:
    friend EventBuffer;
    EventBuffer* buffer_ = nullptr;
    uint16_t* ops_ = nullptr;
    uint8_t* deltas_ = nullptr;
    Ticks last_;
  };

  EventBuffer(ThreadId thread, Ticks start) : thread_(thread), start_(start), last_(start) {}

  // Nothing else may be called between these two.
  Cursor open(size_t most_events);
  void close(const Cursor& cursor);

  void enter(SiteId site, Ticks time);
  void put(Op op, Ticks time);  // For the ops without operands.
  void resume(SiteId site, std::optional<uint64_t> ticks_run, Ticks time);
  void detail(std::string_view message);

  // A copy with no room to spare.
  [[nodiscard]] EventBuffer compact() const;
  [[nodiscard]] size_t bytes() const { return size_ * 3 + longs_.size() + extras_.size(); }

  // Forgets the events, and goes on from the last one's time.
  void clear();
  // Gives back the memory of an empty buffer, for a thread that has gone quiet.
  void shrink();

  [[nodiscard]] ThreadId thread() const { return thread_; }
  [[nodiscard]] Ticks start() const { return start_; }  // What the first delta counts from.
  [[nodiscard]] Ticks last() const { return last_; }
  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] size_t bare() const { return bare_; }
  // If not, the time since the last event that has one will go to those of the next chunk.
  [[nodiscard]] bool ends_timed() const { return size_ == 0 || deltas_[size_ - 1] != kBareDelta; }
  [[nodiscard]] const uint16_t* ops() const { return ops_.data(); }
  [[nodiscard]] const uint8_t* deltas() const { return deltas_.data(); }
  [[nodiscard]] std::string_view longs() const { return longs_; }
  [[nodiscard]] std::string_view extras() const { return extras_; }

 private:
  uint64_t put_long(Ticks time, Ticks last);  // Returns what goes into the column of deltas.
  void put_one(uint16_t op, Ticks time);

  ThreadId thread_;
  Ticks start_;
  Ticks last_;
  size_t size_ = 0;
  size_t bare_ = 0;
  std::vector<uint16_t> ops_;
  std::vector<uint8_t> deltas_;
  std::string longs_;
  std::string extras_;
};

}  // namespace sonde::trace
