// A line on standard error that tells what sonde is busy with, once that has taken a while.
//
// It shows only on a terminal, in the foreground, and not if standard output is a pipe, whose
// reader may be using the screen. It stands to the right of the cursor, which does not move, so it
// never covers what is there. The static functions act on the line of the moment, from any thread.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace sonde {

class Progress {
 public:
  // Does nothing while there is another, or if `activity` is empty.
  explicit Progress(std::string_view activity, uint64_t total = 0);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  // Adds to the total, in any unit. Work beyond it counts as further passes.
  static void expect(uint64_t amount);
  static void advance(uint64_t amount);
  // Ends it early, before an answer goes to the terminal.
  static void dismiss();
  // Hides it while a traced program's output is passed to the terminal.
  static void forbid(bool is_forbidden);
  // Writes to standard error, clear of the line.
  static void print_above(const std::string& text);

 private:
  struct Painter;
  std::unique_ptr<Painter> painter_;
};

}  // namespace sonde
