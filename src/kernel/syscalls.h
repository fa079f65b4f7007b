// The names of system calls, and what their arguments mean to a tracer.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "base/machine.h"

namespace sonde::kernel {

struct Syscall {
  // What it does to the table of descriptors.
  enum class Effect : uint8_t {
    kNone,
    kOpen,     // Flags in the second argument.
    kOpenAt,   // Relative to `descriptor`; flags in the third.
    kOpenAt2,  // Likewise, with flags that cannot be seen.
    kCreat,    // No flags.
    kClose,
    kCloseRange,
    kDup,
    kDup2,
    kDup3,
    kFcntl,
    kIoctl,
    kUnshare,  // `value` holds the flags.
    kIoUring,  // From here on, descriptors can be closed without a system call.
    kSignalReturn,
    kRestart,  // It goes on with a call that a signal interrupted.
    kExit,
  };
  enum class Value : uint8_t { kNone, kBytes, kAddress, kFlags };
  static constexpr int8_t kNoArgument = -1;

  std::string name;
  Effect effect = Effect::kNone;
  int8_t descriptor_argument = kNoArgument;
  Value value = Value::kNone;
  int8_t value_argument = kNoArgument;
  uint8_t telling_arguments = 0;          // A bit for each argument that a trace depends on.
  std::span<const Syscall> selects = {};  // By the first argument. One may have no name.
};

// Named as strace names it. The answer lives as long as the process.
const Syscall& syscall_numbered(Machine machine, int32_t number);
// The same, but i386's socketcall and ipc become the call that their first argument selects.
const Syscall& syscall_called(Machine machine, int32_t number, uint64_t first_argument);

// From the register that holds it. A 32-bit program's is negative only for an error.
int64_t syscall_result(Machine machine, uint64_t value);

}  // namespace sonde::kernel
