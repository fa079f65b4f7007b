#include "capture/syscall_reader.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <utility>

#include "base/syscall_names.h"

namespace sonde::capture {
namespace {

using abi::SyscallRule;
using Rules = std::array<SyscallRule, abi::kRuledSyscalls>;

constexpr uint8_t kAllArguments = (1U << abi::kToldArguments) - 1;
// Those that a longjmp has left stay behind, until the same place on the stack is used again.
constexpr size_t kMostHandlers = 32;

SyscallRule rule_of(const kernel::Syscall& syscall) {
  using enum kernel::Syscall::Effect;
  SyscallRule rule{.arguments = static_cast<uint8_t>(syscall.telling_arguments & kAllArguments),
                   .closes = SyscallRule::kNothing};
  if (syscall.effect == kClose) rule.closes = SyscallRule::kFirstArgument;
  if (syscall.effect == kDup2 || syscall.effect == kDup3)
    rule.closes = SyscallRule::kSecondArgument;
  if (syscall.effect == kCloseRange || syscall.effect == kIoUring) {
    rule.closes = SyscallRule::kAnything;
  }
  return rule;
}

const Rules& rules_of(Machine machine) {
  static std::map<Machine, Rules> all;
  const auto [rules, is_new] = all.try_emplace(machine);
  for (uint32_t number = 0; is_new && number < abi::kRuledSyscalls; ++number) {
    rules->second[number] =
        rule_of(kernel::syscall_numbered(machine, static_cast<int32_t>(number)));
  }
  return rules->second;
}

int32_t signal_return_number(Machine machine, abi::SignalStep step) {
  const std::optional<uint32_t> plain =
      step == abi::SignalStep::kPlainReturn ? syscall_number(machine, "sigreturn") : std::nullopt;
  return static_cast<int32_t>(plain ? *plain : syscall_number(machine, "rt_sigreturn").value_or(0));
}

}  // namespace

void SyscallBooks::open(abi::SyscallBoard& board, Machine machine, uint32_t mode) {
  board_ = &board;
  machine_ = machine;
  mode_ = mode;
  if (mode != 0) std::ranges::copy(rules_of(machine), board.rules);
  std::atomic_ref(board.mode).store(mode);
}

void SyscallBooks::count_close(const kernel::Event& call) {
  const SyscallRule rule = rule_of(*call.syscall);
  if (rule.closes == SyscallRule::kNothing) return;
  ++closes_[abi::close_counter(rule, static_cast<uint32_t>(call.descriptor), call.arguments[0])];
}

bool SyscallBooks::may_have_closed(int descriptor) const {
  const auto is_behind = [&](uint32_t counter) {
    return std::atomic_ref(board_->closes[counter]).load() != closes_[counter];
  };
  return board_ == nullptr || is_behind(abi::kCloseCounters) ||
         is_behind(static_cast<uint32_t>(descriptor) % abi::kCloseCounters);
}

void SyscallReader::take_value(uint64_t claim) {
  constexpr uint32_t kTop = 1U << abi::kTopSlot;
  uint64_t value = abi::value_of(claim);
  if ((values_.present & kTop) != 0) {
    value = values_.slots[abi::kTopSlot] << 32 | static_cast<uint32_t>(value);
  }
  values_.slots[abi::slot_of(claim)] = value;
  values_.present = (values_.present & ~kTop) | 1U << abi::slot_of(claim);
}

kernel::Event SyscallReader::entry(uint64_t claim, Machine machine) {
  const uint32_t field = abi::field_of(claim);
  const uint64_t number = field == abi::kWideField ? values_.slots[abi::kFieldSlot] : field;
  kernel::Event event{.kind = kernel::Kind::kSyscallEnter,
                      .probed = true,
                      .machine = machine,
                      .number = static_cast<int32_t>(number),
                      .sp = {abi::payload_of(claim)}};
  kernel::describe_entry(event, std::span(values_.slots).first<abi::kToldArguments>());
  // A handler that has no wrapper came between, and took some.
  if ((event.syscall->telling_arguments & ~values_.present) != 0) event.descriptor = -1;
  values_.present = 0;
  return event;
}

int64_t SyscallReader::result(uint64_t claim, Machine machine) {
  values_.present = 0;
  const uint32_t field = abi::field_of(claim);
  return field == abi::kWideField ? kernel::syscall_result(machine, values_.slots[abi::kFieldSlot])
                                  : int64_t{field} - abi::kResultBias;
}

void SyscallReader::take_signal(uint64_t claim, kernel::Event event, KernelFlow& flow, Ticks time) {
  const auto step = static_cast<abi::SignalStep>(abi::field_of(claim));
  std::optional<Handler> known;
  if (const auto same = std::ranges::find(handlers_, abi::payload_of(claim), &Handler::stack);
      same != handlers_.end()) {
    known = std::move(*same);
    handlers_.erase(same);
  }
  if (step == abi::SignalStep::kBegin) {
    if (handlers_.size() == kMostHandlers) handlers_.erase(handlers_.begin());
    handlers_.push_back({abi::payload_of(claim), std::exchange(values_, {}), flow.interrupt(time)});
    return;
  }
  event.number = signal_return_number(event.machine, step);
  event.syscall = &kernel::syscall_numbered(event.machine, event.number);
  flow.enter_probed(event, time);
  flow.close_all(time);
  if (!known) return;
  values_ = known->values;
  if (known->interrupted) flow.go_on(std::move(*known->interrupted), time);
}

}  // namespace sonde::capture
