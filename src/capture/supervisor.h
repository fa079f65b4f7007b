// Stands between the shell and the program, so that neither notices the recorder: it passes on
// signals, follows job control, and waits for the program and for all its descendants.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <optional>
#include <vector>

#include "base/file.h"
#include "capture/doorbell.h"

namespace sonde::capture {

class Supervisor {
 public:
  struct Change {
    pid_t tid = 0;
    int wait_status = 0;
  };

  // There can be one at a time. Make it before any thread. With a `program` of 0, for a
  // process that is not our child, every signal is meant for the recorder.
  Supervisor(pid_t program, const Doorbell& doorbell);
  ~Supervisor();
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;

  // Handles our own signals, and returns the threads that have stopped or ended. Never blocks.
  std::vector<Change> poll();

  // The program has stopped by itself or by the terminal: lets the shell see that.
  void mirror_stop(int signal);

  [[nodiscard]] std::optional<int> program_status() const { return program_status_; }
  [[nodiscard]] bool has_descendants() const { return has_descendants_; }
  // The user wants no more waiting for the descendants.
  [[nodiscard]] bool was_interrupted() const { return interrupted_; }
  // Whether SIGUSR1 was sent to the recorder alone since the last call.
  bool take_wish_for_snapshot() { return std::exchange(wants_snapshot_, false); }

 private:
  void start_witness();
  bool reached_whole_group(int signal);

  pid_t program_;
  pid_t witness_ = -1;
  Descriptor to_witness_;
  std::vector<std::pair<int, struct sigaction>> old_actions_;
  std::optional<int> program_status_;
  bool has_descendants_ = true;
  bool interrupted_ = false;
  bool wants_snapshot_ = false;
  bool terminal_wants_stop_ = false;
};

}  // namespace sonde::capture
