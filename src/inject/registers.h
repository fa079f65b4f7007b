// The general registers of a stopped thread, of whichever CPU.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>

#include "base/machine.h"

namespace sonde::inject {

class Registers {
 public:
  Registers(pid_t tid, Machine machine);

  // `place` counts words in NT_PRSTATUS.
  [[nodiscard]] uint64_t get(size_t place) const;
  void set(size_t place, uint64_t value);

  void write_back();

 private:
  pid_t tid_;
  size_t word_size_;
  size_t size_;
  alignas(uint64_t) std::array<uint8_t, 512> bytes_{};
};

}  // namespace sonde::inject
