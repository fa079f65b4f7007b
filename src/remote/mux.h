// Carries several byte streams over one link, so that none holds up another: a pager that stops
// reading must not stop the trace, nor a full trace a Ctrl-C. A stream's sender may be ahead of its
// reader by a window and no more, so the link itself is always read, in bounded memory.
//
// A cable that is pulled closes nothing. So each end sends a beat when it has nothing else to say,
// and takes a long silence for the link's loss.
#pragma once

#include <poll.h>

#include <array>
#include <functional>
#include <span>
#include <string>

#include "base/file.h"
#include "base/units.h"

namespace sonde::remote {

enum class Stream : uint8_t { kToBoard, kInput, kToHost, kOutput, kErrors };
inline constexpr size_t kStreams = 5;

// These overtake the streams.
enum class Notice : uint8_t {
  kSignal,    // To the board: its number.
  kPatience,  // To the board: the longest silence to bear, in milliseconds, or 0 for any.
  kStatus,    // To the host: the recorder has stopped or ended, with this wait status.
};

struct Pipe {
  Pipe();
  Descriptor reader;
  Descriptor writer;
};

void make_nonblocking(const Descriptor& descriptor);

// The caller must ignore SIGPIPE.
class Mux {
 public:
  using Listener = std::function<void(Notice, uint32_t)>;
  static constexpr Nanos kUsualPatience = std::chrono::seconds(20);

  Mux(Descriptor from_link, Descriptor to_link, Listener listener);

  // Each stream has a source at one end and a sink at the other. When one is closed, so is the
  // other.
  void send(Stream stream, Descriptor source);
  void receive(Stream stream, Descriptor sink);
  // The source ends after what it holds now, even if something still has it open.
  void cut_short(Stream stream);
  void notify(Notice notice, uint32_t value);
  // Zero bears any silence.
  void set_patience(Nanos patience) { patience_ = patience; }

  // Waits for a moment at most, also for `others`, and moves what can be moved.
  void turn(std::span<pollfd> others = {});
  // Closes the link.
  void lose(std::string reason);

  // Why the link is lost; empty if it is not. The sinks still get what had arrived.
  [[nodiscard]] const std::string& loss() const { return loss_; }
  [[nodiscard]] Nanos silence() const { return silence_; }
  [[nodiscard]] bool has_sent_all() const { return outbox_.empty(); }
  [[nodiscard]] bool has_received_all() const;
  // The link was lost before the end of that stream, whose sink wanted more.
  [[nodiscard]] bool was_cut_off(Stream stream) const {
    return ends_[static_cast<size_t>(stream)].was_cut_off;
  }

 private:
  enum class Kind : uint8_t { kData, kCredit, kEnd, kRefusal, kNotice, kBeat };
  struct Frame {
    Kind kind;
    uint8_t subject;  // A Stream or a Notice.
    uint16_t mark;    // Constant, so that stray text on the link is caught at once.
    uint32_t value;   // For kData, the size of what follows.
  };
  struct End {
    enum class Role : uint8_t { kNone, kSource, kSink };
    Role role = Role::kNone;
    Descriptor local;
    size_t credit = 0;           // What the source may still send.
    std::optional<size_t> left;  // Of a source that is cut short.
    std::string held;            // What the sink has not taken yet.
    bool has_ended = false;
    bool was_cut_off = false;
  };

  void put(Kind kind, size_t subject, size_t value);
  void read_link();
  void write_link();
  bool obey(const Frame& frame, std::string_view data);
  void read_source(size_t stream);
  void write_sink(size_t stream);
  void keep_time(bool heard);

  Descriptor from_link_;
  Descriptor to_link_;
  Listener listener_;
  std::array<End, kStreams> ends_;
  std::string inbox_;
  std::string outbox_;
  std::string loss_;
  Nanos patience_ = kUsualPatience;
  Nanos silence_{};
  std::chrono::steady_clock::time_point last_turn_ = std::chrono::steady_clock::now();
  std::chrono::steady_clock::time_point last_sent_ = last_turn_;
};

}  // namespace sonde::remote
