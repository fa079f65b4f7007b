// The user's ssh, or what stands for it, running `sh` on a board.
//
// Ctrl-C is for the traced program, and would end ssh. So that has a process group of its own, and
// is lent the terminal only if it stops for want of it, to ask for a password.
#pragma once

#include <sys/types.h>

#include <string>

#include "base/file.h"
#include "record/target.h"

namespace sonde::record {

class Rsh {
 public:
  explicit Rsh(const Target& target);
  ~Rsh();
  Rsh(const Rsh&) = delete;
  Rsh& operator=(const Rsh&) = delete;

  Descriptor input;
  Descriptor output;

  // Its standard error. Call hear() when that is readable.
  [[nodiscard]] int errors() const { return errors_.get(); }
  void hear();
  // Keeps the end of it.
  void overheard(std::string_view text);
  // What was heard since the last call, as lines to add to a message.
  std::string take_words();

  void lend_terminal_if_wanted();
  [[nodiscard]] bool has_terminal() const { return bool(terminal_); }
  void take_terminal_back();

  // Closes its input, and gives it a moment to end by itself. Returns its wait status.
  int end();

 private:
  pid_t pid_ = 0;
  std::optional<int> status_;
  Descriptor errors_;
  Descriptor terminal_;
  std::string words_;
};

}  // namespace sonde::record
