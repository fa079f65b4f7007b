// Everything in a trace but the events themselves, which stay in the file until they are needed.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "trace/records.h"
#include "trace/reduced.h"

namespace sonde::trace {

// Stands in for a function or a site whose record was in a damaged part of the file.
inline constexpr std::string_view kLostName = "(name lost)";

struct EventChunk {
  FileOffset offset;  // Of its payload.
  uint64_t hash = 0;
  Ticks start;  // What its first delta counts from.
  Ticks last;
  uint32_t size = 0;
  uint32_t count = 0;
  uint32_t bare = 0;       // Of those, the ones without a time.
  bool after_gap = false;  // The thread's chunk before this one is missing, or was not kept.
};

struct ThreadEvents : Thread {
  std::vector<EventChunk> chunks;  // At least one.

  [[nodiscard]] Ticks start() const { return chunks.front().start; }
  [[nodiscard]] Ticks last() const { return chunks.back().last; }
};

// Every id and index in here is valid, and every enumerator known, whatever the file held.
struct Contents {
  Start start;
  Clock clock;
  std::array<LayerState, kLayers.size()> layers;
  std::vector<Note> notes;
  std::vector<Module> modules;
  std::vector<Site> sites;
  std::set<FunctionRef> sampled;
  std::map<Location, SourceLine> lines;
  std::vector<ThreadEvents> threads;  // Those with events, in the order in which they started.
  std::map<uint32_t, ProcessEnd> process_ends;  // By pid.
  std::array<uint64_t, kLayers.size()> lost_events{};
  std::optional<End> end;
  std::optional<Reduced> reduced;  // Then the events cover only its stretches.

  uint32_t minor_version = 0;
  uint64_t file_size = 0;
  uint64_t damaged_bytes = 0;  // Not counting a chunk that the end of the file cuts off.
  uint64_t missing_chunks = 0;

  [[nodiscard]] bool damaged() const { return damaged_bytes > 0 || missing_chunks > 0; }
  // A reduced trace lists only some of the threads that it has pooled.
  [[nodiscard]] uint64_t thread_count() const {
    if (!reduced || reduced->pooled_threads == 0) return threads.size();
    std::set<ThreadId> own;
    for (const ThreadTotals& totals : reduced->threads) own.insert(totals.thread);
    own.erase(kThreadPool);
    return own.size() + reduced->pooled_threads;
  }
  [[nodiscard]] bool complete() const { return end && !damaged(); }
  [[nodiscard]] const Function& function(FunctionRef ref) const {
    return modules[ref.module].functions[ref.index];
  }
};

}  // namespace sonde::trace
