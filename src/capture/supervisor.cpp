#include "capture/supervisor.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>

#include "base/error.h"
#include "inject/procfs.h"

namespace sonde::capture {
namespace {

constexpr std::array kHeeded = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGTSTP};
// We stop when the program does, and not before: it may need us on its way there.
constexpr std::array kIgnored = {SIGTTIN, SIGTTOU, SIGPIPE, SIGXFSZ};

std::atomic<uint32_t> received;
const Doorbell* bell = nullptr;

void note_signal(int signal) {
  const int error = errno;
  received |= 1U << signal;
  bell->ring();
  errno = error;
}

sigset_t set_of(int signal) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  return set;
}

bool is_stopped(pid_t pid) {
  const auto status = inject::thread_status(pid);
  return status && status->stopped;
}

// The program may be continued alone, and would then wait for a recorder that is stopped.
void continue_recorder_with(pid_t program, int channel) {
  constexpr int kPeriodMs = 20;
  for (pollfd next{channel, POLLIN, 0}; ::poll(&next, 1, kPeriodMs) == 0;) {
    if (!is_stopped(program)) kill(getppid(), SIGCONT);
  }
}

// Says of each signal that it is asked about whether it got that too. SIGSTOP says that the
// recorder is about to stop, until its next question.
[[noreturn]] void be_witness(int channel, pid_t program) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  for (int descriptor = 0; descriptor < channel; ++descriptor) close(descriptor);
  for (char signal = 0; read(channel, &signal, 1) == 1;) {
    const sigset_t wanted = set_of(signal);
    const timespec no_wait{};
    const bool got = sigtimedwait(&wanted, nullptr, &no_wait) > 0;
    send(channel, &got, 1, MSG_NOSIGNAL);
    if (signal == SIGSTOP) continue_recorder_with(program, channel);
  }
  _exit(0);
}

}  // namespace

Supervisor::Supervisor(pid_t program, const Doorbell& doorbell) : program_(program) {
  if (program != 0) {
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) fail_errno("cannot adopt the program's orphans");
    start_witness();
  }
  bell = &doorbell;
  const auto handle = [&](int signal, void (*handler)(int)) {
    struct sigaction action {};
    action.sa_handler = handler;
    action.sa_flags = SA_RESTART;
    sigaction(signal, &action, &old_actions_.emplace_back(signal, action).second);
  };
  for (const int signal : kHeeded) handle(signal, note_signal);
  for (const int signal : kIgnored) handle(signal, SIG_IGN);
  handle(SIGCHLD, note_signal);
}

Supervisor::~Supervisor() {
  for (const auto& [signal, action] : old_actions_) {
    if (signal != SIGXFSZ) sigaction(signal, &action, nullptr);  // The trace is not closed yet.
  }
  prctl(PR_SET_CHILD_SUBREAPER, 0);
  if (witness_ < 0) return;
  kill(witness_, SIGKILL);
  waitpid(witness_, nullptr, __WALL);
}

// A signal to the whole process group has reached the program already, and must not reach it twice.
// Nothing in a signal says how it was addressed, so one more member of the group watches for them.
void Supervisor::start_witness() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail_errno("cannot make a socket pair");
  }
  to_witness_ = Descriptor(ends[0]);
  const Descriptor theirs(ends[1]);
  // With no exit signal, it is not among the children that a plain wait() waits for.
  witness_ = static_cast<pid_t>(syscall(SYS_clone, 0, 0, 0, 0, 0));
  if (witness_ < 0) fail_errno("cannot start a process");
  if (witness_ == 0) be_witness(theirs.get(), program_);
}

bool Supervisor::reached_whole_group(int signal) {
  const auto question = static_cast<char>(signal);
  bool got = false;
  if (send(to_witness_.get(), &question, 1, MSG_NOSIGNAL) == 1) recv(to_witness_.get(), &got, 1, 0);
  return got;
}

std::vector<Supervisor::Change> Supervisor::poll() {
  const uint32_t signals = received.exchange(0);
  for (const int signal : kHeeded) {
    if ((signals >> signal & 1) == 0) continue;
    const bool to_group = reached_whole_group(signal);
    if (signal == SIGTSTP) terminal_wants_stop_ = true;
    if (signal == SIGUSR1) {
      wants_snapshot_ = wants_snapshot_ || !to_group;
    } else if (program_ == 0) {
      // If we stopped, its threads would soon wait for us.
      interrupted_ = interrupted_ || (signal != SIGTSTP && signal != SIGUSR2);
    } else if (!program_status_) {
      if (!to_group) kill(program_, signal);
    } else if (signal == SIGTSTP) {
      mirror_stop(signal);
    } else if (signal != SIGUSR2) {
      interrupted_ = true;
    }
  }

  std::vector<Change> changes;
  Change change;
  while ((change.tid = waitpid(-1, &change.wait_status, WNOHANG | WUNTRACED | __WALL)) > 0) {
    if (change.tid == program_ && !WIFSTOPPED(change.wait_status))
      program_status_ = change.wait_status;
    if (change.tid != witness_) changes.push_back(change);
  }
  if (program_status_) {
    siginfo_t child{};
    has_descendants_ = waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0;
  }
  return changes;
}

void Supervisor::mirror_stop(int signal) {
  // A SIGSTOP to the program alone will be followed by a SIGCONT to it alone.
  if (!std::exchange(terminal_wants_stop_, false) && signal == SIGSTOP) return;
  const int own = signal == SIGSTOP ? SIGTSTP : signal;
  struct sigaction stop {};
  struct sigaction old {};
  stop.sa_handler = SIG_DFL;
  sigaction(own, &stop, &old);
  if (!program_status_) reached_whole_group(SIGSTOP);
  raise(own);
  sigaction(own, &old, nullptr);
  // If only we were continued, the program is still stopped.
  if (!reached_whole_group(SIGCONT) && !program_status_ && is_stopped(program_))
    kill(program_, SIGCONT);
}

}  // namespace sonde::capture
