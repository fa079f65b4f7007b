#include "inject/launch.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "base/search_path.h"
#include "base/text.h"
#include "inject/procfs.h"

namespace sonde::inject {
namespace {

constexpr int kNotExecutable = 126;
constexpr int kNotFound = 127;

// The file must be known before the exec, to leave a set-user-ID program alone.
std::string find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) return name;
  int error = ENOENT;
  for (const std::string& path : places_on_path(name)) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0 || S_ISDIR(status.st_mode)) continue;
    if (eaccess(path.c_str(), X_OK) == 0) return path;
    error = EACCES;
  }
  throw LaunchError(name, error);
}

bool starts_with_text(const std::string& path) {
  std::array<char, 80> start{};
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  const ssize_t size = pread(file.get(), start.data(), start.size(), 0);
  return size >= 0 && strnlen(start.data(), start.size()) == static_cast<size_t>(size);
}

// When the program closes a pipe, the other end must see that. Standard error stays, for our
// messages.
void drop_inherited_descriptors() {
  const Descriptor null(open("/dev/null", O_RDWR | O_CLOEXEC));
  for (const int descriptor : open_descriptors()) {
    if (descriptor == STDERR_FILENO || fcntl(descriptor, F_GETFD) != 0) continue;
    descriptor < STDERR_FILENO ? dup3(null.get(), descriptor, O_CLOEXEC) : close(descriptor);
  }
}

bool become(const User& user) {
  for (const std::string& change : user.environment) {
    change.find('=') == std::string::npos ? unsetenv(change.c_str())
                                          : putenv(const_cast<char*>(change.c_str()));
  }
  return setgroups(user.groups.size(), user.groups.data()) == 0 && setgid(user.gid) == 0 &&
         setuid(user.uid) == 0;
}

std::string explain(const std::string& program, int error) {
  const bool exists = access(program.c_str(), F_OK) == 0;
  if (error != ENOENT) return errno_text(error);
  if (program.find('/') != std::string::npos) {
    return exists ? "its interpreter or loader was not found" : "it was not found";
  }
  return exists ? fmt::format("it was not found in PATH; for the one here, write ./{}", program)
                : "it was not found in PATH";
}

}  // namespace

LaunchError::LaunchError(const std::string& program, int error)
    : Error(fmt::format("cannot run {}: {}", program, explain(program, error))),
      status(error == ENOENT ? kNotFound : kNotExecutable) {}

// File capabilities close a process to ptrace, and its children with it. Those who lack the
// capabilities still cannot trace us.
void allow_tracing_of_children() {
  if (getuid() == geteuid() && getgid() == getegid()) prctl(PR_SET_DUMPABLE, 1);
}

Launch::Launch(const std::vector<std::string>& command, const std::optional<User>& user)
    : path_(find_program(command.at(0))) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);

  const bool is_text = starts_with_text(path_);
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail_errno("cannot make a socket pair");
  }
  channel_ = Descriptor(ends[0]);
  allow_tracing_of_children();
  const Descriptor theirs(ends[1]);
  pid_ = fork();
  if (pid_ < 0) fail_errno("cannot start a process");
  if (pid_ > 0) {
    // Whether the exec would gain privileges depends on who runs it, so this must be over first.
    int error = 0;
    if (!user || (recv(channel_.get(), &error, sizeof error, 0) == sizeof error && error == 0))
      return;
    waitpid(pid_, nullptr, 0);
    fail("cannot run the program as user {}: {}", user->uid, errno_text(error));
  }

  close(channel_.get());
  if (user) {
    const int error = become(*user) ? 0 : errno;
    send(theirs.get(), &error, sizeof error, MSG_NOSIGNAL);
    if (error != 0) _exit(kNotExecutable);
  }
  char go = 0;
  if (read(theirs.get(), &go, 1) == 1) {
    // As in a shell, a file that the kernel cannot run is a script, unless it is no text.
    (is_text ? execvp : execv)(path_.c_str(), arguments.data());
    const int error = errno;
    send(theirs.get(), &error, sizeof error, MSG_NOSIGNAL);
  }
  _exit(kNotFound);
}

Launch::~Launch() {
  if (!waiting_) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, __WALL);
}

void Launch::let_go() {
  waiting_ = false;
  drop_inherited_descriptors();
  send(channel_.get(), "", 1, MSG_NOSIGNAL);
}

bool Launch::has_started() {
  int error = 0;
  const ssize_t size = recv(channel_.get(), &error, sizeof error, MSG_DONTWAIT);
  if (size == sizeof error) throw LaunchError(path_, error);
  return size == 0;
}

}  // namespace sonde::inject
