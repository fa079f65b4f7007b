// The recorder's side of abi/syscalls.h: turns one thread's records into calls for its flow.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "abi/syscalls.h"
#include "capture/kernel_flow.h"

namespace sonde::capture {

// What the recorder knows of the system calls of one address space.
class SyscallBooks {
 public:
  // Tells the agent what to record. `mode` is of abi::SyscallBoard::Mode.
  void open(abi::SyscallBoard& board, Machine machine, uint32_t mode);

  void count_close(const kernel::Event& call);
  // Whether a close that the streams have not reached yet may have hit the descriptor.
  [[nodiscard]] bool may_have_closed(int descriptor) const;

  [[nodiscard]] bool is_open() const { return board_ != nullptr; }
  [[nodiscard]] uint32_t mode() const { return mode_; }
  [[nodiscard]] Machine machine() const { return machine_; }

 private:
  abi::SyscallBoard* board_ = nullptr;
  uint32_t mode_ = 0;
  Machine machine_ = Machine::kX86_64;
  std::array<uint32_t, abi::kCloseCounters + 1> closes_{};
};

class SyscallReader {
 public:
  void take_value(uint64_t claim);

  // Each takes the values before it. The event has no thread and no time yet.
  kernel::Event entry(uint64_t claim, Machine machine);
  int64_t result(uint64_t claim, Machine machine);

  // Takes a SyscallPart::kSignal. `event` has the thread and the time.
  void take_signal(uint64_t claim, kernel::Event event, KernelFlow& flow, Ticks time);

 private:
  struct Values {
    std::array<uint64_t, 1U << abi::kSlotBits> slots{};
    uint32_t present = 0;
  };
  // One that has not returned. It may have interrupted a probe between two records.
  struct Handler {
    uint64_t stack = 0;
    Values values;
    std::optional<KernelFlow::Interrupted> interrupted;
  };

  Values values_;
  std::vector<Handler> handlers_;
};

}  // namespace sonde::capture
