#include "report/regions.h"

#include <algorithm>

#include "analyze/region_times.h"
#include "base/text.h"
#include "report/caveats.h"
#include "report/common.h"
#include "report/layout.h"

namespace sonde::report {
namespace {

using analyze::RegionTimes;
using analyze::TeamMember;

TeamMember sum_of(const RegionTimes& region) {
  TeamMember sum;
  for (const TeamMember& member : region.team) {
    sum.calls += member.calls;
    sum.work += member.work;
    sum.preempted += member.preempted;
    sum.barrier += member.barrier;
  }
  return sum;
}

// The most work of a thread over the least. Nothing if that is none.
std::optional<double> imbalance(const RegionTimes& region, bool with_preemption) {
  std::vector<uint64_t> works;
  works.reserve(region.team.size());
  for (const TeamMember& member : region.team) {
    works.push_back(member.work - (with_preemption ? 0 : member.preempted));
  }
  const auto [least, most] = std::ranges::minmax(works);
  if (least == 0) return std::nullopt;
  return static_cast<double>(most) / static_cast<double>(least);
}

std::string imbalance_text(const RegionTimes& region) {
  const auto ratio = [&](bool with_preemption) {
    const std::optional<double> value = imbalance(region, with_preemption);
    return value ? fmt::format("1:{:.1f}", *value) : "total";
  };
  const std::string all = ratio(true);
  const std::string running = ratio(false);
  return "imbalance " + all + (running == all ? "" : ", or " + running + " without preemption");
}

void print_region(Output& out, const analyze::Model& model, RegionTimes region, size_t most_rows,
                  bool whole_names) {
  const analyze::Region& origin = *model.regions().find(region.body);
  const std::string source = model.call_source_of(origin.fork_site);
  const std::string name = printable(model.callee(region.body).label());
  out.print("\n{} {}{}\n", out.styled(Style::kBold, "OpenMP:"),
            whole_names ? name : elide(name, out.width() * 2 / 3),
            source.empty() ? "" : ", started at " + short_source(source));
  out.print("  {} of wall time in {}{}\n", time_text(model, region.wall),
            count_of(region.forks, "run"),
            region.team.size() > 1 ? "; " + imbalance_text(region) : "");

  const TeamMember sum = sum_of(region);
  Table table({"THREAD", "CALLS", "WORK", "%", "OF IT PREEMPTED", "BARRIER WAIT"}, 1, whole_names);
  const auto add = [&](std::string label, const TeamMember& member, Style style) {
    table.add({std::move(label), with_commas(member.calls), time_text(model, member.work),
               percent(member.work, sum.work),
               member.preempted == 0 ? "-" : time_text(model, member.preempted),
               time_text(model, member.barrier)},
              style);
  };
  table.add_headings();
  const size_t threads = region.team.size();
  if (threads > most_rows) {
    std::ranges::stable_sort(region.team, std::greater(), &TeamMember::work);
    region.team.resize(most_rows);
  }
  for (const TeamMember& member : region.team)
    add(describe_thread(*member.thread), member, Style::kPlain);
  if (threads > most_rows) table.add({more_rows(threads - most_rows)}, Style::kDim);
  if (threads > 1) add("summed over " + count_of(threads, "thread"), sum, Style::kDim);
  table.print(out);
}

}  // namespace

void print_regions(Output& out, const analyze::Scope& scope, size_t most_rows, bool whole_names) {
  const std::vector<RegionTimes> regions = analyze::region_times(scope);
  for (size_t index = 0; index < std::min(regions.size(), most_rows); ++index) {
    print_region(out, scope.model(), regions[index], most_rows, whole_names);
  }
  if (regions.size() > most_rows)
    out.print("\nOpenMP: {}\n", more_rows(regions.size() - most_rows));
}

void write_regions(Json& json, const analyze::Scope& scope) {
  const analyze::Model& model = scope.model();
  json.begin_array("regions");
  for (const RegionTimes& region : analyze::region_times(scope)) {
    const analyze::Region& origin = *model.regions().find(region.body);
    json.begin_object();
    json.text("name", model.callee(region.body).name);
    json.rare_text("started_by", model.callee(origin.starter).name);
    json.rare_text("source", model.call_source_of(origin.fork_site));
    json.number("runs", region.forks);
    json.number("wall_ns", model.to_ns(region.wall));
    if (const auto ratio = imbalance(region, true)) json.real("imbalance", *ratio);
    json.begin_array("threads");
    for (const TeamMember& member : region.team) {
      json.begin_object();
      json.number("tid", member.thread->tid);
      json.number("calls", member.calls);
      json.number("work_ns", model.to_ns(member.work));
      json.number("preempted_ns", model.to_ns(member.preempted));
      json.number("barrier_wait_ns", model.to_ns(member.barrier));
      json.end();
    }
    json.end();
    json.end();
  }
  json.end();
}

}  // namespace sonde::report
