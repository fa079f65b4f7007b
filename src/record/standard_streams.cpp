#include "record/standard_streams.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "base/progress.h"

namespace sonde::record {
namespace {

using namespace std::chrono_literals;

// Returns the error that ended it, if the sink had one.
int copy(int source, int sink) {
  std::vector<char> block(64 << 10);
  const bool is_shown = isatty(sink) == 1;
  for (;;) {
    std::array<pollfd, 2> ends = {{{source, POLLIN}, {sink, 0}}};
    if (poll(ends.data(), ends.size(), -1) < 0) continue;
    if (ends[1].revents != 0) return EPIPE;
    const ssize_t size = read(source, block.data(), block.size());
    if (size < 0 && (errno == EINTR || errno == EAGAIN || (errno == EIO && isatty(source) != 0))) {
      std::this_thread::sleep_for(100ms);  // We are in the background, for now.
      continue;
    }
    if (size <= 0) return 0;
    if (is_shown) Progress::forbid(true);
    for (ssize_t done = 0; done < size;) {
      const ssize_t written = write(sink, &block[done], size - done);
      if (written < 0 && errno != EINTR && errno != EAGAIN) return errno;
      if (written > 0) done += written;
      if (pollfd room{sink, POLLOUT}; written < 0) poll(&room, 1, -1);
    }
    if (is_shown && block[size - 1] == '\n') Progress::forbid(false);
  }
}

// When the program closes a pipe, the other end must see that.
void let_go_of(int descriptor) {
  const Descriptor null(open("/dev/null", O_RDWR | O_CLOEXEC));
  dup3(null.get(), descriptor, O_CLOEXEC);
}

void copy_input(const Descriptor& pipe) {
  // The program may never want its input, so a job in the background must not be stopped for it.
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGTTIN);
  pthread_sigmask(SIG_BLOCK, &stop, nullptr);
  copy(STDIN_FILENO, pipe.get());
  let_go_of(STDIN_FILENO);
}

void copy_output(const Descriptor& pipe, int sink, const Tell& tell) {
  const int error = copy(pipe.get(), sink);
  if (error != 0 && error != EPIPE) tell("cannot write the program's output: " + errno_text(error));
  if (sink != STDERR_FILENO) let_go_of(sink);
}

}  // namespace

bool are_outputs_joined() {
  struct stat output {};
  struct stat errors {};
  return fstat(STDOUT_FILENO, &output) == 0 && fstat(STDERR_FILENO, &errors) == 0 &&
         output.st_dev == errors.st_dev && output.st_ino == errors.st_ino;
}

// One that was inherited cannot be marked to close at an exec; main() marks its stand-ins so.
uint32_t closed_streams() {
  uint32_t closed = 0;
  for (int descriptor = 0; descriptor <= STDERR_FILENO; ++descriptor) {
    if (fcntl(descriptor, F_GETFD) != 0) closed |= 1U << descriptor;
  }
  return closed;
}

std::vector<std::jthread> connect_standard_streams(remote::Mux& mux, const Tell& tell) {
  remote::Pipe input;
  remote::Pipe output;
  remote::Pipe errors;
  mux.send(remote::Stream::kInput, std::move(input.reader));
  mux.receive(remote::Stream::kOutput, std::move(output.writer));
  mux.receive(remote::Stream::kErrors, std::move(errors.writer));
  std::vector<std::jthread> threads;
  threads.emplace_back(copy_input, std::move(input.writer));
  threads.emplace_back(copy_output, std::move(output.reader), STDOUT_FILENO, tell);
  threads.emplace_back(copy_output, std::move(errors.reader), STDERR_FILENO, tell);
  return threads;
}

}  // namespace sonde::record
