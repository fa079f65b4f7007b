#include "inject/cpu.h"

#include <linux/audit.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/user.h>

#include <csignal>

#include "base/error.h"

// It is given shmat()'s arguments, and the agent's (see agent/x86_64/head.S). If it fails, the
// program starts all the same.
asm(R"(
        .pushsection .rodata
sonde_bootstrap:
        mov     %ebx, %eax
        syscall
        test    %rax, %rax
        js      1f
        jmp     *%rax
1:      xor     %edx, %edx
        jmp     *%r15
sonde_bootstrap_end:
        .popsection
)");
extern "C" __attribute__((visibility("hidden"))) const uint8_t sonde_bootstrap[],
    sonde_bootstrap_end[];

namespace sonde::inject {

Ticks read_counter() {
  __builtin_ia32_lfence();
  return {__builtin_ia32_rdtsc()};
}

size_t bootstrap_size() {
  return reinterpret_cast<uintptr_t>(sonde_bootstrap_end) -
         reinterpret_cast<uintptr_t>(sonde_bootstrap);
}

void divert_to_agent(pid_t pid, const Memory& memory, const Bootstrap& bootstrap) {
  user_regs_struct registers{};
  if (ptrace(PTRACE_GETREGS, pid, nullptr, &registers) != 0)
    fail_errno("cannot read its registers");
  memory.write(bootstrap.place, {sonde_bootstrap, bootstrap_size()});
  registers.r15 = registers.rip;
  registers.rip = bootstrap.place.value;
  registers.rbx = SYS_shmat;  // rax is yet to get the result of the exec.
  registers.rdi = bootstrap.agent_segment;
  registers.rsi = 0;
  registers.rdx = SHM_RDONLY | SHM_EXEC;
  registers.r12 = bootstrap.mailbox_segment;
  registers.r13 = bootstrap.cookie;
  if (ptrace(PTRACE_SETREGS, pid, nullptr, &registers) != 0) fail_errno("cannot set its registers");
}

uint32_t audit_arch() { return AUDIT_ARCH_X86_64; }

std::vector<AgentSyscall> agent_syscalls() {
  constexpr uint64_t kAnonymous = MAP_PRIVATE | MAP_ANONYMOUS;
  constexpr uint64_t kSomething = 0x10000;
  return {
      {SYS_rt_sigprocmask, {SIG_SETMASK, kSomething, kSomething, 8}},
      {SYS_futex, {kSomething, FUTEX_WAIT, 0, kSomething}},
      {SYS_futex, {kSomething, FUTEX_WAKE, 1}},
      {SYS_gettid, {}},
      {SYS_getppid, {}, true},
      {SYS_shmat, {kSomething}, true},
      {SYS_shmat, {kSomething, 0, SHM_RDONLY | SHM_EXEC}, true},
      {SYS_munmap, {kSomething, kSomething}, true},
      {SYS_mmap, {0, kSomething, PROT_READ | PROT_EXEC, kAnonymous}, true},
      {SYS_mmap, {0, kSomething, PROT_READ | PROT_WRITE, kAnonymous | MAP_POPULATE}, true},
      {SYS_mmap, {kSomething, kSomething, PROT_READ | PROT_WRITE, kAnonymous | MAP_FIXED}, true},
  };
}

}  // namespace sonde::inject
