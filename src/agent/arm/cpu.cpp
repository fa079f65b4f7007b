#include "cpu.h"

#include "abi/ring.h"
#include "agent/system.h"
#include "agent/threads.h"

namespace sonde::agent {
namespace {

alignas(64) uintptr_t lent_block[2];

bool is_signal_return(uint32_t number) {
  return number == __NR_sigreturn || number == __NR_rt_sigreturn;
}

uint32_t inspect_arm(const uint32_t* code) {
  // mov r7, #number; svc
  if (is_signal_return(code[0] ^ 0xe3a07000) && code[1] >> 24 == 0xef) return abi::kSignal;
  const bool called = (code[-1] & 0x0f000000) == 0x0b000000 ||  // bl
                      (code[-1] & 0xfe000000) == 0xfa000000 ||  // blx label
                      (code[-1] & 0x0ffffff0) == 0x012fff30 ||  // blx register
                      (code[-2] & 0x0fffffff) == 0x01a0e00f;    // mov lr, pc
  return called ? 0 : abi::kNotCalled;
}

uint32_t inspect_thumb(const uint16_t* code) {
  const bool wide = code[0] == 0xf04f;
  // mov.w r7, #number or movs r7, #number; svc
  if (is_signal_return(wide ? code[1] ^ 0x0700 : code[0] ^ 0x2700) &&
      code[wide ? 2 : 1] == 0xdf00) {
    return abi::kSignal;
  }
  const bool called = (code[-1] & 0xff87) == 0x4780 ||                        // blx register
                      ((code[-2] & 0xf800) == 0xf000 && code[-1] >= 0xc000);  // bl, blx label
  return called ? 0 : abi::kNotCalled;
}

}  // namespace

// A null one would not fault here, but marks a free entry among the threads.
bool lend_thread_pointer() { return system_call(__ARM_NR_set_tls, address_of(lent_block)) == 0; }

void before_cpu_syscall(SyscallFrame& frame) {
  if (frame.number != __ARM_NR_set_tls) return;
  forget_thread_pointer(thread_pointer());
  forget_thread_pointer(frame.arguments[0]);
}

uint32_t inspect_return_address(uintptr_t address) {
  if (address % 2 != 0) return inspect_thumb(at<const uint16_t>(address - 1));
  return address % 4 == 0 ? inspect_arm(at<const uint32_t>(address)) : uint32_t{abi::kNotCalled};
}

}  // namespace sonde::agent
