// A bounded recording: stands in for the trace's writer, and keeps statistics of every call but
// events only around slow calls and for the last moments. docs/long-runs.md has the limits.
//
// What it keeps changes as slower calls turn up, so it cannot be appended to a file. Instead it
// writes a whole trace each time. All of its work is done on a second thread.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "base/thrift.h"
#include "capture/statistics.h"
#include "trace/writer.h"

namespace sonde::capture {

class Reducer final : public trace::Writer {
 public:
  enum class Purpose : uint8_t {
    kCheckpoint,  // In case the recorder dies. It has no end record.
    kSnapshot,
    kFinal,
  };
  using WriteTrace = std::function<void(const Sink&)>;

  struct Options {
    std::vector<trace::SlowRule> rules;
    std::optional<Nanos> last;
    // Which of the rules names a site. It runs on the second thread.
    std::function<std::optional<size_t>(const trace::Site&)> rule_of;
    // Calls its second argument to get a trace, or does not. It runs on the second thread.
    std::function<void(Purpose, const WriteTrace&)> store;
    Statistics::Limits limits;
    size_t most_recent_bytes = on_host_or_board(64 << 20, 512 << 10);
    size_t most_kept_bytes = on_host_or_board(64 << 20, 512 << 10);
  };

  explicit Reducer(Options options);
  ~Reducer() override;

  using Writer::add;
  void add(const trace::Clock& record) override;
  void add(const trace::Site& record) override;
  void add(const trace::Thread& record) override;
  void add(const trace::ProcessEnd& record) override;
  void add(const trace::Loss& record) override;
  void write(trace::EventBuffer& events) override;
  void end_thread(trace::ThreadId thread) override;
  void reach(Ticks time) override;
  // Stores the final trace, and waits for that. Throws if has_failed().
  void finish(const trace::End& record) override;

  // From now on, one is stored every second or so.
  void start_checkpoints();
  // Of the time that was last reached.
  void snapshot();
  [[nodiscard]] bool has_failed() const;
  [[nodiscard]] bool is_behind() const;

 private:
  struct State;
  explicit Reducer(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace sonde::capture
