#include "report/reduced.h"

#include <algorithm>

#include "base/duration.h"
#include "base/text.h"

namespace sonde::report {
namespace {

constexpr size_t kMostStretches = 20;

// What is held of --last, if that is less than was asked for and than the run took.
std::optional<uint64_t> shortened_last(const trace::Contents& contents) {
  const trace::Reduced& reduced = *contents.reduced;
  if (reduced.stretches.empty() || contents.threads.empty()) return std::nullopt;
  const trace::Stretch& last = reduced.stretches.back();
  const double ns = static_cast<double>(last.end - last.begin) * contents.clock.ns_per_tick;
  if (last.begin <= contents.threads.front().start()) return std::nullopt;
  if (ns >= 0.99 * static_cast<double>(reduced.last_ns)) return std::nullopt;
  return static_cast<uint64_t>(ns);
}

std::string describe(const trace::SlowRule& rule) {
  return fmt::format("{} of {} over {}", count_of(rule.slow, "call"), rule.name,
                     format_duration(rule.limit_ns));
}

}  // namespace

std::vector<std::string> reduction_caveats(const trace::Contents& contents) {
  if (!contents.reduced) return {};
  const trace::Reduced& reduced = *contents.reduced;
  std::string kept;
  std::vector<std::string> lines(1);
  for (const trace::SlowRule& rule : reduced.rules) {
    const uint64_t dropped = rule.slow - std::min(rule.slow, rule.kept + rule.too_long);
    kept +=
        fmt::format("{}{}{}", kept.empty() ? "around " : " and ",
                    rule.kept < rule.slow ? with_commas(rule.kept) + " of " : "", describe(rule));
    if (dropped > 0) {
      lines.push_back(fmt::format("{} of {} dropped, to make room for slower ones",
                                  count_of(dropped, "slow call"), rule.name));
    }
    if (rule.too_long > 0) {
      lines.push_back(fmt::format(
          "{} of {} dropped for having too many events. Remedy: trace less, with --only or --skip",
          count_of(rule.too_long, "slow call"), rule.name));
    }
  }
  if (reduced.last_ns > 0) {
    const std::optional<uint64_t> held = shortened_last(contents);
    kept += fmt::format("{}for the last {}", kept.empty() ? "" : ", and ",
                        format_duration(held.value_or(reduced.last_ns)));
    if (held) {
      lines.push_back(fmt::format(
          "the last {} had more events than the recorder holds. Remedy: trace less, with --only or "
          "--skip",
          format_duration(reduced.last_ns)));
    }
  }
  lines[0] =
      fmt::format("the trace is reduced: it has statistics of every call, but events only {}",
                  kept.empty() ? "for its last moment" : kept);
  if (reduced.pooled_threads > 0) {
    lines.push_back(fmt::format("the statistics of {} are summed as thread 0, to bound the memory",
                                count_of(reduced.pooled_threads, "thread")));
  }
  if (!reduced.has_all_paths()) {
    lines.emplace_back(
        "there were more call paths than the recorder holds. The rest are under (other paths) in "
        "trees, and what is said to lie below a function may be too little");
  }
  return lines;
}

void write_reduction(Json& json, const trace::Contents& contents) {
  json.boolean("reduced", contents.reduced.has_value());
  if (!contents.reduced) return;
  const trace::Reduced& reduced = *contents.reduced;
  json.begin_object("reduction");
  json.begin_array("keep_slow");
  for (const trace::SlowRule& rule : reduced.rules) {
    json.begin_object();
    json.text("function", rule.name);
    json.number("limit_ns", rule.limit_ns);
    json.number("slow_calls", rule.slow);
    json.number("kept", rule.kept);
    json.number("dropped", rule.slow - std::min(rule.slow, rule.kept));
    json.end();
  }
  json.end();
  json.number("last_ns", shortened_last(contents).value_or(reduced.last_ns));
  json.number("pooled_threads", reduced.pooled_threads);
  json.boolean("all_paths", reduced.has_all_paths());
  json.end();
}

void print_stretches(Output& out, const analyze::Model& model, bool all) {
  if (!model.contents().reduced) return;
  const std::vector<trace::Stretch>& stretches = model.contents().reduced->stretches;
  out.print("\nEvents were kept for these times:\n");
  for (size_t shown = 0; const trace::Stretch& stretch : stretches) {
    if (!all && shown++ == kMostStretches) {
      out.print("  … and {} more, which --all shows\n", stretches.size() - kMostStretches);
      return;
    }
    const uint64_t from = model.to_ns(stretch.begin);
    const uint64_t to = std::max(model.to_ns(stretch.end), from + 2);
    out.print("  --from {}ns --to {}ns  ({})\n", from + 1, to - 1, format_duration(to - from));
  }
}

void write_stretches(Json& json, const analyze::Model& model) {
  if (!model.contents().reduced) return;
  json.begin_array("kept");
  for (const trace::Stretch& stretch : model.contents().reduced->stretches) {
    json.begin_object();
    json.number("from_ns", model.to_ns(stretch.begin) + 1);
    json.number("to_ns", std::max<uint64_t>(model.to_ns(stretch.end), 1) - 1);
    json.end();
  }
  json.end();
}

}  // namespace sonde::report
