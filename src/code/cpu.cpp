#include "code/cpu.h"

#include <elf.h>

#include "code/arm/cpu.h"
#include "code/arm64/cpu.h"
#include "code/i386/cpu.h"
#include "code/x86_64/cpu.h"

namespace sonde::code {

std::unique_ptr<Cpu> make_cpu(uint16_t machine, unsigned word_size) {
  if (machine == EM_X86_64 && word_size == 8) return std::make_unique<x86_64::Cpu>();
  if (machine == EM_386 && word_size == 4) return std::make_unique<i386::Cpu>();
  if (machine == EM_AARCH64 && word_size == 8) return std::make_unique<arm64::Cpu>();
  if (machine == EM_ARM && word_size == 4) return std::make_unique<arm::Cpu>();
  return nullptr;
}

}  // namespace sonde::code
