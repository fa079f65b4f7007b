// The part of Task that takes the records of system calls.
#include "capture/task.h"

namespace sonde::capture {
namespace {

using abi::SyscallPart;

bool is_part(const abi::Record& record, SyscallPart part) {
  return abi::kind_of(record.claim) == abi::Kind::kSyscall && abi::part_of(record.claim) == part;
}

}  // namespace

// The hot path: a call during which nothing else happened, and which changes no descriptor.
bool Task::take_plain_syscall(Ring& ring, Ticks limit) {
  std::array<uint64_t, kernel::kTellingArguments> arguments{};
  uint32_t present = 0;
  size_t ahead = 0;
  abi::Record entry = ring.peek();
  for (; is_part(entry, SyscallPart::kValue); entry = ring.peek(++ahead)) {
    const unsigned slot = abi::slot_of(entry.claim);
    if (slot >= arguments.size() || ahead == arguments.size()) return false;
    arguments[slot] = abi::value_of(entry.claim);
    present |= 1U << slot;
  }
  const abi::Record exit = ring.peek(ahead + 1);
  const uint32_t number = abi::field_of(entry.claim);
  const uint32_t biased_result = abi::field_of(exit.claim);
  if (!is_part(entry, SyscallPart::kEnter) || !is_part(exit, SyscallPart::kExit) ||
      abi::payload_of(entry.claim) != abi::payload_of(exit.claim) || number == abi::kWideField ||
      biased_result == abi::kWideField || Ticks{entry.time} < ring.last_time() ||
      exit.time < entry.time || Ticks{exit.time} >= limit) {
    return false;
  }
  kernel::Event call{.machine = space_->syscalls.machine(), .number = static_cast<int32_t>(number)};
  kernel::describe_entry(call, arguments);
  if (call.syscall->effect != kernel::Syscall::Effect::kNone ||
      call.syscall->telling_arguments != present) {
    return false;
  }
  // It may be the fork, at whose end the child's descriptors are settled.
  if (!space_->forks.empty() && last_fork() != nullptr) return false;
  const Ticks begin{entry.time & (0 - streams_->grain)};
  if (call.descriptor >= 0 && flow_.files().is_shared()) streams_->host.catch_up(begin);
  nesting_.saw_stack_pointer({abi::payload_of(entry.claim)}, begin);
  if (!flow_.take_whole(call, int64_t{biased_result} - abi::kResultBias, begin,
                        {exit.time & (0 - streams_->grain)})) {
    return false;
  }
  ring.prefetch();
  for (size_t taken = 0; taken < ahead + 2; ++taken) ring.consume({exit.time});
  return true;
}

void Task::take_syscall(uint64_t claim, Ticks time) {
  const SyscallPart part = abi::part_of(claim);
  if (part == SyscallPart::kValue) return syscalls_.take_value(claim);
  if (flow_.uses_tracepoints()) return;
  SyscallBooks& books = space_->syscalls;
  time.value &= 0 - streams_->grain;
  if (flow_.files().is_shared()) streams_->host.catch_up(time);
  const uint64_t time_ns = streams_->host.ns_at(time);
  if (part == SyscallPart::kExit) {
    paused_ = false;
    return flow_.exit_probed({abi::payload_of(claim)}, syscalls_.result(claim, books.machine()),
                             time_ns, time);
  }
  kernel::Event event = part == SyscallPart::kEnter
                            ? syscalls_.entry(claim, books.machine())
                            : kernel::Event{.probed = true, .machine = books.machine()};
  event.time_ns = time_ns;
  event.pid = identity_.pid;
  event.tid = identity_.tid;
  if (part == SyscallPart::kSignal) {
    if (!flow_.in_kernel()) nesting_.saw_stack_pointer({abi::payload_of(claim)}, time);
    return syscalls_.take_signal(claim, event, flow_, time);
  }
  leave_kernel(time);
  nesting_.saw_stack_pointer(event.sp, time);
  books.count_close(event);
  flow_.enter_probed(event, time);
}

}  // namespace sonde::capture
