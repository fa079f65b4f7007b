// Writes a trace as a stream of checksummed chunks.
#pragma once

#include <functional>
#include <memory>

#include "base/file.h"
#include "trace/events.h"
#include "trace/records.h"
#include "trace/reduced.h"

namespace sonde::trace {

// Any thread may call any method. Records are held back until the next events or flush(), so that
// they share a chunk and always come before the events that name them.
//
// The virtual methods are those for what grows with time. A bounded recording takes them over.
class Writer {
 public:
  // Gets the file's header, then whole chunks. What it throws is passed on.
  using Sink = std::function<void(Bytes)>;
  enum class Opening : uint8_t { kFresh, kContinued };  // The second writes no header.

  explicit Writer(Sink sink, Opening opening = Opening::kFresh);
  virtual ~Writer();

  void add(const Start& record);
  virtual void add(const Clock& record);
  void add(const LayerState& record);
  void add(const Note& record);
  void add(const Module& record);
  virtual void add(const Site& record);
  void add(const Sampled& record);
  void add(const SourceLine& record);
  virtual void add(const Thread& record);
  virtual void add(const ProcessEnd& record);
  virtual void add(const Loss& record);
  void add(const Reduction& record);
  void add(const Stretch& record);
  void add(const ThreadTotals& record);
  void add(const PathTotals& record);
  void add(const CallLengths& record);
  void add(const StartTimes& record);

  // Writes the events, if there are any, and clears the buffer.
  virtual void write(EventBuffer& events);
  // Takes what pack_events() made, and adds to it.
  void write_packed(ThreadId thread, std::string& payload);
  // It has no more events.
  virtual void end_thread(ThreadId thread);
  // All threads' events from before that time have been written.
  virtual void reach(Ticks time);
  void flush();
  virtual void finish(const End& record);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace sonde::trace
