#include "base/progress.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <csignal>
#include <cstdio>
#include <mutex>
#include <thread>
#include <utility>

#include "base/terminal.h"
#include "base/text.h"

namespace sonde {
namespace {

constexpr std::chrono::milliseconds kTimeUnseen{500};
constexpr std::chrono::milliseconds kTimeBetweenPaints{200};

struct ProgressLine {
  // Saves the cursor and turns wrapping off, clears the rest of the row, and undoes the first two.
  void paint(const std::string& text) {
    is_shown = true;
    std::fputs(fmt::format("\0337\033[?7l{}\033[K\033[?7h\0338", text).c_str(), stderr);
  }

  void erase() {
    if (std::exchange(is_shown, false)) std::fputs("\033[K", stderr);
  }

  [[nodiscard]] std::string share() const {
    if (total == 0 || done == 0) return "";
    const uint64_t passes = (done - 1) / total;
    return fmt::format("{}{}%, ", passes > 0 ? fmt::format("pass {}, ", passes + 1) : "",
                       (done - passes * total) * 100 / total);
  }

  std::mutex mutex;
  uint64_t done = 0;
  uint64_t total = 0;
  bool is_taken = false;
  bool is_dismissed = false;
  bool is_forbidden = false;
  bool is_shown = false;
};

constinit ProgressLine progress_line;

bool is_output_piped() {
  struct stat status {};
  return fstat(STDOUT_FILENO, &status) == 0 &&
         (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

// Not in a background job, nor while ssh has the terminal to ask for a password.
bool has_the_terminal() {
  const pid_t group = tcgetpgrp(STDERR_FILENO);
  return group < 0 || group == getpgrp();
}

}  // namespace

struct Progress::Painter {
  void run(const std::stop_token& stop) {
    // The recorder waits for its signals in a thread of its choice.
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    ProgressLine& line = progress_line;
    std::condition_variable_any sleeper;
    std::unique_lock lock(line.mutex);
    const auto is_over = [&stop] { return stop.stop_requested() || progress_line.is_dismissed; };
    for (auto pause = kTimeUnseen; !sleeper.wait_for(lock, stop, pause, is_over);
         pause = kTimeBetweenPaints) {
      if (line.is_forbidden || !has_the_terminal()) continue;
      const auto seconds = (std::chrono::steady_clock::now() - start) / std::chrono::seconds(1);
      line.paint(for_locale(fmt::format("sonde: {}: {}{} s", activity, line.share(), seconds)));
    }
  }

  std::string activity;
  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
  std::jthread thread;
};

Progress::Progress(std::string_view activity, uint64_t total) {
  if (activity.empty() || !is_capable_terminal(STDERR_FILENO) || is_output_piped()) return;
  ProgressLine& line = progress_line;
  const std::lock_guard lock(line.mutex);
  if (std::exchange(line.is_taken, true)) return;
  line.done = 0;
  line.total = total;
  line.is_dismissed = false;
  painter_ = std::make_unique<Painter>();
  painter_->activity = printable(activity);
  painter_->thread =
      std::jthread([painter = painter_.get()](const std::stop_token& stop) { painter->run(stop); });
}

Progress::~Progress() {
  if (!painter_) return;
  painter_.reset();
  const std::lock_guard lock(progress_line.mutex);
  progress_line.erase();
  progress_line.is_taken = false;
}

void Progress::expect(uint64_t amount) {
  const std::lock_guard lock(progress_line.mutex);
  progress_line.total += amount;
}

void Progress::advance(uint64_t amount) {
  const std::lock_guard lock(progress_line.mutex);
  progress_line.done += amount;
}

void Progress::dismiss() {
  const std::lock_guard lock(progress_line.mutex);
  progress_line.erase();
  progress_line.is_dismissed = true;
}

void Progress::forbid(bool is_forbidden) {
  const std::lock_guard lock(progress_line.mutex);
  progress_line.erase();
  progress_line.is_forbidden = is_forbidden;
}

void Progress::print_above(const std::string& text) {
  const std::lock_guard lock(progress_line.mutex);
  progress_line.erase();
  std::fputs(text.c_str(), stderr);
}

}  // namespace sonde
