#include "inject/thread_abi.h"

namespace sonde::inject {
namespace {

constexpr uint32_t kThumbState = 0x20;
constexpr uint32_t kIfThenState = 0x0600fc00;

constexpr ThreadAbi::Place kDwarfArm[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

// An island is a Thumb jump, perhaps in the second half of what was one instruction.
std::optional<RunAddress> follow_thumb_jump(std::span<const uint8_t, 8> code, RunAddress pointer) {
  const uint32_t first = code[0] | code[1] << 8;
  const uint32_t second = code[2] | code[3] << 8;
  if ((first & 0xf800) == 0xe000)
    return pointer + 4 + (static_cast<int32_t>(first << 21) >> 20);                    // b.n
  if ((first & 0xf800) != 0xf000 || (second & 0xd000) != 0x9000) return std::nullopt;  // b.w
  const uint32_t sign = first >> 10 & 1;
  const uint32_t high =
      sign << 2 | (~(second >> 13 ^ sign) & 1) << 1 | (~(second >> 11 ^ sign) & 1);
  return pointer + 4 +
         (static_cast<int32_t>(high << 29 | (first & 0x3ff) << 19 | (second & 0x7ff) << 8) >> 7);
}

}  // namespace

constinit const ThreadAbi kArmThreads = {
    .pc = 15,
    .sp = 13,
    .link = 14,
    .by_dwarf_number = kDwarfArm,
    .number = 7,
    .result = 0,
    .arguments = {0, 1, 2, 3, 4, 5},
    .syscall_size = 4,
    .status = 16,
    .cleared_for_agent = kThumbState | kIfThenState,
    .short_instructions = kThumbState,
    .lost_on_way_back = kIfThenState,
    .frame = {.red_zone = 0, .alignment = 8, .size = 8 + 17 * 4, .mask = 0, .registers = 8},
    // The CPSR of user mode.
    .signal_frame = {.sp = -2, .status = 1, .mark = 1, .mark_mask = 0x00f0009f, .mark_value = 0x10},
    .follow_jump = follow_thumb_jump};

}  // namespace sonde::inject
