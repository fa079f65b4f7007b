// Where a recording goes: all events appended to one file, or a reduced trace that replaces it.
#pragma once

#include <memory>
#include <optional>

#include "capture/reducer.h"
#include "record/record.h"
#include "record/slow_names.h"
#include "trace/writer.h"

namespace sonde::record {

// It tells the user of whatever goes wrong while the program runs.
class Output {
 public:
  virtual ~Output() = default;

  virtual trace::Writer& writer() = 0;
  // The program runs, so this recording replaces any earlier one.
  virtual void started() = 0;
  // Of all that the writer has been given, which reaches to `now`. It is written in the background.
  virtual void snapshot(Ticks now) = 0;
  virtual bool must_stop() = 0;
  // It has stopped for that reason, and the program runs on.
  virtual void stopped(const trace::End& end) = 0;
  // Returns whether all was written. Without an end, the trace reads as cut off.
  virtual bool finish(const std::optional<trace::End>& end) = 0;
  [[nodiscard]] virtual bool is_regular() const = 0;

  // These take the chunks that a board has written: the next of a full trace, or all those of a
  // reduced one. They throw if the recording is of the other kind.
  virtual void append(std::string_view chunks);
  virtual void replace(capture::Reducer::Purpose purpose, std::string&& chunks);
};

// Throws if the job's file cannot be written.
std::unique_ptr<Output> make_output(const Job& job, SlowNames& names);

}  // namespace sonde::record
