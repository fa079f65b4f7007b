#include "cpu.h"

#include <asm/ldt.h>
#include <linux/ipc.h>

#include "abi/ring.h"
#include "agent/system.h"
#include "agent/threads.h"

namespace sonde::agent {

// Before Linux 5.1, System V's calls exist only behind ipc().
uintptr_t attach_shared(uintptr_t segment) {
  uintptr_t address = 0;
  const uintptr_t result = system_call(__NR_ipc, SHMAT, segment, 0, address_of(&address));
  return failed(result) ? result : address;
}

void detach_shared(uintptr_t address) { system_call(__NR_ipc, SHMDT, 0, 0, 0, address); }

uintptr_t cloned_thread_pointer(uintptr_t argument) {
  const uintptr_t base = argument + offsetof(user_desc, base_addr);
  return is_readable(base) ? *at<const uintptr_t>(base) : 0;
}

void before_cpu_syscall(SyscallFrame& frame) {
  if (frame.number != __NR_set_thread_area) return;
  forget_thread_pointer(thread_pointer());
  forget_thread_pointer(cloned_thread_pointer(frame.arguments[0]));
}

uint32_t inspect_return_address(uintptr_t address) {
  const auto* code = at<const uint8_t>(address);
  const bool pops = code[0] == 0x58;  // pop %eax
  const uint8_t* move = code + (pops ? 1 : 0);
  if (move[0] == 0xb8 && move[1] == (pops ? __NR_sigreturn : __NR_rt_sigreturn) &&  // mov $N, %eax
      move[5] == 0xcd && move[6] == 0x80) {                                         // int $0x80
    return abi::kSignal;
  }
  return ends_call(code) ? 0 : abi::kNotCalled;
}

}  // namespace sonde::agent
