#include "capture/history.h"

#include <algorithm>

#include "trace/packing.h"

namespace sonde::capture {
namespace {

// With what its thread holds for it, in case it is that thread's only one.
constexpr size_t kBytesOfChunk = 1024;

size_t own_bytes(const Excerpt& excerpt) {
  return excerpt.calls_before.capacity() * sizeof(trace::SiteCount) +
         excerpt.parts.capacity() * 2 * sizeof(Excerpt::Part);
}

}  // namespace

size_t HeldChunk::bytes() const {
  return kBytesOfChunk + payload.size() + stack.capacity() * sizeof(trace::SiteId) +
         calls.capacity() * sizeof(trace::SiteCount);
}

void History::add(const trace::EventBuffer& events, std::vector<trace::SiteCount> calls,
                  std::vector<trace::SiteId> stack) {
  for (const auto [site, count] : calls) {
    if (site >= calls_.size()) calls_.resize(site + 1);
    calls_[site] += count;
  }
  Track& track = tracks_[events.thread()];
  Life& life = *track.life;
  if (life.present == nullptr) {
    life.start = events.start();
    life.present = std::make_shared<HeldChunk>();
  }
  trace::pack_events(events, payload_);
  const uint64_t number = life.present->number;
  track.chunks.push_back(std::make_shared<HeldChunk>(HeldChunk{
      number, events.start(), events.last(), life.present->stack, std::move(calls), payload_}));
  life.present = std::make_shared<HeldChunk>(
      HeldChunk{number + 1, events.last(), events.last(), std::move(stack)});
  latest_ = std::max(latest_, events.last());

  arrivals_.push_back(events.thread());
  bytes_ += track.chunks.back()->bytes();
  while (bytes_ > most_bytes_) forget_oldest();
}

void History::end_thread(trace::ThreadId thread) {
  const auto track = tracks_.find(thread);
  track->second.life->has_ended = true;
  erase_if_over(track);
}

bool History::all_have_ended() const {
  return std::ranges::all_of(tracks_,
                             [](const auto& track) { return track.second.life->has_ended; });
}

void History::erase_if_over(Tracks::iterator track) {
  if (track->second.life->has_ended && track->second.chunks.empty()) tracks_.erase(track);
}

void History::forget_oldest() {
  const auto track = tracks_.find(arrivals_.front());
  arrivals_.pop_front();
  HeldChunks& chunks = track->second.chunks;
  floor_ = std::max(floor_, chunks.front()->last + 1);
  bytes_ -= chunks.front()->bytes();
  chunks.pop_front();
  erase_if_over(track);
}

void History::forget_before(Ticks time) {
  while (!arrivals_.empty() && tracks_[arrivals_.front()].chunks.front()->last < time) {
    forget_oldest();
  }
}

Excerpt History::excerpt(Range<Ticks> time) const {
  time.begin = std::clamp(floor_, time.begin, time.end);
  Excerpt excerpt{.time = time};
  std::vector<uint64_t> before = calls_;
  for (const auto& [id, track] : tracks_) {
    const Life& life = *track.life;
    if (life.present == nullptr) continue;
    Excerpt::Part part{track.life};
    const auto is_early = [&](const auto& chunk) { return chunk->last < time.begin; };
    auto chunk = std::ranges::partition_point(track.chunks, is_early);
    if (chunk == track.chunks.end() && !life.has_ended) part.chunks.push_back(life.present);
    for (; chunk != track.chunks.end(); ++chunk) {
      for (const auto [site, count] : (*chunk)->calls) before[site] -= count;
      if ((*chunk)->start < time.end) part.chunks.push_back(*chunk);
    }
    if (!part.chunks.empty()) excerpt.parts.push_back(std::move(part));
  }
  for (trace::SiteId site = 0; site < before.size(); ++site) {
    if (before[site] > 0) excerpt.calls_before.push_back({site, before[site]});
  }
  excerpt.calls_before.shrink_to_fit();
  return excerpt;
}

void History::keep(const Excerpt& excerpt) {
  kept_bytes_ += own_bytes(excerpt);
  for (const Excerpt::Part& part : excerpt.parts) {
    for (const auto& chunk : part.chunks) kept_bytes_ += chunk->keepers++ == 0 ? chunk->bytes() : 0;
  }
}

void History::let_go(const Excerpt& excerpt) {
  kept_bytes_ -= own_bytes(excerpt);
  for (const Excerpt::Part& part : excerpt.parts) {
    for (const auto& chunk : part.chunks) kept_bytes_ -= --chunk->keepers == 0 ? chunk->bytes() : 0;
  }
}

size_t History::bytes_of(const Excerpt& excerpt) {
  size_t bytes = own_bytes(excerpt);
  for (const Excerpt::Part& part : excerpt.parts) {
    for (const auto& chunk : part.chunks) bytes += chunk->bytes();
  }
  return bytes;
}

}  // namespace sonde::capture
