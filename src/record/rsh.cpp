#include "record/rsh.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

#include "base/text.h"
#include "remote/mux.h"

namespace sonde::record {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMostWords = 1000;
constexpr auto kTimeToEnd = 1s;

}  // namespace

Rsh::Rsh(const Target& target) {
  remote::Pipe in;
  remote::Pipe out;
  remote::Pipe err;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, in.reader.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, out.writer.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, err.writer.get(), STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_setsigdefault(&attributes, &all);

  const std::string command = (target.rsh.empty() ? "ssh" : target.rsh) + " \"$@\"";
  const std::array<const char*, 7> words = {"sh", "-c", command.c_str(), "sh", target.host.c_str(),
                                            "sh"};
  errno = posix_spawn(&pid_, "/bin/sh", &actions, &attributes, const_cast<char**>(words.data()),
                      environ);
  posix_spawn_file_actions_destroy(&actions);
  if (pid_ == 0) fail_errno("cannot start a shell");
  input = std::move(in.writer);
  output = std::move(out.reader);
  errors_ = std::move(err.reader);
  for (const Descriptor* end : {&input, &output, &errors_}) remote::make_nonblocking(*end);
}

Rsh::~Rsh() { end(); }

void Rsh::hear() {
  std::array<char, 64 << 10> block;
  const ssize_t size = read(errors_.get(), block.data(), block.size());
  if (size > 0) overheard({block.data(), static_cast<size_t>(size)});
  if (size == 0) errors_ = {};
}

void Rsh::overheard(std::string_view text) {
  words_ += text;
  words_.erase(0, words_.size() - std::min(words_.size(), kMostWords));
}

std::string Rsh::take_words() {
  std::string lines;
  for (std::string_view line : split(words_, '\n')) {
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (!line.empty()) lines += "\n> " + printable(line);
  }
  words_.clear();
  return lines;
}

void Rsh::lend_terminal_if_wanted() {
  siginfo_t change{};
  if (waitid(P_PID, pid_, &change, WSTOPPED | WNOHANG) != 0 || change.si_pid == 0) return;
  if (!terminal_) {
    terminal_ = Descriptor(open("/dev/tty", O_RDWR | O_CLOEXEC));
    tcsetpgrp(terminal_.get(), pid_);  // In the background, this stops us until `fg`.
  }
  kill(-pid_, SIGCONT);
}

void Rsh::take_terminal_back() {
  if (!terminal_) return;
  const auto old = signal(SIGTTOU, SIG_IGN);
  tcsetpgrp(terminal_.get(), getpgrp());
  signal(SIGTTOU, old);
  terminal_ = {};
  kill(0, SIGCONT);  // The rest of our pipeline, if it has wanted the terminal meanwhile.
}

int Rsh::end() {
  input = {};
  for (auto waited = 0ms; !status_; ++waited) {
    if (waited == kTimeToEnd) kill(-pid_, SIGTERM);
    if (waited == 2 * kTimeToEnd) kill(-pid_, SIGKILL);
    int status = 0;
    if (waitpid(pid_, &status, WNOHANG) != 0) status_ = status;
    hear();
    if (!status_) std::this_thread::sleep_for(1ms);
  }
  take_terminal_back();
  return *status_;
}

}  // namespace sonde::record
