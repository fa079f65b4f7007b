#include "export/slices.h"

#include "report/event_text.h"

namespace sonde::exports {

void list_arguments(std::string_view detail, calls::Ending ending, bool counted,
                    trace::Timing timing, Arguments& list) {
  const auto number = [&](std::string_view name, std::optional<int64_t> value) {
    if (value) list.push_back({name, value});
  };
  const auto text = [&](std::string_view name, std::string_view value) {
    if (!value.empty()) list.push_back({name, std::nullopt, value});
  };
  const trace::Detail facts = trace::parse_detail(detail);
  number("result", facts.result);
  number("fd", facts.descriptor);
  text("file", facts.file);
  number("bytes", facts.bytes);
  number("address", facts.address);
  number("major", facts.major);
  number("pages", facts.pages);
  number("other_tid", facts.other_tid);
  text("other_name", facts.other_name);
  number("timeout_ns", facts.timeout_ns);
  number("wake_delay_ns", facts.wake_delay_ns);
  text("text", facts.text);
  text("ending", report::ending_name(ending));
  if (timing != trace::Timing::kEvery)
    text("time", timing == trace::Timing::kNone ? "unknown" : "estimated");
  if (!counted) number("continued", 1);
}

}  // namespace sonde::exports
