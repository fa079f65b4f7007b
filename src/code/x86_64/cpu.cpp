#include "code/x86_64/cpu.h"

#include "code/x86/patterns.h"

namespace sonde::code::x86_64 {

using namespace std::string_view_literals;
using x86::set_of;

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
  x86::find_pairs(bytes, 0x0f, 0x05, [&](size_t at) { places.push_back(address + at); });
  return places;
}

std::vector<LinkAddress> Cpu::find_foreign_syscall_bytes(Bytes bytes, LinkAddress address) const {
  std::vector<LinkAddress> places;
  x86::find_pairs(bytes, 0xcd, 0x80, [&](size_t at) { places.push_back(address + at); });  // int
  return places;
}

std::optional<Fixture> Cpu::fixture_at(Bytes bytes, LinkAddress address,
                                       LinkAddress syscall) const {
  const size_t at = syscall - address;
  const std::string_view before = x86::text_before(bytes, at);
  const LinkAddress end = syscall + 2;
  for (const std::string_view load : {"\x48\xc7\xc0\x0f\0\0\0"sv,  // mov $SYS_rt_sigreturn, %rax
                                      "\xb8\x0f\0\0\0"sv}) {       // mov $SYS_rt_sigreturn, %eax
    if (before.ends_with(load)) {
      return Fixture{Fixture::Kind::kSignalReturn, {syscall - load.size(), end}};
    }
  }
  // musl and glibc 2.41 test a flag at their first argument, and take the number from the second.
  if (x86::text_of(bytes.subspan(at + 2)).starts_with('\xc3')) {  // ret
    const size_t number = before.rfind("\x48\x89\xf0"sv);         // mov %rsi, %rax
    const size_t test = before.rfind("\x8b\x07"sv, number);       // mov (%rdi), %eax
    if (number != std::string_view::npos && test != std::string_view::npos) {
      return Fixture{Fixture::Kind::kCancellable, {syscall - (before.size() - test), end + 1}};
    }
  }
  return std::nullopt;
}

}  // namespace sonde::code::x86_64
