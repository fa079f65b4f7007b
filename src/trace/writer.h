// Writes a trace as a stream of checksummed chunks.
#pragma once

#include <functional>
#include <memory>

#include "base/file.h"
#include "trace/events.h"
#include "trace/records.h"

namespace sonde::trace {

// Any thread may call any method. Records are held back until the next events or flush(), so that
// they share a chunk and always come before the events that name them.
class Writer {
 public:
  // Gets the file's header, then whole chunks. What it throws is passed on.
  using Sink = std::function<void(Bytes)>;

  explicit Writer(Sink sink);
  ~Writer();

  void add(const Start& record);
  void add(const Clock& record);
  void add(const LayerState& record);
  void add(const Note& record);
  void add(const Module& record);
  void add(const Site& record);
  void add(const SourceLine& record);
  void add(const Thread& record);
  void add(const ProcessEnd& record);
  void add(const Loss& record);

  // Writes the events, if there are any, and clears the buffer.
  void write(EventBuffer& events);
  void flush();
  void finish(const End& record);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace sonde::trace
