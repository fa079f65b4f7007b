// The names of system calls, and what their arguments mean to a tracer.
#pragma once

#include <cstdint>
#include <string>

namespace sonde::kernel {

enum class Abi : uint8_t { kNative, kCompat };  // kCompat: a 32-bit program on a 64-bit kernel.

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
  };
  enum class Value : uint8_t { kNone, kBytes, kAddress, kFlags };
  static constexpr int8_t kNoArgument = -1;

  std::string name;
  Effect effect = Effect::kNone;
  int8_t descriptor_argument = kNoArgument;
  Value value = Value::kNone;
  int8_t value_argument = kNoArgument;
};

// Named as strace names it. The answer lives as long as the process.
const Syscall& syscall_numbered(Abi abi, int32_t number);

}  // namespace sonde::kernel
