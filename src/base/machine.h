// The CPUs that sonde traces. A host plans for all of them, whichever it has itself.
#pragma once

#include <elf.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace sonde {

// The numbers are ELF's. All are little-endian.
enum class Machine : uint16_t {
  kX86_64 = EM_X86_64,
  kI386 = EM_386,
  kArm64 = EM_AARCH64,
  kArm = EM_ARM,
};

inline constexpr std::array kMachines = {Machine::kX86_64, Machine::kI386, Machine::kArm64,
                                         Machine::kArm};

constexpr unsigned word_size(Machine machine) {
  return machine == Machine::kX86_64 || machine == Machine::kArm64 ? 8 : 4;
}

constexpr std::string_view machine_name(Machine machine) {
  switch (machine) {
    case Machine::kX86_64:
      return "x86-64";
    case Machine::kI386:
      return "i386";
    case Machine::kArm64:
      return "arm64";
    case Machine::kArm:
      break;
  }
  return "arm";
}

// From an ELF header's e_machine and class.
constexpr std::optional<Machine> machine_of(uint16_t elf_machine, unsigned elf_word_size) {
  for (const Machine machine : kMachines) {
    if (static_cast<uint16_t>(machine) == elf_machine && word_size(machine) == elf_word_size) {
      return machine;
    }
  }
  return std::nullopt;
}

}  // namespace sonde
