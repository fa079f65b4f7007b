#include "capture/kernel_flow.h"

#include <protozero/pbf_builder.hpp>
#include <utility>

namespace sonde::capture {
namespace {

using kernel::Event;
using kernel::Kind;
using trace::DetailField;
using Detail = protozero::pbf_builder<DetailField>;

// KernelHost::cached_site() goes by these addresses.
constexpr const char* kTracerName = "tracer";
constexpr const char* kFaultName = "page_fault";
constexpr const char* kBlockedName = "sched:blocked";

void add_number(Detail& detail, DetailField field, uint64_t number) {
  detail.add_sint64(field, static_cast<int64_t>(number));
}

void add_party(Detail& detail, uint32_t tid, const std::string* name) {
  if (tid != 0) add_number(detail, DetailField::kOtherTid, tid);
  if (name != nullptr) detail.add_string(DetailField::kOtherName, *name);
}

}  // namespace

trace::SiteId KernelHost::cached_site(Layer layer, const char* name, bool instant) {
  if (const auto known = sites_.find(name); known != sites_.end()) return known->second;
  return sites_[name] = site(layer, name, instant, 0, std::nullopt);
}

void KernelFlow::inherit(KernelFlow& parent, const Event& birth) {
  files_.inherit(parent.files_, birth);
  uses_tracepoints_ = parent.uses_tracepoints_;
}

void KernelFlow::handle(const Event& event, Ticks time) {
  const bool is_syscall = event.kind == Kind::kSyscallEnter || event.kind == Kind::kSyscallExit;
  if (!is_syscall || is_news(event)) take(event, time);
}

void KernelFlow::take(const Event& event, Ticks time) {
  if (waits_for_path_ && postpone(event, time)) return;
  switch (event.kind) {
    case Kind::kSyscallEnter:
      return enter_syscall(event, time);
    case Kind::kSyscallExit: {
      Event exit = event;
      if (machine_)
        exit.value = static_cast<uint64_t>(kernel::syscall_result(*machine_, exit.value));
      return exit_syscall(exit, time);
    }
    case Kind::kBirth:
    case Kind::kDeath:
    case Kind::kExec:
    case Kind::kRename:
    case Kind::kLost:
    case Kind::kCloned:
      return note_state(event);
    default:
      off_cpu_ = event.kind == Kind::kBlocked || event.kind == Kind::kPreempted;
      return hiding_ == Hiding::kNo ? handle_shown(event, time) : handle_hidden(event, time);
  }
}

void KernelFlow::note_state(const Event& event) {
  if (event.kind == Kind::kCloned) {
    files_.cloned(event.value);
  } else if (event.kind == Kind::kExec) {
    files_.exec();
    pending_did_exec_ = true;
  } else if (event.kind == Kind::kLost && uses_tracepoints_) {
    // The spans stay, since the loss may be another thread's: the next event will tell. But the
    // next exit may now be that of another call.
    files_.forget();
    call_.file = {};
    call_.value.reset();
  }
}

void KernelFlow::handle_hidden(const Event& event, Ticks time) {
  if (hiding_ == Hiding::kUntilRunning) {
    unhide(time);
    handle_shown(event, time);
  } else if (hiding_ == Hiding::kInterrupt) {
    const bool ends = event.kind == Kind::kEnd && event.family == kernel::Family::kVector;
    unhide(ends ? time : out_->last());
    if (!ends) handle_shown(event, time);
  } else if (hiding_ == Hiding::kFault) {
    if (event.kind == Kind::kMinorFaultEnd || event.kind == Kind::kMajorFaultEnd ||
        event.kind == Kind::kSignal) {
      unhide(time);
    } else if (event.kind == Kind::kFaultBegin) {
      unhide(out_->last());
      handle_shown(event, time);
    }
  }
}

void KernelFlow::handle_shown(const Event& event, Ticks time) {
  show_block();
  if (!stack_.empty() && stack_.back().span == Span::kOffCpu) end_wait(event, time);
  switch (event.kind) {
    case Kind::kBlocked:
      blocked_since_ = time;
      return;
    case Kind::kPreempted:
      if (event.of_tracer) return hide(Hiding::kUntilRunning, time);
      return push({.span = Span::kOffCpu, .other_tid = event.other_tid, .other_name = event.text},
                  host_->cached_site(Layer::kKernel, "sched:preempted", false), time);
    case Kind::kFaultBegin:
      return begin_fault(event, time);
    case Kind::kMinorFaultEnd:
    case Kind::kMajorFaultEnd:
    case Kind::kSignal:
      if (const auto depth = find(Span::kFault)) {
        abandon_to(*depth + 1);
        stack_.back().major = event.kind == Kind::kMajorFaultEnd;
        pop(time);
      }
      return;
    case Kind::kBegin:
      if (const auto depth = find(Span::kNamed, event.family)) abandon_to(*depth);
      if (event.of_tracer) return hide(Hiding::kInterrupt, time);
      return push({Span::kNamed, event.family, event.value},
                  host_->cached_site(Layer::kKernel, event.name, false), time);
    case Kind::kEnd:
      if (const auto depth = find(Span::kNamed, event.family)) {
        abandon_to(*depth + 1);
        pop(time);
      }
      return;
    case Kind::kPageAlloc:
      return instant("page_alloc", event, time);
    case Kind::kWakeup:
      return instant("sched:wakeup", event, time);
    case Kind::kTimerSet:
      return instant("timer:set", event, time);
    case Kind::kPoint:
      return instant(event.name, event, time);
    default:
      return;
  }
}

void KernelFlow::begin_fault(const Event& event, Ticks time) {
  if (const auto depth = find(Span::kFault)) abandon_to(*depth);
  if (host_->is_tracer(event.pid, {event.value})) return hide(Hiding::kFault, time);
  const trace::SiteId site =
      host_->locates_faults(event.pid)
          ? host_->site(Layer::kKernel, kFaultName, false, event.pid, event.ip)
          : host_->cached_site(Layer::kKernel, kFaultName, false);
  push({.span = Span::kFault, .value = event.value}, site, time);
}

void KernelFlow::end_wait(const Event& event, Ticks time) {
  if (event.kind == Kind::kRunning && event.value != 0) {
    Open& wait = stack_.back();
    wait.value = event.value;
    wait.other_tid = event.other_tid;
    wait.other_name = event.text;
  }
  pop(time);
}

void KernelFlow::instant(const char* name, const Event& event, Ticks time) {
  out_->enter(host_->cached_site(Layer::kKernel, name, true), time);
  Detail detail(detail_);
  if (event.kind == Kind::kWakeup) {
    add_party(detail, event.other_tid, event.text.get());
  } else if (event.text) {
    detail.add_string(DetailField::kText, *event.text);
  } else if (event.value != 0) {
    const DetailField field = event.kind == Kind::kPageAlloc  ? DetailField::kPages
                              : event.kind == Kind::kTimerSet ? DetailField::kTimeoutNs
                                                              : DetailField::kBytes;
    add_number(detail, field, event.value);
  }
  write_exit(time);
}

void KernelFlow::pause(Ticks time) {
  if (waits_for_path_) {
    ++postponed_pauses_;
    return postponed_.push_back({Postponed::What::kPause, time});
  }
  ++pauses_;
  if (hiding_ == Hiding::kNo) {
    if (!stack_.empty() && stack_.back().span == Span::kOffCpu) pop(time);
    hide(Hiding::kPause, std::exchange(blocked_since_, std::nullopt).value_or(time));
  }
  hiding_ = Hiding::kPause;
}

void KernelFlow::resume(Ticks time) {
  if (waits_for_path_) {
    if (postponed_pauses_ > 0) --postponed_pauses_;
    return postponed_.push_back({Postponed::What::kResume, time});
  }
  if (pauses_ == 0 || --pauses_ > 0) return;
  if (off_cpu_) {
    hiding_ = Hiding::kUntilRunning;
  } else {
    unhide(time);
  }
}

void KernelFlow::close_all(Ticks time) {
  if (waits_for_path_) stop_waiting_for_path(std::nullopt);
  pauses_ = 0;
  off_cpu_ = false;
  show_block();
  // The thread can still be in a system call or off the CPU. Anything else has lost its end.
  while (!stack_.empty()) {
    const Span span = stack_.back().span;
    pop(span == Span::kFault || span == Span::kNamed ? out_->last() : time);
  }
}

void KernelFlow::finish(Ticks time) {
  close_all(time);
  if (!may_restart_) return;
  go_on(std::move(interrupted_.back()), time);  // The signal was fatal.
  close_all(time);
}

void KernelFlow::hide(Hiding why, Ticks time) {
  hiding_ = why;
  push({Span::kTracer}, host_->cached_site(Layer::kTracer, kTracerName, false), time);
}

void KernelFlow::unhide(Ticks time) {
  pop(time);
  if (in_syscall() && call_.result) {  // It ended during a pause.
    abandon_to(1);
    pop(time);
  }
}

void KernelFlow::show_block() {
  if (!blocked_since_) return;
  push({Span::kOffCpu}, host_->cached_site(Layer::kKernel, kBlockedName, false), *blocked_since_);
  blocked_since_.reset();
}

void KernelFlow::push(Open open, trace::SiteId site, Ticks time) {
  stack_.push_back(std::move(open));
  out_->enter(site, time);
}

void KernelFlow::pop(Ticks time) {
  const Open open = std::move(stack_.back());
  stack_.pop_back();
  Detail detail(detail_);
  if (open.span == Span::kSyscall) {
    describe_call(*call_.syscall, call_.value, call_.result, call_.file.descriptor,
                  call_.file.name.get());
  } else if (open.span == Span::kFault) {
    add_number(detail, DetailField::kAddress, open.value);
    if (open.major) add_number(detail, DetailField::kMajor, 1);
  } else if (open.span == Span::kTracer) {
    hiding_ = Hiding::kNo;
  } else if (open.span == Span::kOffCpu) {
    add_party(detail, open.other_tid, open.other_name.get());
    if (open.value != 0) add_number(detail, DetailField::kWakeDelayNs, open.value);
  } else if (open.value != 0) {
    add_number(detail, DetailField::kBytes, open.value);
  }
  write_exit(time);
}

// Spans whose end never came claim no more time than the last event inside them proves.
void KernelFlow::abandon_to(size_t depth) {
  show_block();
  while (stack_.size() > depth) pop(out_->last());
}

std::optional<size_t> KernelFlow::find(Span span, kernel::Family family) const {
  for (size_t depth = stack_.size(); depth-- > 0;) {
    if (stack_[depth].span == span && stack_[depth].family == family) return depth;
  }
  return std::nullopt;
}

void KernelFlow::write_exit(Ticks time) {
  if (!detail_.empty()) out_->detail(detail_);
  detail_.clear();
  out_->put(trace::Op::kExit, time);
}

}  // namespace sonde::capture
