// The stacks of a held thread: its own, and those that its signal handlers have left.
#pragma once

#include <vector>

#include "inject/held_thread.h"

namespace sonde::inject {

struct Stacks {
  struct Piece {
    RunAddress begin;
    std::vector<uint8_t> bytes;
  };
  // Of a handler that has not returned, or of one that has and whose frame is not yet overwritten.
  struct SignalFrame {
    RunAddress slot;  // That holds the interrupted address.
    RunAddress pc;
    bool is_in_short_state = false;
  };

  std::vector<Piece> pieces;
  std::vector<SignalFrame> signal_frames;
  bool is_whole = true;

  // Calls `visit` with the address and the value of each word.
  template <typename Visit>
  void each_word(Machine machine, Visit visit) const {
    for (const Piece& piece : pieces) {
      for (size_t at = 0; at < piece.bytes.size(); at += word_size(machine)) {
        visit(piece.begin + at, word_at(piece.bytes, at, machine));
      }
    }
  }
};

Stacks read_stacks(const Memory& memory, Machine machine, std::span<const MemoryArea> areas,
                   const HeldThread& thread);

// Makes the handler return to `pointer` instead.
void redirect(const Memory& memory, Machine machine, const Stacks::SignalFrame& frame,
              RunAddress pointer);

}  // namespace sonde::inject
