// A C library seldom enters the kernel itself. It calls a *gate*: __kernel_vsyscall in the vDSO,
// which has the quickest instruction for the CPU, or else an `int $0x80` and a `ret` of its own.
// That call is the site, since only there the number shows. The gate is left alone, so no call
// counts twice; and the kernel returns to a fixed place in its own.
#include <algorithm>

#include "code/i386/cpu.h"
#include "code/x86/patterns.h"

namespace sonde::code::i386 {
namespace {

using namespace std::string_view_literals;
using x86::last_word;
using x86::text_of;

constexpr size_t kNowhere = std::string_view::npos;
constexpr std::string_view kThroughThread = "\x65\xff\x15\x10\0\0\0"sv;  // call *%gs:0x10
// Before 1.1.23, musl's __vsyscall calls a gate inside itself.
constexpr std::string_view kMuslCall =
    "\x8b\x7c\x24\x0c\x50\xe8"sv;  // mov 12(%esp), %edi; push %eax; call

// Visits the address of each word with that value.
template <typename Visit>
void each_word(const binary::Module& module, uint32_t value, Visit visit) {
  for (const binary::Segment& segment : module.segments()) {
    const Bytes bytes = segment.bytes;
    x86::find_pairs(bytes, value & 0xff, value >> 8 & 0xff, [&](size_t at) {
      if (at + 4 <= bytes.size() && last_word(bytes.first(at + 4)) == value) {
        visit(segment.range.begin + at);
      }
    });
  }
}

}  // namespace

void Cpu::find_gates() {
  constexpr size_t kMostGates = 4;
  gates_.clear();
  gate_pointers_.clear();
  size_t searches = 0;
  for (const LinkRange text : module_->text()) {
    const Bytes bytes = module_->bytes_in(text);
    x86::find_pairs(bytes, 0xcd, 0x80, [&](size_t at) {
      if (gates_.size() == kMostGates) return;
      const LinkAddress site = text.begin + at;
      const std::string_view before = x86::text_before(bytes, at);
      const std::string_view after = text_of(bytes.subspan(at + 2));
      // push %ecx; push %edx; push %ebp, and the same popped
      const size_t pushes = before.rfind("QRU");
      if (after.starts_with("]ZY\xc3") && pushes != kNowhere && before.size() - pushes < 16) {
        // Some kernels put an instruction before the pushes.
        const LinkAddress first = site - (before.size() - pushes);
        const binary::Body* body = functions_->body_at(first);
        const bool opens_body = body != nullptr && first - body->range.begin < 16;
        gates_.push_back({opens_body ? body->range.begin : first, site + 6});
      }
      if (!after.starts_with('\xc3') || number_before(bytes.first(at))) return;  // ret
      const size_t call = before.find(kMuslCall);
      if (call != kNowhere && call + kMuslCall.size() + 4 <= before.size()) {
        const size_t end = at - before.size() + call + kMuslCall.size() + 4;
        const LinkAddress begin = displaced(text.begin + end, last_word(bytes.first(end)));
        if (text.begin + end < begin && begin < site) gates_.push_back({begin, site + 3});
        return;
      }
      // The library's own is what its pointer to a gate starts out as.
      if (++searches > 16 * kMostGates) return;
      bool pointed_to = false;
      each_word(*module_, static_cast<uint32_t>(site.value), [&](LinkAddress place) {
        const Bytes store = module_->bytes_at(place - 6);
        if (module_->segment_at(place)->writable) {
          gate_pointers_.push_back(static_cast<uint32_t>(place.value));
        } else if (store.size() > 6 && text_of(store).starts_with("\xc7\x05")) {
          gate_pointers_.push_back(last_word(store.first(6)));  // movl $GATE, VARIABLE
        } else {
          return;
        }
        pointed_to = true;
      });
      if (got_ && !pointed_to) {
        each_word(*module_, static_cast<uint32_t>(site - *got_),
                  [&](LinkAddress) { pointed_to = true; });
      }
      if (pointed_to) gates_.push_back({site, site + 3});
    });
  }
  if (module_->position_independent()) gate_pointers_.clear();
  std::ranges::sort(gate_pointers_);
}

bool Cpu::calls_gate(Bytes bytes, LinkAddress address) const {
  if (text_of(bytes).starts_with(kThroughThread)) return true;
  if (gates_.empty() || bytes.size() < kCallSize) return false;
  if (bytes[0] == kCallOpcode) {
    const LinkAddress target = displaced(address + kCallSize, last_word(bytes.first(kCallSize)));
    return std::ranges::find(gates_, target, &LinkRange::begin) != gates_.end();
  }
  return bytes.size() >= 6 && text_of(bytes).starts_with("\xff\x15") &&  // call *VARIABLE
         std::ranges::binary_search(gate_pointers_, last_word(bytes.first(6)));
}

std::vector<LinkAddress> Cpu::find_syscall_bytes(Bytes bytes, LinkAddress address) const {
  std::vector<LinkAddress> places;
  const auto consider = [&](size_t at) {
    if (calls_gate(bytes.subspan(at), address + at)) places.push_back(address + at);
  };
  x86::find_pairs(bytes, 0xcd, 0x80, [&](size_t at) { places.push_back(address + at); });
  x86::find_pairs(bytes, 0x65, 0xff, consider);
  if (!gate_pointers_.empty()) x86::find_pairs(bytes, 0xff, 0x15, consider);
  for (size_t at = 0; !gates_.empty() && (at = text_of(bytes).find('\xe8', at)) != kNowhere; ++at) {
    consider(at);
  }
  std::ranges::sort(places);
  return places;
}

std::optional<Fixture> Cpu::fixture_at(Bytes bytes, LinkAddress address,
                                       LinkAddress syscall) const {
  const size_t at = syscall - address;
  if (bytes[at] != 0xcd) return std::nullopt;
  for (const LinkRange gate : gates_) {
    // Like a signal's return, it is no site and must stay as it is.
    if (gate.contains(syscall)) return Fixture{Fixture::Kind::kSignalReturn, gate};
  }
  const std::string_view before = x86::text_before(bytes, at);
  const LinkAddress end = syscall + 2;
  for (const std::string_view load : {"\x58\xb8\x77\0\0\0"sv,  // pop %eax; mov $SYS_sigreturn, %eax
                                      "\xb8\xad\0\0\0"sv}) {   // mov $SYS_rt_sigreturn, %eax
    if (before.ends_with(load)) {
      return Fixture{Fixture::Kind::kSignalReturn, {syscall - load.size(), end}};
    }
  }
  // musl and glibc 2.41 save four registers, test a flag at their first argument, and load the
  // number and six arguments.
  if (!before.ends_with("\x8b\x6c\x24\x30")) return std::nullopt;     // mov 48(%esp), %ebp
  for (const std::string_view test : {"\x8b\x01\x85\xc0"sv,           // mov (%ecx), %eax; test
                                      "\x8b\x44\x24\x14\xf6\0"sv}) {  // mov 20(%esp), %eax; testb
    if (const size_t found = before.rfind(test); found != kNowhere) {
      return Fixture{Fixture::Kind::kCancellable, {syscall - (before.size() - found), end + 1}};
    }
  }
  return std::nullopt;
}

}  // namespace sonde::code::i386
