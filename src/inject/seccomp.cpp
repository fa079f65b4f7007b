#include "inject/seccomp.h"

#include <linux/seccomp.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "inject/cpu.h"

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

}  // namespace

bool filter_admits_agent(std::span<const sock_filter> filter) {
  return std::ranges::all_of(agent_syscalls(), [&](const AgentSyscall& syscall) {
    seccomp_data call{.nr = syscall.number, .arch = audit_arch()};
    std::ranges::copy(syscall.arguments, call.args);
    const uint32_t result = verdict(filter, call);
    const uint32_t action = result & SECCOMP_RET_ACTION_FULL;
    const bool fails = action == SECCOMP_RET_ERRNO && (result & SECCOMP_RET_DATA) != 0;
    return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG || (fails && syscall.may_fail);
  });
}

}  // namespace sonde::inject
