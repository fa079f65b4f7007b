#include "analyze/excerpt.h"

#include <algorithm>

namespace sonde::analyze {

void Excerpt::add(const trace::ThreadEvents& thread, calls::Window span) {
  const auto is_early = [&](const trace::EventChunk& chunk) { return chunk.last < span.begin; };
  for (auto chunk = std::ranges::partition_point(thread.chunks, is_early);
       chunk != thread.chunks.end() && chunk->start <= span.end; ++chunk) {
    std::vector<bool>& chosen = chosen_.try_emplace(&thread, thread.chunks.size()).first->second;
    chosen[static_cast<size_t>(chunk - thread.chunks.begin())] = true;
  }
}

std::vector<trace::ThreadEvents> Excerpt::cut_threads() const {
  std::vector<trace::ThreadEvents> copies;
  for (const auto& [thread, chosen] : chosen_) {
    trace::ThreadEvents& copy = copies.emplace_back();
    static_cast<trace::Thread&>(copy) = *thread;
    for (size_t index = 0; index < chosen.size(); ++index) {
      if (!chosen[index]) continue;
      copy.chunks.push_back(thread->chunks[index]);
      if (index > 0 && !chosen[index - 1]) copy.chunks.back().after_gap = true;
    }
  }
  return copies;
}

}  // namespace sonde::analyze
