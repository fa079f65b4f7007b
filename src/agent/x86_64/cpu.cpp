#include "cpu.h"

#include <asm/prctl.h>

#include "abi/mailbox.h"
#include "abi/ring.h"
#include "agent/requests.h"
#include "agent/system.h"
#include "agent/threads.h"

namespace sonde::agent {
namespace {

constexpr uintptr_t kEnableShadowStack = 0x5001;  // ARCH_SHSTK_ENABLE, since Linux 6.6.

// Room for the stack protector's word too.
alignas(64) uintptr_t lent_block[8];

}  // namespace

bool lend_thread_pointer() {
  lent_block[0] = address_of(lent_block);
  return system_call(__NR_arch_prctl, ARCH_SET_FS, lent_block[0]) == 0;
}

void before_cpu_syscall(SyscallFrame& frame) {
  if (frame.number != __NR_arch_prctl) return;
  if (frame.arguments[0] == ARCH_SET_FS) {
    forget_thread_pointer(thread_pointer());
    forget_thread_pointer(frame.arguments[1]);
  } else if (frame.arguments[0] == kEnableShadowStack) {
    // A shadow stack would take a displaced call for an attack. The C library does without one.
    frame.number = ~uintptr_t{0};
    report(abi::kShadowStackDenied);
  }
}

uint32_t inspect_return_address(uintptr_t address) {
  const auto* code = at<const uint8_t>(address);
  if (ends_call(code)) return 0;
  const unsigned move = code[0] == 0x48 && code[1] == 0xc7 ? 3  // mov $imm32, %rax
                        : code[0] == 0xb8                  ? 1  // mov $imm32, %eax
                                                           : 0;
  const bool returns_from_signal = move != 0 && code[move] == __NR_rt_sigreturn &&
                                   code[move + 4] == 0x0f && code[move + 5] == 0x05;  // syscall
  return returns_from_signal ? abi::kSignal : abi::kNotCalled;
}

}  // namespace sonde::agent
