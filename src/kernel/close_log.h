// When each descriptor of each process was last closed, in a fixed amount of memory. Descriptors
// share slots, so an answer can be "yes" without cause, but never "no".
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "kernel/event.h"

namespace sonde::kernel {

class CloseLog {
 public:
  void note(const Event& event) {
    if (event.kind == Kind::kSyscallEnter) {
      note_call(event);
    } else if (event.kind == Kind::kExec) {
      raise(times_[slot(event.pid, kAll)], event);
    } else if (event.kind == Kind::kLost) {
      raise(loss_ns_, event);
    }
  }

  [[nodiscard]] bool closed_since(uint32_t pid, int descriptor, uint64_t time_ns) const {
    const uint64_t one = times_[slot(pid, static_cast<uint32_t>(descriptor))];
    return std::max({one, times_[slot(pid, kAll)], loss_ns_}) >= time_ns;
  }

 private:
  static constexpr uint32_t kAll = UINT32_MAX;
  static constexpr size_t kSlots = 8192;

  static size_t slot(uint32_t pid, uint32_t descriptor) { return (pid * 67 + descriptor) % kSlots; }
  static void raise(uint64_t& time_ns, const Event& event) {
    time_ns = std::max(time_ns, event.time_ns);
  }

  void note_call(const Event& event) {
    using enum Syscall::Effect;
    switch (event.syscall->effect) {
      case kClose:
        return raise(times_[slot(event.pid, static_cast<uint32_t>(event.descriptor))], event);
      case kDup2:
      case kDup3:
        return raise(times_[slot(event.pid, event.arguments[0])], event);
      case kCloseRange:
      case kIoUring:
        return raise(times_[slot(event.pid, kAll)], event);
      default:
        return;
    }
  }

  std::array<uint64_t, kSlots> times_ = {};
  uint64_t loss_ns_ = 0;
};

}  // namespace sonde::kernel
