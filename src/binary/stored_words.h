// The words of a module's data that may be pointers with no listed relocation: packed relocations
// leave their addends in place, and a fixed program needs none at all.
#pragma once

#include <cstring>

#include "binary/module.h"

namespace sonde::binary {

// Visits the place and the value of each aligned word that the file holds of the range.
template <typename Visit>
void each_word_in(const Module& module, LinkRange range, Visit visit) {
  const Bytes bytes = module.bytes_in(range);
  const unsigned size = module.word_size();
  for (size_t at = (0 - range.begin.value) % size; at + size <= bytes.size(); at += size) {
    LinkAddress word;
    size == 8 ? std::memcpy(&word.value, &bytes[at], 8) : std::memcpy(&word.value, &bytes[at], 4);
    visit(range.begin + at, word);
  }
}

// Visits each with whether it may be a pointer. With `all`, also those that can only be offsets.
template <typename Visit>
void each_stored_word(const Module& module, bool all, Visit visit) {
  constexpr size_t kMuchData = 1 << 20;
  const auto visit_all = [&](LinkRange range) {
    const Segment* segment = module.segment_at(range.begin);
    if (segment == nullptr) return;
    const bool absolute = !module.position_independent() || segment->writable;
    if (!absolute && !all) return;
    const Bytes bytes = module.bytes_in(range);
    each_word_in(module, range, [&](LinkAddress, LinkAddress word) { visit(word, absolute); });
    if (bytes.size() > kMuchData) module.release(bytes);
  };
  if (module.sections().empty()) {
    for (const Segment& segment : module.segments()) visit_all(segment.range);
  }
  for (const Section& section : module.sections()) {
    if (section.holds_data()) visit_all(section.range);
  }
}

}  // namespace sonde::binary
