// Folds the repeats in a stream of nested lines: a call that comes again with all that is inside
// it, and a group of calls that does.
//
// Each finished call has a hash of its text and of its folded insides. When one finishes, the
// hashes at the end of its siblings are compared with those before them. A repeat adds its time to
// the first round and is dropped, so a loop of any length takes the memory of two rounds.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/layer.h"
#include "base/units.h"

namespace sonde::report {

struct FoldedLine {
  size_t depth = 0;
  std::string text;
  Layer layer = Layer::kUser;
  Ticks start;         // Of the first round.
  uint64_t ticks = 0;  // Summed over all rounds.
  bool timed = true;
  // If not 0, this is no call. It says that the `span` lines after it came that many times.
  uint64_t rounds = 0;
  size_t span = 0;
  size_t period = 0;  // The calls and loops at its own depth in one round.
};

class Folder {
 public:
  // Lines come before those inside them.
  void add(FoldedLine line);
  // Ends the calls that are open.
  void close() { close_to(0); }

  [[nodiscard]] size_t size() const { return lines_.size(); }
  // Nothing that is added later folds into these.
  std::vector<FoldedLine> take();

 private:
  static constexpr size_t kLongestPeriod = 32;

  // A finished call or a loop. Its lines end where the next one's begin.
  struct Item {
    size_t line;
    uint64_t hash;
    uint64_t round_hash = 0;  // Of a loop.
  };
  struct OpenCall {
    size_t line;
    size_t first_item;
  };

  void close_to(size_t depth);
  bool fold_once(size_t first_item);
  void absorb_round(size_t loop);
  [[nodiscard]] uint64_t hash_of(size_t begin, size_t end) const;

  std::vector<FoldedLine> lines_;
  std::vector<Item> items_;  // The children of the open calls, outermost first.
  std::vector<OpenCall> open_;
  size_t taken_depth_ = 0;  // That many calls below those of open_ are open, but were taken.
};

}  // namespace sonde::report
