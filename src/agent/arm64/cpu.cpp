#include "cpu.h"

#include "abi/ring.h"
#include "agent/regions.h"
#include "agent/system.h"

namespace sonde::agent {
namespace {

// Room for the header that code may find at a thread pointer.
alignas(16) uintptr_t lent_block[2];

// Whether a call stood there, which has moved and left a branch to its copy.
bool is_door(const uint32_t& word) {
  const intptr_t distance = static_cast<int32_t>(word << 6) >> 4;
  return word >> 26 == 0x05 &&  // b
         region_at(address_of(&word) + distance, abi::kTracerCode) != nullptr;
}

}  // namespace

// A null pointer would be the key of no thread. The program sets its own without a system call, and
// then registers again under that.
bool lend_thread_pointer() {
  if (thread_pointer() == 0) asm volatile("msr tpidr_el0, %0" : : "r"(lent_block));
  return true;
}

uint32_t inspect_return_address(uintptr_t address) {
  if (address % sizeof(uint32_t) != 0) return abi::kUntimed | abi::kNotCalled;
  const auto* code = at<const uint32_t>(address);
  if (code[-1] >> 26 == 0x25 ||                 // bl
      (code[-1] & 0xfeff0000) == 0xd63f0000) {  // blr, blraa
    return 0;
  }
  if (code[0] == 0xd2801168 &&  // mov x8, #__NR_rt_sigreturn
      code[1] == 0xd4000001) {  // svc #0
    return abi::kSignal;
  }
  return is_door(code[-1]) ? 0 : abi::kNotCalled;
}

}  // namespace sonde::agent
