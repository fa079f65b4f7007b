// A recorder that runs on a board. While this lives, our signals go to the program there.
#pragma once

#include <memory>

#include "record/target.h"
#include "remote/messages.h"

namespace sonde::record {

class Board {
 public:
  enum class Streams : uint8_t { kKept, kPassed };  // Our standard input, output and error.

  // There can be one at a time. Throws if no recorder can be started.
  Board(const Target& target, Streams streams, const Tell& tell);
  ~Board();

  // It is dropped if the link is lost, which receive() then tells.
  void send(const remote::ToBoard& message);
  // Ends the recording, and leaves the program running.
  void stop_sending();
  // Throws an Error that says why none will come, or what the recorder's Failure says.
  remote::ToHost receive();

  // After the last message: waits for the rest of the program's output.
  void close();
  // After close(). Throws if the link was lost before all of that had come.
  void check_output() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

capture::Diagnosis diagnose(const Target& target, const Tell& tell);

}  // namespace sonde::record
