#include "report/folder.h"

#include <functional>
#include <utility>

namespace sonde::report {
namespace {

uint64_t mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * 0x9e37'79b9'7f4a'7c15;
  return hash ^ (hash >> 29);
}

}  // namespace

void Folder::add(FoldedLine line) {
  close_to(line.depth);
  open_.push_back({lines_.size(), items_.size()});
  lines_.push_back(std::move(line));
}

std::vector<FoldedLine> Folder::take() {
  taken_depth_ += open_.size();
  open_.clear();
  items_.clear();
  return std::exchange(lines_, {});
}

void Folder::close_to(size_t depth) {
  while (!open_.empty() && taken_depth_ + open_.size() > depth) {
    const OpenCall call = open_.back();
    open_.pop_back();
    const FoldedLine& line = lines_[call.line];
    const uint64_t own =
        mix(std::hash<std::string>()(line.text), static_cast<uint64_t>(line.layer));
    const uint64_t hash = mix(own, hash_of(call.first_item, items_.size()));
    items_.resize(call.first_item);
    items_.push_back({call.line, hash});
    while (fold_once(open_.empty() ? 0 : open_.back().first_item)) {
    }
  }
  if (taken_depth_ > depth) {
    taken_depth_ = depth;
    items_.clear();
  }
}

uint64_t Folder::hash_of(size_t begin, size_t end) const {
  uint64_t hash = 1;
  for (size_t item = begin; item < end; ++item) hash = mix(hash, items_[item].hash);
  return hash;
}

bool Folder::fold_once(size_t first_item) {
  const size_t end = items_.size();
  for (size_t period = 1; period <= kLongestPeriod && period < end - first_item; ++period) {
    const size_t round = end - period;
    const size_t round_lines = lines_.size() - items_[round].line;
    const Item& before = items_[round - 1];
    if (const FoldedLine& loop = lines_[before.line]; loop.period == period &&
                                                      loop.span == round_lines &&
                                                      before.round_hash == hash_of(round, end)) {
      absorb_round(round - 1);
      return true;
    }
    if (before.hash != items_.back().hash || period > round - first_item) continue;
    const size_t first = round - period;
    const size_t first_line = items_[first].line;
    if (items_[round].line - first_line != round_lines ||
        hash_of(first, round) != hash_of(round, end)) {
      continue;
    }
    items_[first].round_hash = hash_of(round, end);
    lines_.insert(lines_.begin() + static_cast<ptrdiff_t>(first_line),
                  {.depth = lines_[first_line].depth,
                   .start = lines_[first_line].start,
                   .rounds = 1,
                   .span = round_lines,
                   .period = period});
    absorb_round(first);
    return true;
  }
  return false;
}

// The round is at the end of the lines.
void Folder::absorb_round(size_t loop) {
  Item& item = items_[loop];
  FoldedLine& header = lines_[item.line];
  const size_t repeat = lines_.size() - header.span;
  for (size_t index = 0; index < header.span; ++index) {
    lines_[item.line + 1 + index].ticks += lines_[repeat + index].ticks;
  }
  item.hash = mix(item.round_hash, ++header.rounds);
  lines_.resize(repeat);
  items_.resize(loop + 1);
}

}  // namespace sonde::report
