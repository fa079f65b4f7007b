#include "inject/stacks.h"

#include <algorithm>

namespace sonde::inject {
namespace {

// A fiber's stack may lie in a heap of any size.
constexpr uint64_t kMostOfStack = 8 << 20;
constexpr uint64_t kMostOfOtherMemory = 1 << 20;
constexpr size_t kMostPieces = 4;
constexpr size_t kSignalFrameReach = 3;  // In words.

}  // namespace

Stacks read_stacks(const Memory& memory, Machine machine, std::span<const MemoryArea> areas,
                   const HeldThread& thread) {
  const ThreadAbi::SignalFrame& form = thread.abi().signal_frame;
  const size_t word = word_size(machine);
  Stacks stacks;
  std::vector<RunAddress> tops{thread.sp()};
  while (!tops.empty() && stacks.pieces.size() < kMostPieces) {
    const RunAddress top{round_down(tops.back().value, word)};
    tops.pop_back();
    const MemoryArea* area = area_at(areas, top);
    if (area == nullptr || std::ranges::any_of(stacks.pieces, [&](const Stacks::Piece& piece) {
          return top - piece.begin < piece.bytes.size();
        })) {
      continue;
    }
    const uint64_t size =
        std::min(area->range.end - top, area->path == "[heap]" ? kMostOfOtherMemory : kMostOfStack);
    stacks.is_whole = stacks.is_whole && top + size == area->range.end;
    stacks.pieces.push_back({top, memory.read_array<uint8_t>(top, static_cast<size_t>(size))});

    const Bytes bytes = stacks.pieces.back().bytes;
    const size_t margin = kSignalFrameReach * word;
    for (size_t at = margin; at + margin < bytes.size(); at += word) {
      const auto near = [&](int words) { return word_at(bytes, at + words * word, machine); };
      if ((near(form.mark) & form.mark_mask) != form.mark_value) continue;
      const MemoryArea* code = area_at(areas, {near(0)});
      const MemoryArea* stack = area_at(areas, {near(form.sp)});
      if (code == nullptr || !code->executable || stack == nullptr || !stack->writable) continue;
      const uint32_t short_state = thread.abi().short_instructions;
      if (short_state != 0 && near(0) % 2 != 0)
        continue;  // A pointer to code, and no program counter.
      stacks.signal_frames.push_back({top + at, {near(0)}, (near(form.status) & short_state) != 0});
      tops.push_back({near(form.sp)});
    }
  }
  return stacks;
}

void redirect(const Memory& memory, Machine machine, const Stacks::SignalFrame& frame,
              RunAddress pointer) {
  const ThreadAbi& cpu = thread_abi(machine);
  const unsigned word = word_size(machine);
  const int words = cpu.signal_frame.status + 1;
  // In one write, since we may die between two.
  std::vector<uint8_t> bytes = memory.read_array<uint8_t>(frame.slot, words * word);
  if (const uint64_t state = cpu.short_instructions) {
    uint8_t& status = bytes[(words - 1) * word];
    status = static_cast<uint8_t>((pointer.value & 1) != 0 ? status | state : status & ~state);
    pointer.value &= ~uint64_t{1};
  }
  std::memcpy(bytes.data(), &pointer.value, word);
  memory.write(frame.slot, bytes);
}

}  // namespace sonde::inject
