#include "inject/thread_abi.h"

namespace sonde::inject {
namespace {

constexpr uint32_t kThumbState = 0x20;
constexpr uint32_t kIfThenState = 0x0600fc00;

constexpr ThreadAbi::Place kDwarfArm[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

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
    .signal_frame = {
        .sp = -2, .status = 1, .mark = 1, .mark_mask = 0x00f0009f, .mark_value = 0x10}};

}  // namespace sonde::inject
