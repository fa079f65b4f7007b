// The general registers of a stopped thread, of whichever CPU.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <vector>

#include "base/file.h"
#include "base/machine.h"

namespace sonde::inject {

class Registers {
 public:
  Registers(pid_t tid, Machine machine);

  // `place` counts words in NT_PRSTATUS.
  [[nodiscard]] uint64_t get(size_t place) const;
  void set(size_t place, uint64_t value);

  [[nodiscard]] Bytes bytes() const { return {bytes_.data(), size_}; }

  void write_back() const;

 private:
  pid_t tid_;
  size_t word_size_;
  size_t size_;
  alignas(uint64_t) std::array<uint8_t, 512> bytes_{};
};

// `set` is one of NT_*. Empty if the thread has none of that kind, and then nothing is written.
std::vector<uint8_t> read_register_set(pid_t tid, uint32_t set);
void write_register_set(pid_t tid, uint32_t set, Bytes bytes);

}  // namespace sonde::inject
