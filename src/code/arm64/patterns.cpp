// What can be told from arm64 words one at a time.
#include <algorithm>

#include "code/arm64/cpu.h"

namespace sonde::code::arm64 {
namespace {

constexpr Register kSyscallNumber = 8;
constexpr uint32_t kReturn = 0xd65f03c0;  // ret

template <typename Visit>
void each_word(Bytes bytes, Visit visit) {
  for (size_t at = 0; at + kSize <= bytes.size(); at += kSize) visit(Word::at(bytes, at), at);
}

bool may_name_link(Word word) {
  return word.rd() == kLink || word.rn() == kLink || word.ra() == kLink || word.rm() == kLink ||
         word.value == kStripLink;
}

}  // namespace

const Conventions& Cpu::conventions() const {
  static constexpr Conventions kProcedureCallStandard = {
      .stack_pointer = kStackPointer,
      .frame_pointer = kFramePointer,
      .syscall_number = kSyscallNumber,
      .first_argument = 0,
      .link_register = kLink,
      .preserved = 0xbff80000,  // x19-x29, sp
      .arguments = 0xff,        // x0-x7
      .results = 0x3,           // x0, x1
      .frame_return_slot = 8,
      .longest_instruction = kSize,
      .alignment = kSize,
      .munmap_number = 215,
      .exit_number = 93,
  };
  return kProcedureCallStandard;
}

bool Cpu::may_read_link(Bytes body) const {
  std::optional<int64_t> slot;  // From the stack pointer, right after it is saved.
  bool restores = false;
  bool suspect = false;
  each_word(body, [&](Word word, size_t) {
    if (word.loads_pointer() && word.rd() != kLink) {
      const auto offset = static_cast<int64_t>(word.scaled_offset());
      suspect = suspect || (word.rn() == kStackPointer && slot == offset) ||
                (word.rn() == kFramePointer && offset == conventions().frame_return_slot);
    }
    if (!may_name_link(word)) return;
    const Effects effects = effects_of(word);
    if (!has(effects.reads, kLink)) {
      restores = restores || effects.link_slot;
    } else if (effects.link_slot) {
      slot = *effects.link_slot + effects.pushes.value_or(0);
    } else {
      suspect = suspect || arm64::decode(word, {}).flow != Flow::kReturn;
    }
  });
  return suspect || (restores && !slot);
}

bool Cpu::splits_exclusive(Bytes body) const {
  bool opens = false;
  bool closes = false;
  each_word(body, [&](Word word, size_t) {
    // With the top bit clear, the form for pairs is casp.
    if (!word.is(0x3fa07c00, 0x08007c00) && !word.is(0xbfa00000, 0x88200000)) return;
    closes = closes || !word.bit(22);
    opens = opens || word.is(0x005f0000, 0x005f0000);  // A load has no register for a status.
  });
  return opens != closes;
}

std::vector<LinkAddress> Cpu::find_syscall_bytes(Bytes bytes, LinkAddress address) const {
  std::vector<LinkAddress> places;
  each_word(bytes, [&](Word word, size_t at) {
    if (word.is_svc()) places.push_back(address + at);
  });
  return places;
}

std::optional<Fixture> Cpu::fixture_at(Bytes bytes, LinkAddress address,
                                       LinkAddress syscall) const {
  constexpr size_t kLookBack = 16;
  const size_t at = syscall - address;
  const LinkAddress end = syscall + kSize;
  if (at >= kSize &&
      Word::at(bytes, at - kSize).value == 0xd2801168) {  // mov x8, #SYS_rt_sigreturn
    return Fixture{Fixture::Kind::kSignalReturn, {syscall - kSize, end}};
  }
  // musl and glibc 2.41 test a flag at their first argument, and take the number from the second.
  if (Word::at(bytes, at + kSize).value != kReturn) return std::nullopt;
  bool takes_number = false;
  for (size_t back = kSize; back <= std::min(at, kLookBack * kSize); back += kSize) {
    const uint32_t word = Word::at(bytes, at - back).value;
    if (takes_number && word == 0xb9400000) {  // ldr w0, [x0]
      return Fixture{Fixture::Kind::kCancellable, {syscall - back, end + kSize}};
    }
    takes_number = takes_number || word == 0xaa0103e8;  // mov x8, x1
  }
  return std::nullopt;
}

std::optional<uint32_t> Cpu::number_before(Bytes before) const {
  if (before.size() < kSize) return std::nullopt;
  const Word last = Word::at(before.last(kSize));
  return last.rd() == kSyscallNumber ? last.constant() : std::nullopt;
}

// Only the upper half is sought: compilers fold a bias into a comparison.
bool Cpu::may_hold(Bytes bytes, uint32_t constant) const {
  bool held = false;
  each_word(bytes, [&](Word word, size_t) {
    const uint32_t half = word.bits(5, 16);
    held |= word.is(0x1fe00000, 0x12a00000) &&  // movk or movz, lsl #16
            (half == constant >> 16 || half == (0 - constant) >> 16);
  });
  return held;
}

}  // namespace sonde::code::arm64
