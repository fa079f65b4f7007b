#include "inject/thread_abi.h"

#include <elf.h>

#include <algorithm>
#include <cstring>

#include "inject/registers.h"

namespace sonde::inject {
namespace {

constexpr uint32_t kBranchType = 0xc00;

// In the kernel's struct rt_sigframe.
constexpr uint32_t kStackFlags = 152;
constexpr uint32_t kSignalMask = 168;
constexpr uint32_t kGeneralRegisters = 312;
constexpr uint32_t kVectorContext = 592;
constexpr uint32_t kVectorMagic = 0x46508001;
constexpr uint32_t kVectorBytes = 512;
constexpr uint32_t kVectorContextSize = 16 + kVectorBytes;

constexpr ThreadAbi::Place kDwarfArm64[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                            11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                            22, 23, 24, 25, 26, 27, 28, 29, 30, 31};

void complete_signal_frame(pid_t tid, std::span<uint8_t> frame) {
  frame[kStackFlags] = 3;  // Not valid, so the alternate stack stays as it is.
  const uint32_t head[] = {kVectorMagic, kVectorContextSize};
  std::memcpy(&frame[kVectorContext], head, sizeof head);
  // Here FPSR and FPCR come before the vectors.
  const std::vector<uint8_t> vectors = read_register_set(tid, NT_PRFPREG);
  if (vectors.size() < kVectorBytes + 8) return;
  std::copy_n(&vectors[kVectorBytes], 8, &frame[kVectorContext + 8]);
  std::copy_n(vectors.begin(), kVectorBytes, &frame[kVectorContext + 16]);
}

}  // namespace

constinit const ThreadAbi kArm64Threads = {
    .pc = 32,
    .sp = 31,
    .link = 30,
    .by_dwarf_number = kDwarfArm64,
    .number = 8,
    .result = 0,
    .arguments = {0, 1, 2, 3, 4, 5},
    .syscall_size = 4,
    .status = 33,
    .cleared_for_agent = kBranchType,
    .lost_to_syscalls = NT_ARM_SVE,
    .frame = {.red_zone = 0,
              .alignment = 16,
              .size = kVectorContext + kVectorContextSize + 16,
              .mask = kSignalMask,
              .registers = kGeneralRegisters,
              .complete = complete_signal_frame},
    .signal_frame = {
        .sp = -1, .status = 1, .mark = 3, .mark_mask = UINT32_MAX, .mark_value = kVectorMagic}};

}  // namespace sonde::inject
