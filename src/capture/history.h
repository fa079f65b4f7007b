// The recent events of all threads, compressed, and excerpts from them that outlive the rest.
//
// A call is known to be slow only when it ends, so every event is held for a while. Taking an
// excerpt unpacks nothing: it shares the whole chunks that reach into its time. They are cut to
// size only when a trace is written (excerpt_writer.h).
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "trace/events.h"
#include "trace/reduced.h"

namespace sonde::capture {

struct HeldChunk {
  uint64_t number = 0;  // Among its thread's.
  Ticks start;
  Ticks last;
  std::vector<trace::SiteId> stack;  // At its start, outermost first.
  std::vector<trace::SiteCount> calls;
  std::string payload;  // Empty if it only stands for a thread that has had no events since.
  size_t keepers = 0;   // The excerpts that History::keep() counts it for.

  [[nodiscard]] size_t bytes() const;
};
using HeldChunks = std::deque<std::shared_ptr<HeldChunk>>;

struct Life {
  trace::Thread identity;
  Ticks start;
  bool has_ended = false;
  std::shared_ptr<HeldChunk> present;  // After its latest event. Null until it has one.
};

struct Excerpt {
  struct Part {
    std::shared_ptr<const Life> life;
    std::vector<std::shared_ptr<HeldChunk>> chunks;
  };

  Range<Ticks> time;
  std::vector<Part> parts;
  std::vector<trace::SiteCount> calls_before;  // Before the parts' first chunks.
};

class History {
 public:
  explicit History(size_t most_bytes) : most_bytes_(most_bytes) {}

  void describe(const trace::Thread& identity) { tracks_[identity.id].life->identity = identity; }
  std::shared_ptr<const Life> life(trace::ThreadId thread) { return tracks_[thread].life; }
  // `calls` began in these events, and `stack` is open after them.
  void add(const trace::EventBuffer& events, std::vector<trace::SiteCount> calls,
           std::vector<trace::SiteId> stack);
  void end_thread(trace::ThreadId thread);
  void forget_before(Ticks time);

  // Every event from this time on is held.
  [[nodiscard]] Ticks floor() const { return floor_; }
  [[nodiscard]] bool all_have_ended() const;
  [[nodiscard]] Ticks latest() const { return latest_; }
  // Starts no earlier than the floor.
  [[nodiscard]] Excerpt excerpt(Range<Ticks> time) const;

  // These count what the excerpts that are kept hold together.
  void keep(const Excerpt& excerpt);
  void let_go(const Excerpt& excerpt);
  [[nodiscard]] size_t kept_bytes() const { return kept_bytes_; }
  static size_t bytes_of(const Excerpt& excerpt);

 private:
  struct Track {
    std::shared_ptr<Life> life = std::make_shared<Life>();
    HeldChunks chunks;
  };
  using Tracks = std::map<trace::ThreadId, Track>;

  void forget_oldest();
  void erase_if_over(Tracks::iterator track);

  size_t most_bytes_;
  Tracks tracks_;
  std::deque<trace::ThreadId> arrivals_;  // One for each chunk.
  std::vector<uint64_t> calls_;           // So far, by site.
  std::string payload_;
  size_t bytes_ = 0;
  size_t kept_bytes_ = 0;
  Ticks floor_;
  Ticks latest_;
};

}  // namespace sonde::capture
