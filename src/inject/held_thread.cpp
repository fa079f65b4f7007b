#include "inject/held_thread.h"

#include <linux/futex.h>
#include <linux/rseq.h>
#include <sys/ptrace.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/error.h"
#include "base/kernel_version.h"
#include "base/syscall_names.h"
#include "base/text.h"

namespace sonde::inject {
namespace {

// The kernel's own results for a call that was interrupted.
constexpr int64_t kRestartByFlag = -512;       // ERESTARTSYS
constexpr int64_t kRestartAlways = -513;       // ERESTARTNOINTR
constexpr int64_t kRestartIfUnhandled = -514;  // ERESTARTNOHAND
constexpr int64_t kRestartWithRest = -516;     // ERESTART_RESTARTBLOCK

// Linux 5.13 added these.
constexpr int kGetRseq = 0x420f;
struct RseqConfiguration {
  uint64_t area;
  uint32_t size, signature, flags, padding;
};

// Whether the kernel keeps the call's deadline, for restart_syscall to go on with.
bool keeps_deadline(std::string_view name, const BlockedCall& call) {
  if (name.starts_with("clock_nanosleep")) return (call.arguments[1] & TIMER_ABSTIME) == 0;
  if (name.starts_with("futex")) {
    return (call.arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT && call.arguments[3] != 0;
  }
  return name == "nanosleep" || name == "poll" || name == "restart_syscall";
}

bool has_temporary_mask(std::string_view name, const BlockedCall& call) {
  if (name.starts_with("ppoll")) return call.arguments[3] != 0;
  if (name.starts_with("epoll_pwait")) return call.arguments[4] != 0;
  if (name.starts_with("pselect6") || name.starts_with("io_pgetevents"))
    return call.arguments[5] != 0;
  return name.ends_with("sigsuspend");
}

}  // namespace

std::optional<BlockedCall> blocked_call(pid_t tid) {
  const std::string text = read_file(fmt::format("/proc/{}/syscall", tid)).value_or("");
  std::vector<uint64_t> values;
  for (const std::string_view word : split(text, ' ')) {
    values.push_back(std::strtoull(word.data(), nullptr, 0));
  }
  if (values.size() != 9) return std::nullopt;
  BlockedCall call{
      .number = static_cast<int32_t>(values[0]), .sp = {values[7]}, .next = {values[8]}};
  std::copy_n(&values[1], call.arguments.size(), call.arguments.begin());
  return call;
}

HeldThread::HeldThread(pid_t tid, Machine machine, const std::optional<BlockedCall>& seen)
    : tid_(tid), machine_(machine), going_on_(tid, machine), plain_(going_on_) {
  if (const auto pending = abi().pending_number) {
    read_pending_call(*pending);
  } else if (seen && seen->sp == sp()) {
    infer_call(*seen);
  }
  // An older kernel gives that mask for the thread's own, which we would then make permanent.
  if (const std::string_view name = call_ ? syscall_name(machine_, call_->number) : "";
      call_ && has_temporary_mask(name, *call_) && !kernel_is_at_least("5.1")) {
    fail(
        "a thread waits in {} with a temporary signal mask, which could not be restored before "
        "Linux 5.1\nStart the program with sonde",
        name);
  }
  if (ptrace(PTRACE_GETSIGMASK, tid_, sizeof signal_mask_, &signal_mask_) != 0) {
    fail_errno("cannot read its signal mask");
  }
}

// Some calls, such as epoll_wait, fail with EINTR at any stop. They have done nothing, but close
// has.
void HeldThread::read_pending_call(ThreadAbi::Place pending) {
  BlockedCall call{.number = static_cast<int32_t>(plain_.get(pending)), .sp = sp(), .next = pc()};
  plain_.set(pending, UINT64_MAX);
  if (call.number < 0) return;
  int64_t result = signed_value(abi().result);
  if (result == -EINTR && syscall_name(machine_, call.number) != "close") {
    result = kRestartIfUnhandled;
    going_on_.set(abi().result, result);
    settle();
  }
  if (result < kRestartWithRest || result > kRestartByFlag) return;
  for (size_t i = 0; i < call.arguments.size(); ++i)
    call.arguments[i] = plain_.get(abi().arguments[i]);
  restart(call, result == kRestartWithRest);
  if (result == kRestartAlways) call_.reset();
}

void HeldThread::infer_call(const BlockedCall& seen) {
  const std::string_view name = syscall_name(machine_, seen.number);
  if (pc() == seen.next - syscall_size()) return restart(seen, keeps_deadline(name, seen));
  if (pc() != seen.next || signed_value(abi().result) != -EINTR || name == "close") return;
  plain_.set(abi().arguments[0], seen.arguments[0]);
  restart(seen, false);
  make_plain();
  settle();
}

void HeldThread::restart(const BlockedCall& call, bool goes_on) {
  call_ = call;
  plain_.set(abi().pc, call.next.value - syscall_size());
  plain_.set(abi().number,
             goes_on ? syscall_number(machine_, "restart_syscall").value_or(0) : call.number);
}

int64_t HeldThread::signed_value(ThreadAbi::Place place) const {
  const uint64_t value = plain_.get(place);
  return word_size(machine_) == 8 ? static_cast<int64_t>(value) : static_cast<int32_t>(value);
}

unsigned HeldThread::syscall_size() const {
  return abi().syscall_size / (is_in_short_state() ? 2 : 1);
}

bool HeldThread::can_be_diverted(const Memory& memory) const {
  if (call_) return true;
  if ((plain_.get(abi().status) & abi().lost_on_way_back) != 0) return false;
  // The kernel aborts a restartable sequence only if the thread resumes in it straight away.
  RseqConfiguration rseq{};
  if (ptrace(static_cast<__ptrace_request>(kGetRseq), tid_, sizeof rseq, &rseq) < 0 ||
      rseq.area == 0) {
    return true;
  }
  const auto address =
      memory.read_array<uint64_t>({rseq.area + offsetof(struct rseq, rseq_cs)}, 1)[0];
  if (address == 0) return true;
  const rseq_cs sequence = memory.read_array<rseq_cs>({address}, 1)[0];
  return pc().value - sequence.start_ip >= sequence.post_commit_offset;
}

void HeldThread::go_on_at(RunAddress pointer) {
  if (const uint64_t state = abi().short_instructions) {
    const uint64_t status = plain_.get(abi().status) & ~state;
    plain_.set(abi().status, (pointer.value & 1) != 0 ? status | state : status);
    pointer.value &= ~uint64_t{1};
  }
  plain_.set(abi().pc, pointer.value);
  call_.reset();
  make_plain();
}

void HeldThread::set_link(uint64_t value) {
  for (Registers* registers : {&plain_, &going_on_}) registers->set(abi().link.value_or(0), value);
}

Registers HeldThread::divert(const Memory& memory, RunAddress way_back,
                             std::optional<RunAddress> function) const {
  const ThreadAbi& cpu = abi();
  const unsigned word = word_size(machine_);
  Registers registers = plain_;
  if (is_in_short_state()) registers.set(cpu.pc, pc().value | 1);

  // A return address goes before the frame.
  std::vector<uint8_t> bytes(word + cpu.frame.size);
  const std::span frame = std::span(bytes).subspan(word);
  const uint64_t return_address = way_back.value + cpu.syscall_size;
  std::memcpy(bytes.data(), &return_address, word);
  std::memcpy(&frame[cpu.frame.mask], &signal_mask_, sizeof signal_mask_);
  std::copy_n(registers.bytes().begin(),
              std::min<size_t>(registers.bytes().size(), frame.size() - cpu.frame.registers),
              &frame[cpu.frame.registers]);
  if (cpu.frame.complete != nullptr) cpu.frame.complete(tid_, frame);
  const RunAddress place{
      round_down(sp().value - cpu.frame.red_zone - frame.size(), cpu.frame.alignment)};
  memory.write(place - word, bytes);

  registers.set(cpu.status, registers.get(cpu.status) & ~uint64_t{cpu.cleared_for_agent});
  registers.set(cpu.pc, function.value_or(way_back).value);
  registers.set(cpu.sp, place.value - (function && !cpu.link ? word : 0));
  if (cpu.link) registers.set(*cpu.link, return_address);
  return registers;
}

void HeldThread::block_signals(bool all) const {
  const uint64_t mask = all ? UINT64_MAX : signal_mask_;
  ptrace(PTRACE_SETSIGMASK, tid_, sizeof mask, &mask);
}

}  // namespace sonde::inject
