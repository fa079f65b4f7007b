#include "report/event_text.h"

#include <cstring>

#include "base/duration.h"
#include "base/text.h"

namespace sonde::report {
namespace {

std::string syscall_text(const std::string& name, const trace::Detail& detail) {
  std::string arguments(detail.file);
  if (arguments.empty() && detail.descriptor) arguments = fmt::format("fd {}", *detail.descriptor);
  if (detail.bytes) arguments += fmt::format("{}{}", arguments.empty() ? "" : ", ", *detail.bytes);
  std::string text = arguments.empty() ? name : fmt::format("{}({})", name, arguments);
  if (!detail.result) return text;
  const std::string error = error_name(*detail.result);
  if (!error.empty()) return fmt::format("{} = -1 {}", text, error);
  const bool is_address =
      name == "mmap" || name == "mmap2" || name == "mremap" || name == "brk" || name == "shmat";
  return is_address ? fmt::format("{} = {:#x}", text, static_cast<uint64_t>(*detail.result))
                    : fmt::format("{} = {}", text, *detail.result);
}

std::string kernel_text(const std::string& name, const trace::Detail& detail) {
  std::string facts;
  const auto add = [&](std::string_view fact) {
    if (!fact.empty()) facts += fmt::format("{}{}", facts.empty() ? "" : ", ", fact);
  };
  if (detail.other_tid || !detail.other_name.empty()) {
    std::string other = name == "sched:blocked"     ? "woken by "
                        : name == "sched:preempted" ? "by "
                                                    : "";
    other += detail.other_name.empty() ? "thread" : detail.other_name;
    add(detail.other_tid ? fmt::format("{} {}", other, *detail.other_tid) : other);
  }
  if (detail.wake_delay_ns) add("delay " + format_duration(*detail.wake_delay_ns));
  add(detail.file);
  if (detail.major.value_or(0) != 0) add("major");
  if (detail.pages.value_or(0) > 1) add(count_of(*detail.pages, "page"));
  if (detail.bytes) add(count_of(*detail.bytes, "byte"));
  if (detail.timeout_ns.value_or(0) > 0) add("in " + format_duration(*detail.timeout_ns));
  add(detail.text);
  return facts.empty() ? name : fmt::format("{} ({})", name, facts);
}

}  // namespace

std::string error_name(int64_t result) {
  if (result >= 0 || result < -4095) return "";
  const auto number = static_cast<int>(-result);
  // The kernel's own codes for an interrupted call, which a tracer sees and the program does not.
  constexpr int kFirstRestart = 512;
  constexpr const char* kRestarts[] = {"ERESTARTSYS", "ERESTARTNOINTR", "ERESTARTNOHAND",
                                       "ENOIOCTLCMD", "ERESTART_RESTARTBLOCK"};
  const auto restart = static_cast<size_t>(number - kFirstRestart);
  const char* name = restart < std::size(kRestarts) ? kRestarts[restart] : strerrorname_np(number);
  return name != nullptr ? name : fmt::format("errno {}", number);
}

std::string_view ending_name(calls::Ending ending) {
  constexpr std::string_view kNames[] = {"",          "unwound",    "untimed",
                                         "suspended", "unfinished", "cut"};
  return kNames[static_cast<size_t>(ending)];
}

std::string describe_event(const analyze::Model& model, const analyze::FlowEvent& event) {
  const analyze::Callee& callee = model.callee(event.callee);
  std::string text = callee.label();
  if (!event.detail.empty()) {
    const trace::Detail detail = trace::parse_detail(event.detail);
    text = callee.layer == Layer::kSyscall ? syscall_text(text, detail) : kernel_text(text, detail);
  }
  if (callee.timing == trace::Timing::kAdaptive) text += " [estimated]";
  if (event.resumed) text += event.borrowed ? " [forked]" : " [continued]";
  if (event.ending != calls::Ending::kReturned)
    text += fmt::format(" [{}]", ending_name(event.ending));
  return text;
}

}  // namespace sonde::report
