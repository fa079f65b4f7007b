#include "kernel/syscalls.h"

#include <fmt/core.h>

#include <map>
#include <mutex>
#include <string_view>
#include <vector>

#include "kernel/cpu.h"

namespace sonde::kernel {
namespace {

using Effect = Syscall::Effect;
using Value = Syscall::Value;

// Numbers that headers may be too old for. From 424 on, they are the same on every CPU.
constexpr int32_t kFirstRecent = 449;
constexpr const char* kRecent[] = {"futex_waitv",       "set_mempolicy_home_node",
                                   "cachestat",         "fchmodat2",
                                   "map_shadow_stack",  "futex_wake",
                                   "futex_wait",        "futex_requeue",
                                   "statmount",         "listmount",
                                   "lsm_get_self_attr", "lsm_set_self_attr",
                                   "lsm_list_modules",  "mseal",
                                   "setxattrat",        "getxattrat",
                                   "listxattrat",       "removexattrat",
                                   "open_tree_attr",    "file_getattr",
                                   "file_setattr"};

constexpr int32_t kTableSize = 1024;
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
     " fstat fstat64 fstatfs fstatfs64 fsync fdatasync syncfs sync_file_range ftruncate ftruncate64"
     " fallocate fadvise64 fadvise64_64 readahead flock fchmod fchown fchdir fgetxattr fsetxattr"
     " flistxattr connect bind listen accept accept4 shutdown getsockopt setsockopt getsockname"
     " getpeername epoll_ctl epoll_wait epoll_pwait epoll_pwait2 timerfd_settime timerfd_gettime"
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
};

Syscall described(Abi abi, const char* name) {
  // On a 32-bit CPU, the call of this name takes its arguments in memory.
  if (abi == Abi::kCompat && std::string_view(name) == "mmap") return {name};
  const std::string word = fmt::format(" {} ", name);
  for (const Meaning& meaning : kMeanings) {
    if (meaning.names.find(word) == std::string_view::npos) continue;
    return {name, meaning.effect, meaning.descriptor_argument, meaning.value,
            meaning.value_argument};
  }
  return {name};
}

std::vector<Syscall> make_table(Abi abi) {
  std::vector<Syscall> table(kTableSize);
  size_t number = kFirstRecent;
  for (const char* name : kRecent) table[number++] = described(abi, name);
  for (const cpu::NumberedName& row : cpu::syscall_names(abi)) {
    table.at(static_cast<size_t>(row.number)) = described(abi, row.name);
  }
  return table;
}

const std::vector<Syscall>& table_of(Abi abi) {
  if (abi == Abi::kCompat) {
    static const std::vector<Syscall> compat = make_table(Abi::kCompat);
    return compat;
  }
  static const std::vector<Syscall> native = make_table(Abi::kNative);
  return native;
}

const Syscall& stray(int32_t number) {
  static std::mutex mutex;
  static std::map<int32_t, Syscall> strays;
  static const Syscall other{"syscall_unknown"};
  const std::lock_guard lock(mutex);
  if (const auto known = strays.find(number); known != strays.end()) return known->second;
  if (strays.size() == kMostStrays) return other;
  return strays[number] = {fmt::format("syscall_{:#x}", static_cast<uint64_t>(int64_t{number}))};
}

}  // namespace

const Syscall& syscall_numbered(Abi abi, int32_t number) {
  if (number < 0 || number >= kTableSize) return stray(number);
  const Syscall& syscall = table_of(abi)[static_cast<size_t>(number)];
  return syscall.name.empty() ? stray(number) : syscall;
}

}  // namespace sonde::kernel
