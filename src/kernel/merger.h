// Joins the rings of all CPUs into one stream.
//
// The kernel stamps a record before it makes it visible, so a ring can still receive records older
// than those of another. But a thread finishes a record before it moves to another CPU. If a reader
// notes the time first and takes nothing later than that, it therefore never sees a thread's record
// without the ones before. Within a ring, an interrupt's records can overtake the one that was
// being written; there the ring's order wins, and the time is moved up.
#pragma once

#include <cstdint>
#include <vector>

#include "kernel/close_log.h"
#include "kernel/decoder.h"
#include "kernel/parties.h"
#include "kernel/ring.h"
#include "kernel/widening.h"

namespace sonde::kernel {

class Merger {
 public:
  Merger(std::vector<Ring> rings, Decoder& decoder);

  // Adds rings that watch the same CPUs as a whole. What they lose is no loss of the program's.
  void overhear(std::vector<Ring> rings);

  // As Changeover::begin().
  void change_over(uint64_t time_ns);

  // As the Session's functions of these names.
  uint64_t drain(uint64_t until_ns, std::vector<Event>& out);
  bool may_have_closed(uint32_t pid, int descriptor, uint64_t since_ns);

  [[nodiscard]] bool has_missed_parties() const;

  // Drops all that is unread, and returns the number of lost events that it told of.
  uint64_t discard();
  // The kernel tells of a loss only before the next record that it writes to that ring.
  [[nodiscard]] bool may_hide_loss(size_t ring) const { return lanes_[ring].may_hide_loss; }

 private:
  struct Lane {
    Ring ring;
    size_t cpu = 0;
    bool overheard = false;
    uint64_t position = 0;
    uint64_t head = 0;
    uint64_t scanned = 0;  // The log of closes knows of everything before.
    uint64_t time_ns = 0;
    bool has_next = false;
    bool may_hide_loss = false;
    Changeover changeover;
    Event next;
    std::vector<uint64_t> gaps;  // Positions at which the ring was full.
  };

  bool advance(Lane& lane);
  static void look(Lane& lane);
  static void release(Lane& lane);

  Decoder* decoder_;
  std::vector<Lane> lanes_;
  std::vector<Lane*> heap_;
  CloseLog closes_;
  Parties parties_;
};

}  // namespace sonde::kernel
