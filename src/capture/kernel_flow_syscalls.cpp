// The part of KernelFlow that begins and ends system calls.
#include <cerrno>
#include <climits>
#include <protozero/varint.hpp>
#include <utility>

#include "capture/kernel_flow.h"

namespace sonde::capture {
namespace {

using kernel::Event;
using kernel::Kind;
using Effect = kernel::Syscall::Effect;

// A path comes within microseconds. After so many events, none will.
constexpr size_t kMostPostponed = 64;
// Those that a longjmp has left stay behind.
constexpr size_t kMostInterrupted = 16;

// The kernel's own results for a call that a signal has interrupted: ERESTARTSYS, ERESTARTNOINTR,
// ERESTARTNOHAND and ERESTART_RESTARTBLOCK. It then restarts the call, or makes it fail with EINTR.
bool is_undecided(int64_t result) {
  return result == -512 || result == -513 || result == -514 || result == -516;
}

}  // namespace

void KernelFlow::enter_probed(const Event& event, Ticks time) {
  if (in_kernel()) close_all(time);
  begin_call(event, time);
}

void KernelFlow::exit_probed(RunAddress sp, int64_t result, uint64_t time_ns, Ticks time) {
  if (!in_syscall() || call_.result || sp != files_.call().sp) return;
  pauses_ = 0;
  off_cpu_ = false;
  files_.exit({.time_ns = time_ns, .value = static_cast<uint64_t>(result)}, call_.file);
  call_.result = result;
  if (is_interrupted()) abandon_to(1);
  end_call(time);
}

bool KernelFlow::take_whole(const Event& event, int64_t result, Ticks begin, Ticks end) {
  const std::string* file = nullptr;
  if (event.descriptor >= 0) {
    const DescriptorTable::Entry* entry = files_.known(event.descriptor);
    if (entry == nullptr || result == -EBADF) return false;
    file = entry->name.get();
  }
  out_->enter(host_->cached_site(Layer::kSyscall, event.syscall->name.c_str(), false), begin);
  describe_call(*event.syscall, event.value, result, event.descriptor, file);
  out_->put(trace::Op::kExit, end);
  return true;
}

std::optional<KernelFlow::Interrupted> KernelFlow::interrupt(Ticks time) {
  if (!in_syscall() || call_.result) {
    close_all(time);
    return std::nullopt;
  }
  abandon_to(1);
  stack_.clear();
  out_->put(trace::Op::kSuspend, time);
  return Interrupted{call_, files_.call(), out_->last() - call_.begin};
}

void KernelFlow::go_on(Interrupted interrupted, Ticks time) {
  call_ = std::move(interrupted.call);
  files_.go_on(interrupted.entry);
  stack_.push_back({Span::kSyscall});
  out_->resume(host_->cached_site(Layer::kSyscall, call_.syscall->name.c_str(), false),
               interrupted.ticks_run, time);
  call_.begin = out_->last() - interrupted.ticks_run;
}

void KernelFlow::exec_succeeded(Ticks time, bool at_once) {
  if (uses_tracepoints_) return;
  files_.exec();
  if (!in_syscall()) return;
  call_.result = 0;
  call_.end = time;
  if (at_once) close_all(time);
}

// Whether a tracepoint's event tells of something that is not known already.
bool KernelFlow::is_news(const Event& event) {
  if (event.kind == last_kind_ && event.listener != last_listener_) return false;
  last_kind_ = event.kind;
  last_listener_ = event.listener;
  if (uses_tracepoints_) return true;
  if (event.kind != Kind::kSyscallEnter || hiding_ == Hiding::kPause || postponed_pauses_ != 0 ||
      host_->is_agent(event.pid, event.ip)) {
    return false;
  }
  uses_tracepoints_ = true;
  if (!in_syscall() || call_.result || files_.call().number != event.number) return true;
  // A probe has begun this call.
  files_.go_on(event);
  machine_ = event.machine;
  pending_number_ = event.number;
  pending_is_shown_ = true;
  pending_did_exec_ = false;
  return false;
}

void KernelFlow::enter_syscall(const Event& event, Ticks time) {
  off_cpu_ = false;
  machine_ = event.machine;
  pending_number_ = event.number;
  pending_did_exec_ = false;
  pending_is_shown_ = false;
  if (hiding_ != Hiding::kPause) {
    abandon_to(0);
    pending_is_shown_ = !host_->is_agent(event.pid, event.ip);
    if (!pending_is_shown_) hide(Hiding::kSyscall, time);
  }
  if (!pending_is_shown_) {
    hidden_file_ = files_.enter(event);
    return;
  }
  if (!restart(event, time)) begin_call(event, time);
}

bool KernelFlow::restart(const Event& event, Ticks time) {
  if (!std::exchange(may_restart_, false)) return false;
  const Event& first = interrupted_.back().entry;
  if (event.sp != first.sp ||
      (event.number != first.number && event.syscall->effect != Effect::kRestart)) {
    return false;
  }
  go_on(std::move(interrupted_.back()), time);
  interrupted_.pop_back();
  return true;
}

void KernelFlow::begin_call(const Event& event, Ticks time) {
  call_ = {
      .syscall = event.syscall, .value = event.value, .begin = time, .file = files_.enter(event)};
  push({Span::kSyscall}, host_->cached_site(Layer::kSyscall, event.syscall->name.c_str(), false),
       time);
}

void KernelFlow::exit_syscall(const Event& event, Ticks time) {
  off_cpu_ = false;
  // A return from a signal handler ends as number -1, and an exec as that of the new program's ABI.
  const bool paired = pending_number_ &&
                      (event.number == *pending_number_ || event.number == -1 || pending_did_exec_);
  pending_number_.reset();
  if (!paired) return exit_unseen_syscall(event, time);
  const auto result = static_cast<int64_t>(event.value);
  if (pending_is_shown_ && in_syscall() && hiding_ != Hiding::kPause) {
    if (call_.syscall->effect == Effect::kSignalReturn) return return_from_signal(result, time);
    if (is_undecided(result)) {
      if (interrupted_.size() == kMostInterrupted) interrupted_.erase(interrupted_.begin());
      if (auto call = interrupt(time)) interrupted_.push_back(std::move(*call));
      may_restart_ = !interrupted_.empty();
      return;
    }
  }
  files_.exit(event, pending_is_shown_ ? call_.file : hidden_file_);
  if (pending_is_shown_ && in_syscall()) {
    call_.result = result;
    call_.end = time;
  }
  if (hiding_ == Hiding::kPause) return;
  if (hiding_ != Hiding::kNo) unhide(time);
  if (!in_syscall()) return;
  abandon_to(1);
  end_call(time);
}

void KernelFlow::end_call(Ticks time) {
  call_.end = time;
  waits_for_path_ = call_.result && opens_path(*call_.syscall);
  if (!waits_for_path_) pop(time);
}

// Its result is no result, but the register that the interrupted code gets back.
void KernelFlow::return_from_signal(int64_t result, Ticks time) {
  close_all(time);
  if (interrupted_.empty()) return;
  may_restart_ = result != -EINTR;
  if (may_restart_) return;
  go_on(std::move(interrupted_.back()), time);
  interrupted_.pop_back();
  call_.result = result;
  pop(time);
}

// A new thread returns from its parent's clone, and the first one from an execve that began before
// the recording. Any other such call was made: seccomp refused it, or its entry was lost.
void KernelFlow::exit_unseen_syscall(const Event& event, Ticks time) {
  if (hiding_ == Hiding::kPause) return;
  abandon_to(0);
  if (!machine_ || event.number < 0) return;
  const kernel::Syscall& syscall = kernel::syscall_numbered(*machine_, event.number);
  call_ = {.syscall = &syscall, .result = static_cast<int64_t>(event.value)};
  push({Span::kSyscall}, host_->cached_site(Layer::kSyscall, syscall.name.c_str(), false), time);
  pop(time);
}

// A pbf_builder would take longer than the call did.
void KernelFlow::describe_call(const kernel::Syscall& syscall, std::optional<uint64_t> value,
                               std::optional<int64_t> result, int descriptor,
                               const std::string* file) {
  using Value = kernel::Syscall::Value;
  using trace::DetailField;
  constexpr uint32_t kLengthFollows = 2;
  std::array<char, PATH_MAX + 64> message;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  char* end = message.data();
  const auto add = [&](DetailField field, uint64_t number, uint32_t type = 0) {
    *end++ = static_cast<char>(static_cast<uint32_t>(field) << 3 | type);
    end += protozero::add_varint_to_buffer(end, number);
  };
  if (result) add(DetailField::kResult, protozero::encode_zigzag64(*result));
  if (descriptor >= 0) add(DetailField::kDescriptor, protozero::encode_zigzag64(descriptor));
  if (file != nullptr && file->size() <= PATH_MAX) {
    add(DetailField::kFile, file->size(), kLengthFollows);
    end += file->copy(end, file->size());
  }
  if (value && (syscall.value == Value::kBytes || syscall.value == Value::kAddress)) {
    add(syscall.value == Value::kBytes ? DetailField::kBytes : DetailField::kAddress,
        protozero::encode_zigzag64(static_cast<int64_t>(*value)));
  }
  if (end != message.data()) out_->detail({message.data(), end});
}

// A call's detail must precede its exit, but an open's path comes only afterwards. So the exit
// waits, and with it all that the thread suffers in between.
bool KernelFlow::postpone(const Event& event, Ticks time) {
  const bool next_call = event.kind == Kind::kSyscallEnter && postponed_pauses_ == 0 &&
                         !host_->is_agent(event.pid, event.ip);
  if (next_call || event.kind == Kind::kLost || postponed_.size() >= kMostPostponed) {
    stop_waiting_for_path(std::nullopt);
    return false;
  }
  postponed_.push_back({Postponed::What::kEvent, time, event});
  return true;
}

void KernelFlow::opened(std::string_view path) {
  if (waits_for_path_) stop_waiting_for_path(path);
}

void KernelFlow::stop_waiting_for_path(std::optional<std::string_view> path) {
  waits_for_path_ = false;
  postponed_pauses_ = 0;
  call_.file = {.name = files_.opened(path, call_.file)};
  pop(call_.end);
  for (const Postponed& item : std::exchange(postponed_, {})) {
    if (item.what == Postponed::What::kEvent) take(item.event, item.time);
    if (item.what == Postponed::What::kPause) pause(item.time);
    if (item.what == Postponed::What::kResume) resume(item.time);
  }
}

}  // namespace sonde::capture
