// What can be told from x86-64 bytes without decoding them.
#include <algorithm>
#include <cstring>
#include <string_view>

#include "code/x86_64/cpu.h"

namespace sonde::code::x86_64 {
namespace {

using namespace std::string_view_literals;

std::string_view text_of(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

uint32_t last_word(Bytes bytes) {
  uint32_t value = 0;
  std::memcpy(&value, bytes.last(sizeof value).data(), sizeof value);
  return value;
}

// Every byte of every library passes through here, and no single byte is rare enough for memchr().
template <typename Found>
void find_pairs(Bytes bytes, uint8_t first, uint8_t second, Found found) {
  using Lanes = uint8_t __attribute__((vector_size(16)));
  constexpr size_t kBlock = 4 * sizeof(Lanes);
  for (size_t at = 0; at < bytes.size(); at += kBlock) {
    if (at + kBlock < bytes.size()) {
      Lanes hits = {};
#pragma GCC unroll 4
      for (size_t lane = 0; lane < kBlock; lane += sizeof(Lanes)) {
        Lanes here;
        Lanes next;
        std::memcpy(&here, &bytes[at + lane], sizeof here);
        std::memcpy(&next, &bytes[at + lane + 1], sizeof next);
        hits |= reinterpret_cast<Lanes>((here == first) & (next == second));
      }
      std::array<uint64_t, 2> halves{};
      std::memcpy(halves.data(), &hits, sizeof hits);
      if ((halves[0] | halves[1]) == 0) continue;
    }
    for (size_t i = at; i < at + kBlock && i + 1 < bytes.size(); ++i) {
      if (bytes[i] == first && bytes[i + 1] == second) found(i);
    }
  }
}

constexpr Registers set_of(std::initializer_list<Register> registers) {
  Registers set = 0;
  for (const Register one : registers) set |= only(one);
  return set;
}

}  // namespace

const Conventions& Cpu::conventions() const {
  static constexpr Conventions kSystemV = {
      .stack_pointer = 7,
      .frame_pointer = 6,
      .syscall_number = 0,
      .first_argument = 5,
      .preserved = set_of({3, 6, 7, 12, 13, 14, 15}),  // rbx rbp rsp r12-r15
      .arguments = set_of({5, 4, 1, 2, 8, 9}),         // rdi rsi rdx rcx r8 r9
      .results = set_of({0, 1}),                       // rax rdx
      .return_slot = -8,
      .frame_return_slot = 8,
      .longest_instruction = 15,
      .munmap_number = 11,
      .exit_number = 60,
  };
  return kSystemV;
}

std::vector<LinkAddress> Cpu::find_syscall_bytes(Bytes bytes, LinkAddress address) const {
  std::vector<LinkAddress> places;
  find_pairs(bytes, 0x0f, 0x05, [&](size_t at) { places.push_back(address + at); });
  return places;
}

std::optional<Fixture> Cpu::fixture_at(Bytes bytes, LinkAddress address,
                                       LinkAddress syscall) const {
  const size_t at = syscall - address;
  const size_t look_back = std::min<size_t>(at, 64);
  const std::string_view before = text_of(bytes.subspan(at - look_back, look_back));
  const LinkAddress end = syscall + 2;
  for (const std::string_view load : {"\x48\xc7\xc0\x0f\0\0\0"sv,  // mov $SYS_rt_sigreturn, %rax
                                      "\xb8\x0f\0\0\0"sv}) {       // mov $SYS_rt_sigreturn, %eax
    if (before.ends_with(load)) {
      return Fixture{Fixture::Kind::kSignalReturn, {syscall - load.size(), end}};
    }
  }
  // musl and glibc 2.41 test a flag at their first argument, and take the number from the second.
  if (text_of(bytes.subspan(at + 2)).starts_with('\xc3')) {  // ret
    const size_t number = before.rfind("\x48\x89\xf0"sv);    // mov %rsi, %rax
    const size_t test = before.rfind("\x8b\x07"sv, number);  // mov (%rdi), %eax
    if (number != std::string_view::npos && test != std::string_view::npos) {
      return Fixture{Fixture::Kind::kCancellable, {syscall - (look_back - test), end + 1}};
    }
  }
  return std::nullopt;
}

std::optional<uint32_t> Cpu::number_before(Bytes before) const {
  if (before.size() < 5 || before.last(5)[0] != 0xb8) return std::nullopt;  // mov $NUMBER, %eax
  return last_word(before);
}

bool Cpu::may_hold(Bytes bytes, uint32_t constant) const {
  bool held = false;
  for (const uint32_t form : {constant, 0 - constant}) {
    // The lowest byte may differ: compilers fold a bias into a comparison.
    find_pairs(bytes, form >> 8 & 0xff, form >> 16 & 0xff, [&](size_t at) {
      held = held || (at + 2 < bytes.size() && bytes[at + 2] == form >> 24);
    });
  }
  return held;
}

LinkAddress Cpu::absolute_operand(Bytes instruction) const {
  if (instruction.size() < 5) return {};
  const bool movabs = instruction.size() == 10 && (instruction[1] & 0xf8) == 0xb8;
  return {last_word(movabs ? instruction.first(6) : instruction)};
}

}  // namespace sonde::code::x86_64
