#include "inject/thread_abi.h"

#include <cstring>

namespace sonde::inject {
namespace {

constexpr uint32_t kDirectionFlag = 0x400;

// rax rdx rcx rbx rsi rdi rbp rsp r8-r15; eax ecx edx ebx esp ebp esi edi
constexpr ThreadAbi::Place kDwarfX86_64[] = {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0};
constexpr ThreadAbi::Place kDwarfI386[] = {6, 1, 2, 0, 15, 5, 3, 4};

template <bool kHasRex>
std::optional<RunAddress> follow_x86_jump(std::span<const uint8_t, 8> code, RunAddress address) {
  if (code[0] == 0xeb) return address + 2 + int64_t{static_cast<int8_t>(code[1])};  // jmp rel8
  // A door may have a segment or a REX before it.
  const size_t prefix = (code[0] & 0xe7) == 0x26 || (kHasRex && (code[0] & 0xf0) == 0x40) ? 1 : 0;
  if (code[prefix] != 0xe9) return std::nullopt;  // jmp rel32
  int32_t distance = 0;
  std::memcpy(&distance, &code[prefix + 1], sizeof distance);
  return address + prefix + 5 + int64_t{distance};
}

}  // namespace

// A signal's frame is known by its code segment.
constinit const ThreadAbi kX86_64Threads = {
    .pc = 16,
    .sp = 19,
    .thread_pointer = 21,
    .by_dwarf_number = kDwarfX86_64,
    .number = 10,
    .result = 10,
    .arguments = {14, 13, 12, 7, 9, 8},
    .pending_number = 15,
    .syscall_size = 2,
    .status = 18,
    .cleared_for_agent = kDirectionFlag,
    .frame = {.red_zone = 128, .alignment = 16, .size = 8 + 21 * 8, .mask = 0, .registers = 8},
    .signal_frame = {.sp = -1, .status = 1, .mark = 2, .mark_mask = 0xffff, .mark_value = 0x33},
    .follow_jump = follow_x86_jump<true>};

constinit const ThreadAbi kI386Threads = {
    .pc = 12,
    .sp = 15,
    .thread_pointer = 10,
    .by_dwarf_number = kDwarfI386,
    .number = 6,
    .result = 6,
    .arguments = {0, 1, 2, 3, 4, 5},
    .pending_number = 11,
    .syscall_size = 2,
    .status = 14,
    .cleared_for_agent = kDirectionFlag,
    .frame = {.red_zone = 0, .alignment = 1, .size = 8 + 15 * 4, .mask = 0, .registers = 8},
    // The segment is 0x73, or 0x23 under a 64-bit kernel.
    .signal_frame = {.sp = 3, .status = 2, .mark = 1, .mark_mask = 0xffaf, .mark_value = 0x23},
    .follow_jump = follow_x86_jump<false>};

}  // namespace sonde::inject
