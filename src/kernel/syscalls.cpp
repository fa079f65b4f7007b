#include "kernel/syscalls.h"

#include <fmt/core.h>

#include <map>
#include <mutex>
#include <string_view>
#include <vector>

#include "base/syscall_names.h"
#include "kernel/event.h"

namespace sonde::kernel {
namespace {

using Effect = Syscall::Effect;
using Value = Syscall::Value;

constexpr int32_t kTableSize = 512;
// A program can call any number at all. Beyond so many unknown ones, they share a name.
constexpr size_t kMostStrays = 4096;

struct Meaning {
  std::string_view names;  // Each between spaces.
  Effect effect;
  int8_t descriptor_argument;
  Value value = Value::kNone;
  int8_t value_argument = Syscall::kNoArgument;
};

constexpr int8_t kNone = Syscall::kNoArgument;
constexpr Meaning kMeanings[] = {
    {" read write pread64 pwrite64 sendto recvfrom send recv getdents getdents64 ", Effect::kNone,
     0, Value::kBytes, 2},
    {" sendfile sendfile64 ", Effect::kNone, 0, Value::kBytes, 3},
    {" splice copy_file_range ", Effect::kNone, 2, Value::kBytes, 4},
    {" mmap mmap2 ", Effect::kNone, 4, Value::kBytes, 1},
    {" munmap mprotect madvise msync mlock getrandom ", Effect::kNone, kNone, Value::kBytes, 1},
    {" futex futex_time64 futex_wait futex_wake ", Effect::kNone, kNone, Value::kAddress, 0},
    {" readv writev preadv pwritev preadv2 pwritev2 sendmsg recvmsg sendmmsg recvmmsg lseek _llseek"
     " fstat fstat64 fstatfs fstatfs64 fsync fdatasync syncfs sync_file_range sync_file_range2 "
     "ftruncate ftruncate64"
     " fallocate fadvise64 fadvise64_64 readahead flock fchmod fchown fchown32 fchdir fgetxattr "
     "fsetxattr"
     " flistxattr connect bind listen accept accept4 shutdown getsockopt setsockopt getsockname"
     " getpeername epoll_ctl epoll_wait epoll_pwait epoll_pwait2 timerfd_settime timerfd_gettime"
     " timerfd_settime64 timerfd_gettime64 recvmmsg_time64"
     " io_uring_enter vmsplice tee ",
     Effect::kNone, 0},
    {" open ", Effect::kOpen, kNone},
    {" openat ", Effect::kOpenAt, 0},
    {" openat2 ", Effect::kOpenAt2, 0},
    {" creat ", Effect::kCreat, kNone},
    {" close ", Effect::kClose, 0},
    {" close_range ", Effect::kCloseRange, 0},
    {" dup ", Effect::kDup, 0},
    {" dup2 ", Effect::kDup2, 0},
    {" dup3 ", Effect::kDup3, 0},
    {" fcntl fcntl64 ", Effect::kFcntl, 0},
    {" ioctl ", Effect::kIoctl, 0},
    {" unshare ", Effect::kUnshare, kNone, Value::kFlags, 0},
    {" io_uring_setup ", Effect::kIoUring, kNone},
    {" rt_sigreturn sigreturn ", Effect::kSignalReturn, kNone},
    {" restart_syscall ", Effect::kRestart, kNone},
    {" exit exit_group ", Effect::kExit, kNone},
};

// As linux/net.h and linux/ipc.h number them. Their own arguments are not in the usual registers.
std::span<const Syscall> socket_calls() {
  static const Syscall calls[] = {{},
                                  {"socket"},
                                  {"bind"},
                                  {"connect"},
                                  {"listen"},
                                  {"accept"},
                                  {"getsockname"},
                                  {"getpeername"},
                                  {"socketpair"},
                                  {"send"},
                                  {"recv"},
                                  {"sendto"},
                                  {"recvfrom"},
                                  {"shutdown"},
                                  {"setsockopt"},
                                  {"getsockopt"},
                                  {"sendmsg"},
                                  {"recvmsg"},
                                  {"accept4"},
                                  {"recvmmsg"},
                                  {"sendmmsg"}};
  return calls;
}

std::span<const Syscall> ipc_calls() {
  static const Syscall calls[] = {
      {}, {"semop"}, {"semget"}, {"semctl"}, {"semtimedop"}, {},         {},        {}, {},
      {}, {},        {"msgsnd"}, {"msgrcv"}, {"msgget"},     {"msgctl"}, {},        {}, {},
      {}, {},        {},         {"shmat"},  {"shmdt"},      {"shmget"}, {"shmctl"}};
  return calls;
}

uint8_t telling_arguments(const Meaning& meaning) {
  const auto bit = [](int8_t argument) { return argument == kNone ? 0U : 1U << argument; };
  const auto is_any = [&](auto... effects) { return ((meaning.effect == effects) || ...); };
  using enum Syscall::Effect;
  return static_cast<uint8_t>(
      bit(meaning.descriptor_argument) | bit(meaning.value_argument) |
      (is_any(kOpen, kCloseRange, kDup2, kDup3, kFcntl, kIoctl) ? bit(1) : 0) |
      (is_any(kOpenAt, kCloseRange, kDup3, kFcntl) ? bit(2) : 0));
}

Syscall described(Machine machine, const std::string& name) {
  if (name == "socketcall")
    return {.name = name, .telling_arguments = 1, .selects = socket_calls()};
  if (name == "ipc") return {.name = name, .telling_arguments = 1, .selects = ipc_calls()};
  // On a 32-bit CPU, the call of this name takes its arguments in memory.
  if (name == "mmap" && word_size(machine) == 4) return {name};
  const std::string word = fmt::format(" {} ", name);
  for (const Meaning& meaning : kMeanings) {
    if (meaning.names.find(word) == std::string_view::npos) continue;
    return {name,          meaning.effect,         meaning.descriptor_argument,
            meaning.value, meaning.value_argument, telling_arguments(meaning)};
  }
  return {name};
}

template <Machine machine>
std::span<const Syscall> table() {
  static const std::vector<Syscall> syscalls = [] {
    std::vector<Syscall> all;
    for (int32_t number = 0; number < kTableSize; ++number) {
      all.push_back(described(machine, syscall_label(machine, number)));
    }
    return all;
  }();
  return syscalls;
}

std::span<const Syscall> table_of(Machine machine) {
  switch (machine) {
    case Machine::kX86_64:
      return table<Machine::kX86_64>();
    case Machine::kI386:
      return table<Machine::kI386>();
    case Machine::kArm64:
      return table<Machine::kArm64>();
    case Machine::kArm:
      break;
  }
  return table<Machine::kArm>();
}

// ARM's own calls, such as set_tls, are among these.
const Syscall& stray(Machine machine, int32_t number) {
  static std::mutex mutex;
  static std::map<std::pair<Machine, int32_t>, Syscall> strays;
  static const Syscall other{"syscall_unknown"};
  const std::lock_guard lock(mutex);
  if (const auto known = strays.find({machine, number}); known != strays.end())
    return known->second;
  const bool has_name = !syscall_name(machine, static_cast<uint32_t>(number)).empty();
  if (strays.size() >= kMostStrays && !has_name) return other;
  return strays[{machine, number}] = {syscall_label(machine, number)};
}

}  // namespace

const Syscall& syscall_numbered(Machine machine, int32_t number) {
  if (number < 0 || number >= kTableSize) return stray(machine, number);
  return table_of(machine)[static_cast<size_t>(number)];
}

const Syscall& syscall_called(Machine machine, int32_t number, uint64_t first_argument) {
  const Syscall& syscall = syscall_numbered(machine, number);
  const auto choice = static_cast<uint16_t>(first_argument);  // ipc has a version above it.
  const bool selects = choice < syscall.selects.size() && !syscall.selects[choice].name.empty();
  return selects ? syscall.selects[choice] : syscall;
}

void describe_entry(Event& event, std::span<const uint64_t, kTellingArguments> arguments) {
  const uint64_t mask = word_size(event.machine) == 4 ? UINT32_MAX : UINT64_MAX;
  const Syscall& syscall = syscall_called(event.machine, event.number, arguments[0]);
  event.syscall = &syscall;
  if (syscall.descriptor_argument != kNone) {
    event.descriptor =
        static_cast<int32_t>(arguments[static_cast<uint8_t>(syscall.descriptor_argument)]);
  }
  if (syscall.value_argument != kNone) {
    event.value = arguments[static_cast<uint8_t>(syscall.value_argument)] & mask;
  }
  event.arguments[0] = static_cast<uint32_t>(arguments[1]);
  event.arguments[1] = static_cast<uint32_t>(arguments[2]);
}

int64_t syscall_result(Machine machine, uint64_t value) {
  constexpr int32_t kLastError = -4095;
  if (word_size(machine) == 8) return static_cast<int64_t>(value);
  const auto narrow = static_cast<int32_t>(value);
  return narrow >= kLastError ? int64_t{narrow} : int64_t{static_cast<uint32_t>(value)};
}

}  // namespace sonde::kernel
