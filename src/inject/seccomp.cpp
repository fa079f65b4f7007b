#include "inject/seccomp.h"

#include <linux/audit.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <ctime>

#include "base/syscall_names.h"

namespace sonde::inject {
namespace {

uint32_t calculate(uint32_t operation, uint32_t a, uint32_t b) {
  switch (operation) {
    case BPF_ADD:
      return a + b;
    case BPF_SUB:
      return a - b;
    case BPF_MUL:
      return a * b;
    case BPF_DIV:
      return b == 0 ? 0 : a / b;
    case BPF_OR:
      return a | b;
    case BPF_AND:
      return a & b;
    case BPF_XOR:
      return a ^ b;
    case BPF_LSH:
      return a << b % 32;
    case BPF_RSH:
      return a >> b % 32;
    default:
      return 0 - a;
  }
}

uint32_t jump(const sock_filter& instruction, uint32_t a, uint32_t b) {
  switch (BPF_OP(instruction.code)) {
    case BPF_JA:
      return instruction.k;
    case BPF_JEQ:
      return a == b ? instruction.jt : instruction.jf;
    case BPF_JGT:
      return a > b ? instruction.jt : instruction.jf;
    case BPF_JGE:
      return a >= b ? instruction.jt : instruction.jf;
    default:
      return (a & b) != 0 ? instruction.jt : instruction.jf;
  }
}

// Runs classic BPF. The kernel would refuse a malformed filter, so the verdict on one is of no
// matter.
uint32_t verdict(std::span<const sock_filter> filter, const seccomp_data& call) {
  std::array<uint32_t, sizeof call / 4> words{};
  std::memcpy(words.data(), &call, sizeof call);
  std::array<uint32_t, BPF_MEMWORDS> memory{};
  uint32_t a = 0;
  uint32_t x = 0;
  for (uint64_t next = 0; next < filter.size();) {
    const sock_filter& instruction = filter[next++];
    const uint32_t code = instruction.code;
    const uint32_t k = instruction.k;
    const uint32_t operand = BPF_SRC(code) == BPF_X ? x : k;
    uint32_t& cell = memory[k % memory.size()];
    const uint32_t loaded = BPF_MODE(code) == BPF_ABS   ? words[k / 4 % words.size()]
                            : BPF_MODE(code) == BPF_MEM ? cell
                            : BPF_MODE(code) == BPF_LEN ? uint32_t{sizeof call}
                                                        : k;
    switch (BPF_CLASS(code)) {
      case BPF_LD:
        a = loaded;
        break;
      case BPF_LDX:
        x = loaded;
        break;
      case BPF_ST:
        cell = a;
        break;
      case BPF_STX:
        cell = x;
        break;
      case BPF_ALU:
        a = calculate(BPF_OP(code), a, operand);
        break;
      case BPF_JMP:
        next += jump(instruction, a, operand);
        break;
      case BPF_MISC:
        BPF_MISCOP(code) == BPF_TAX ? x = a : a = x;
        break;
      default:
        return BPF_RVAL(code) == BPF_A ? a : k;
    }
  }
  return SECCOMP_RET_KILL;
}

// A system call of the agent's, as a filter would see it.
struct Call {
  std::string_view name;
  std::array<uint64_t, 4> arguments;
  bool may_fail = false;
};

constexpr uint64_t kAnonymous = MAP_PRIVATE | MAP_ANONYMOUS;
constexpr uint64_t kSomething = 0x10000;
constexpr uint64_t kIpcShmat = 21;

constexpr Call kAgentCalls[] = {
    {"rt_sigprocmask", {SIG_SETMASK, kSomething, kSomething, 8}},
    {"futex", {kSomething, FUTEX_WAIT, 0, kSomething}},
    {"futex", {kSomething, FUTEX_WAKE, 1}},
    {"gettid", {}},
    {"getppid", {}, true},
    {"shmat", {kSomething}, true},
    {"shmat", {kSomething, 0, SHM_RDONLY | SHM_EXEC}, true},
    {"munmap", {kSomething, kSomething}, true},
    {"mmap", {0, kSomething, PROT_READ | PROT_EXEC, kAnonymous}, true},
    {"mmap", {0, kSomething, PROT_READ | PROT_WRITE, kAnonymous | MAP_POPULATE}, true},
    {"mmap", {kSomething, kSomething, PROT_READ | PROT_WRITE, kAnonymous | MAP_FIXED}, true},
};

constexpr Call kErrandCalls[] = {
    {"madvise", {kSomething, kSomething, MADV_DONTNEED}},
    {"mremap", {kSomething, kSomething, kSomething, MREMAP_MAYMOVE | MREMAP_FIXED}, true},
    {"rt_sigaction", {SIGINT, kSomething, kSomething, 8}, true},
    {"restart_syscall", {}},
};

bool admits(std::span<const sock_filter> filter, Machine machine, Call call) {
  if (call.name == "mmap" && syscall_number(machine, "mmap2")) call.name = "mmap2";
  if (call.name == "shmat" && syscall_number(machine, "ipc")) {
    call = {"ipc", {kIpcShmat, call.arguments[0], call.arguments[2], kSomething}, true};
  }
  seccomp_data data{.nr = static_cast<int>(syscall_number(machine, call.name).value_or(0)),
                    .arch = static_cast<uint32_t>(machine) | __AUDIT_ARCH_LE |
                            (word_size(machine) == 8 ? __AUDIT_ARCH_64BIT : 0)};
  std::ranges::copy(call.arguments, data.args);
  const uint32_t result = verdict(filter, data);
  const uint32_t action = result & SECCOMP_RET_ACTION_FULL;
  const bool fails = action == SECCOMP_RET_ERRNO && (result & SECCOMP_RET_DATA) != 0;
  return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG || (fails && call.may_fail);
}

}  // namespace

std::vector<sock_filter> read_filter(const Memory& memory, Machine machine, RunAddress program) {
  // A sock_fprog: a length of 16 bits, and then a pointer.
  const uint16_t length = memory.read_array<uint16_t>(program, 1)[0];
  return memory.read_array<sock_filter>({memory.read_word(program + word_size(machine), machine)},
                                        length);
}

bool filter_admits_agent(std::span<const sock_filter> filter, Machine machine) {
  return std::ranges::all_of(kAgentCalls,
                             [&](const Call& call) { return admits(filter, machine, call); });
}

bool filter_admits_errands(std::span<const sock_filter> filter, Machine machine) {
  return filter_admits_agent(filter, machine) &&
         std::ranges::all_of(kErrandCalls,
                             [&](const Call& call) { return admits(filter, machine, call); });
}

bool filter_admits_clock(std::span<const sock_filter> filter, Machine machine) {
  return admits(filter, machine, {"clock_gettime", {CLOCK_MONOTONIC_RAW, kSomething}});
}

}  // namespace sonde::inject
