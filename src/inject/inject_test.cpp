#include <gtest/gtest.h>
#include <linux/seccomp.h>

#include <algorithm>

#include "base/error.h"
#include "base/syscall_names.h"
#include "inject/apply.h"
#include "inject/seccomp.h"

namespace sonde::inject {
namespace {

bool admits_when_denied(const char* name, uint32_t action, Machine machine = Machine::kX86_64) {
  const uint32_t number = syscall_number(machine, name).value();
  const std::vector<sock_filter> filter = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, action),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  return filter_admits_agent(filter, machine);
}

TEST(Seccomp, JudgesAFilterByTheAgentsOwnCalls) {
  EXPECT_TRUE(admits_when_denied("socket", SECCOMP_RET_KILL_PROCESS));
  EXPECT_TRUE(admits_when_denied("shmat", SECCOMP_RET_ERRNO | EPERM));
  EXPECT_FALSE(admits_when_denied("shmat", SECCOMP_RET_TRAP));
  EXPECT_FALSE(admits_when_denied("futex", SECCOMP_RET_ERRNO | EPERM));
  EXPECT_FALSE(admits_when_denied("ipc", SECCOMP_RET_TRAP, Machine::kI386));
  EXPECT_FALSE(admits_when_denied("mmap2", SECCOMP_RET_TRAP, Machine::kArm));
  EXPECT_FALSE(filter_admits_agent({}, Machine::kArm64));
}

RunRange room_for(uint64_t area_size, RunRange module, std::vector<MemoryArea> others) {
  abi::Plan plan;
  plan.reached = {module.begin.value, module.end.value};
  plan.reach = INT32_MAX;
  plan.segments = {{plan.reached}};
  plan.area.resize(area_size);
  others.push_back({.range = module});
  others.push_back({.range = {{0x7ffc00000000}, {0x7ffc00100000}}, .path = "[stack]"});
  std::ranges::sort(others, {}, [](const MemoryArea& area) { return area.range.begin; });
  return find_room({&plan}, others);
}

TEST(Room, IsJustBelowTheModule) {
  EXPECT_EQ(room_for(100, {{0x400000}, {0x500000}}, {}).end.value, 0x400000U);
}

TEST(Room, IsFarAboveALowModuleSoThatTheHeapCanGrow) {
  const RunRange room = room_for(8 << 20, {{0x400000}, {0x500000}}, {});
  EXPECT_GT(room.begin.value, 0x7f000000U);
  EXPECT_LE(room.end.value - 0x400000, uint64_t{INT32_MAX});
}

TEST(Room, IsRefusedWhenAllWithinReachIsTaken) {
  const RunRange module{{0x500000000}, {0x500100000}};
  EXPECT_THROW(
      room_for(100, module, {{{{0x400000000}, module.begin}}, {{module.end, {0x600000000}}}}),
      Error);
}

}  // namespace
}  // namespace sonde::inject
