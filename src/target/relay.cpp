#include "target/relay.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/error.h"
#include "inject/procfs.h"
#include "remote/mux.h"

namespace sonde::target {
namespace {

using namespace std::chrono_literals;
using remote::Notice;
using remote::Stream;

// A busy program on a single core must not starve the link.
constexpr int kRelayNiceness = -10;

// The recorder may have a process to detach from.
constexpr auto kTimeToLeave = 5s;

// Whatever the remote shell ignored or blocked, the program starts as from a terminal.
void reset_signals() {
  for (int number = 1; number < NSIG; ++number) signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

// A terminal's signals reach the whole job. These two are meant for one process, and the recorder
// knows which.
void pass_on(int number, pid_t recorder) {
  kill(number == SIGUSR1 || number == SIGUSR2 ? recorder : -recorder, number);
}

// The recorder finds its pipes closed, and lets the program go.
void see_off(pid_t recorder) {
  kill(-recorder, SIGCONT);
  for (auto waited = 0ms; waited < kTimeToLeave; waited += 10ms) {
    if (waitpid(recorder, nullptr, WNOHANG) != 0) return;
    std::this_thread::sleep_for(10ms);
  }
  kill(recorder, SIGKILL);
  waitpid(recorder, nullptr, 0);
}

// Returns whether the recorder has ended.
bool serve(pid_t recorder, std::array<remote::Pipe, remote::kStreams> pipes) {
  bool has_ended = false;
  remote::Mux mux(Descriptor(STDIN_FILENO), Descriptor(STDOUT_FILENO),
                  [&](Notice notice, uint32_t value) {
                    if (notice == Notice::kPatience) mux.set_patience(value * 1ms);
                    if (notice == Notice::kSignal && !has_ended) {
                      pass_on(static_cast<int>(value), recorder);
                    }
                  });
  for (size_t index = 0; index < pipes.size(); ++index) {
    remote::Pipe pipe = std::move(pipes[index]);
    const auto stream = static_cast<Stream>(index);
    stream < Stream::kToHost ? mux.receive(stream, std::move(pipe.writer))
                             : mux.send(stream, std::move(pipe.reader));
  }
  signal(SIGCHLD, [](int) {});  // It ends the wait of a turn.
  while (mux.loss().empty()) {
    int status = 0;
    if (!has_ended && waitpid(recorder, &status, WNOHANG | WUNTRACED) > 0) {
      mux.notify(Notice::kStatus, static_cast<uint32_t>(status));
      has_ended = !WIFSTOPPED(status);
      for (const Stream stream : {Stream::kToHost, Stream::kOutput, Stream::kErrors}) {
        if (has_ended) mux.cut_short(stream);
      }
    }
    mux.turn();
  }
  return has_ended;
}

}  // namespace

void relay(const std::function<void(Descriptor, Descriptor)>& recorder) {
  reset_signals();
  // Some shells keep a copy of the link, which must close when we do.
  for (const int descriptor : inject::open_descriptors()) {
    if (descriptor > STDERR_FILENO) close(descriptor);
  }
  std::array<remote::Pipe, remote::kStreams> pipes;
  const pid_t child = fork();
  if (child < 0) fail_errno("cannot start a process");
  setpgid(child, child);  // In both, whichever comes first.
  if (child == 0) {
    auto& [to_board, input, to_host, output, errors] = pipes;
    dup2(input.reader.get(), STDIN_FILENO);
    dup2(output.writer.get(), STDOUT_FILENO);
    dup2(errors.writer.get(), STDERR_FILENO);
    Descriptor from_host = std::move(to_board.reader);
    Descriptor reports = std::move(to_host.writer);
    for (remote::Pipe& pipe : pipes) pipe.reader = {}, pipe.writer = {};
    return recorder(std::move(from_host), std::move(reports));
  }
  for (const int number : {SIGPIPE, SIGHUP}) signal(number, SIG_IGN);
  setpriority(PRIO_PROCESS, 0, std::min(getpriority(PRIO_PROCESS, 0), kRelayNiceness));
  if (!serve(child, std::move(pipes))) see_off(child);
}

}  // namespace sonde::target
