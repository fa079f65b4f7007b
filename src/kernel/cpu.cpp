#include "kernel/cpu.h"

#include <sys/utsname.h>

#include <cstring>

namespace sonde::kernel {

const Cpu& running_cpu() {
  static const Cpu cpu = [] {
    utsname system{};
    uname(&system);
    const std::string_view name = system.machine;
    return name.starts_with("arm") || name.starts_with("aarch64") ? arm_cpu(name) : x86_cpu(name);
  }();
  return cpu;
}

}  // namespace sonde::kernel
