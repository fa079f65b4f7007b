// A stretch must read like any other events, so each thread's part opens by resuming the calls that
// were open. Nothing closes them: a reader does, when it finds that the next chunk starts later.
#include "capture/excerpt_writer.h"

#include <algorithm>

#include "base/error.h"
#include "calls/machine.h"
#include "trace/packing.h"

namespace sonde::capture {
namespace {

using trace::Op;

void resume_all(const std::vector<trace::SiteId>& stack, trace::EventBuffer& events,
                trace::Writer& writer) {
  events.put(Op::kMark, events.last());
  for (const trace::SiteId site : stack) {
    if (events.size() == trace::kMostChunkEvents) writer.write(events);
    events.resume(site, std::nullopt, events.last());
  }
  writer.write(events);
}

void copy(const trace::Event& event, trace::EventBuffer& events, Ticks time) {
  if (event.is_bare) time = trace::kNoTime;
  if (event.op == Op::kEnterWide) return events.enter(event.site, time);
  if (event.op == Op::kResume) return events.resume(event.site, event.ticks_run, time);
  if (event.op == Op::kDetail) return events.detail(event.detail);
  events.put(event.op, time);
}

// The table has room for many more.
size_t count_sites(const calls::SiteRoles& sites) {
  size_t count = sites.roles.size();
  while (count > 0 && sites.roles[count - 1] == calls::Role::kUnknown) --count;
  return count;
}

class StretchWriter {
 public:
  StretchWriter(Ticks now, const calls::SiteRoles& roles, trace::Writer& writer)
      : now_(now), writer_(writer), machine_(roles, nobody_), kept_(count_sites(roles)) {}

  // The excerpts join up, and the first starts first.
  void write(std::span<const Excerpt* const> excerpts, Range<Ticks> time) {
    time_ = time;
    std::map<trace::ThreadId, Part> parts;
    for (const Excerpt* excerpt : excerpts) {
      for (const Excerpt::Part& part : excerpt->parts) {
        Part& joined = parts[part.life->identity.id];
        joined.life = part.life.get();
        for (const auto& chunk : part.chunks) {
          const HeldChunk*& place = joined.chunks[chunk->number];
          if (place == nullptr || place->payload.empty()) place = chunk.get();
        }
      }
    }
    before_.assign(kept_.size(), 0);
    for (const auto [site, count] : excerpts.front()->calls_before) before_[site] = count;
    const std::vector<uint64_t> told = kept_;
    for (const auto& [id, part] : parts) write_part(part);

    trace::Stretch stretch{time.begin, time.end};
    for (trace::SiteId site = 0; site < told.size(); ++site) {
      if (before_[site] <= told[site]) continue;
      stretch.skipped.push_back({site, before_[site] - told[site]});
      kept_[site] += stretch.skipped.back().calls;
    }
    writer_.add(stretch);
  }

  void end_thread(const Life& life) {
    begin_thread(life, end_of(life));
    const auto reached = reached_.find(life.identity.id);
    if (reached != reached_.end() && reached->second >= end_of(life)) return;
    trace::EventBuffer events(life.identity.id, end_of(life));
    resume_all(life.present->stack, events, writer_);
  }

 private:
  struct Part {
    const Life* life = nullptr;
    std::map<uint64_t, const HeldChunk*> chunks;
  };

  [[nodiscard]] Ticks end_of(const Life& life) const {
    return life.has_ended ? life.present->last : now_;
  }

  void begin_thread(const Life& life, Ticks first_event) {
    if (reached_.contains(life.identity.id)) return;
    writer_.add(life.identity);
    if (life.start >= first_event) return;
    trace::EventBuffer events(life.identity.id, life.start);
    resume_all({}, events, writer_);
  }

  void write_part(const Part& part) {
    const Life& life = *part.life;
    const Ticks begin = std::max(time_.begin, life.start);
    const Ticks end = std::min(time_.end, end_of(life));
    begin_thread(life, begin);
    trace::EventBuffer events(life.identity.id, begin);
    std::optional<uint64_t> next;
    for (const auto& [number, chunk] : part.chunks) {
      if (next && *next != number) break;  // It came after the excerpt that would have held it.
      write_chunk(*chunk, !next, events);
      next = number + 1;
    }
    events.put(Op::kMark, end);
    writer_.write(events);
    reached_[life.identity.id] = end;
  }

  void write_chunk(const HeldChunk& chunk, bool is_first, trace::EventBuffer& events) {
    const bool is_whole = chunk.start >= time_.begin && chunk.last < time_.end;
    if (is_first && (is_whole || chunk.payload.empty())) resume_all(chunk.stack, events, writer_);
    if (chunk.payload.empty()) return;
    if (is_whole) {
      payload_ = chunk.payload;
      writer_.write_packed(events.thread(), payload_);
      for (const auto [site, count] : chunk.calls) kept_[site] += count;
      events = trace::EventBuffer(events.thread(), chunk.last);
      return;
    }

    const std::optional<trace::EventsPayload> packed = trace::parse_events(chunk.payload);
    if (!packed || !trace::unpack_events(*packed, false, columns_)) fail("cannot unpack events");
    // Bare events are left without an estimate, so the cuts fall at events that have a time.
    trace::EventCursor cursor(columns_);
    machine_.reset(chunk.start);
    for (const trace::SiteId site : chunk.stack) machine_.step({.op = Op::kResume, .site = site});
    machine_.run(cursor, trace::first_event_from(columns_, time_.begin));
    if (is_first) resume_all(machine_.stack(), events, writer_);

    // What was run is what the chunk holds, less the rest.
    for (const auto [site, count] : chunk.calls) before_[site] += count;
    for (Ticks time = machine_.now(); !cursor.done();) {
      const trace::Event event = cursor.next();
      time = time + event.delta;
      const bool is_kept = time < time_.end;
      if (is_kept) copy(event, events, time);
      if (event.op != Op::kEnterWide) continue;
      // The tracer's pauses are not counted, nor what the kernel does during them.
      before_[event.site] -= before_[event.site] > 0 ? 1 : 0;
      kept_[event.site] += is_kept ? 1 : 0;
    }
    writer_.write(events);
  }

  Ticks now_;
  trace::Writer& writer_;
  calls::Visitor nobody_;
  calls::Machine<calls::Visitor> machine_;
  Range<Ticks> time_;
  std::vector<uint64_t> before_;  // The calls before this stretch, by site.
  std::vector<uint64_t> kept_;    // The calls that the trace has told of, as events or as skipped.
  std::map<trace::ThreadId, Ticks> reached_;
  trace::Columns columns_;
  std::string payload_;
};

}  // namespace

void write_excerpts(std::vector<const Excerpt*> excerpts, Lives lives, Ticks now,
                    const calls::SiteRoles& roles, trace::Writer& writer) {
  std::ranges::sort(excerpts, {}, [](const Excerpt* excerpt) { return excerpt->time.begin; });
  StretchWriter stretches(now, roles, writer);
  for (auto first = excerpts.begin(), next = first; first != excerpts.end(); first = next) {
    Range<Ticks> time = (*first)->time;
    for (; next != excerpts.end() && (*next)->time.begin <= time.end; ++next) {
      time.end = std::max(time.end, (*next)->time.end);
      for (const Excerpt::Part& part : (*next)->parts) lives[part.life->identity.id] = part.life;
    }
    stretches.write({first, next}, time);
  }
  for (const auto& [id, life] : lives) {
    if (life->present != nullptr) stretches.end_thread(*life);
  }
}

}  // namespace sonde::capture
