#include "report/report.h"

#include "analyze/profile.h"
#include "report/caveats.h"
#include "report/common.h"
#include "report/profile_text.h"
#include "report/regions.h"

namespace sonde::report {
namespace {

using analyze::Distribution;
using analyze::Model;
using analyze::Row;

constexpr size_t kDefaultRows = 15;

void write_row(Fields& fields, const analyze::Scope& scope, const trace::Thread& thread,
               const Row& row) {
  const Model& model = scope.model();
  write_callee(fields, model.callee(row.callee));
  fields.number("calls", row.calls);
  fields.number("total_ns", model.to_ns(row.total));
  fields.number("self_ns", model.to_ns(row.self));
  const uint64_t calls = std::max<uint64_t>(row.calls, 1);
  std::vector<std::pair<std::string_view, uint64_t>> per_call = {{"total_ns", row.total / calls},
                                                                 {"self_ns", row.self / calls}};
  for (const auto& [key, member] :
       {std::pair("mean_ns", &Distribution::mean), std::pair("min_ns", &Distribution::min),
        std::pair("p50_ns", &Distribution::p50), std::pair("p99_ns", &Distribution::p99),
        std::pair("p999_ns", &Distribution::p999), std::pair("max_ns", &Distribution::max)}) {
    fields.number(key, row.distribution ? std::optional(model.to_ns(*row.distribution.*member))
                                        : std::nullopt);
    if (row.distribution) per_call.emplace_back(key, *row.distribution.*member);
  }
  fields.rare_number("untimed_calls", unless_zero(row.untimed_calls));
  write_estimated(fields, model.callee(row.callee));
  fields.rare_text("file", model.callee(row.callee).file);
  fields.rare_number("cost_ns", unless_zero(model.to_ns(row.cost)));
  fields.rare_number("summed_threads", unless_zero(row.threads > 1 ? row.threads : 0));
  fields.rare_text("symbol", model.callee(row.callee).outlined_name);
  write_unresolved(fields, model, row.callee, per_call);
  write_group(fields, scope, thread);
}

void begin_relative(Json& json, const Model& model, const analyze::Relative& relative) {
  json.begin_object();
  write_callee(json, model.callee(relative.callee));
  json.rare_text("file", model.callee(relative.callee).file);
  json.number("calls", relative.calls);
  json.rare_number("untimed_calls", unless_zero(relative.untimed_calls));
}

void write_layer_times(Json& json, const Model& model, const analyze::LayerTicks& layers) {
  json.begin_object("layer_ns");
  for (const Layer layer : kLayers) {
    json.number(layer_name(layer), model.to_ns(layers[static_cast<size_t>(layer)]));
  }
  json.end();
}

void write_spread(Json& json, const Model& model, const analyze::Focus& focus) {
  json.begin_array("histogram");
  for (const analyze::HistogramBin& bin : focus.histogram) {
    json.begin_object();
    json.number("from_ns", bin.from_ns);
    json.number("below_ns", bin.below_ns);
    json.number("calls", bin.calls);
    json.end();
  }
  json.end();
  if (!focus.rhythm) return;
  json.number("period_ns", model.to_ns(focus.rhythm->period));
  json.number("min_period_ns", model.to_ns(focus.rhythm->shortest));
  json.number("max_period_ns", model.to_ns(focus.rhythm->longest));
  json.number("jitter_ns", model.to_ns(focus.rhythm->jitter()));
}

void write_relatives(Json& json, const Model& model, const Row& row) {
  json.begin_array("parents");
  for (const analyze::Relative& parent : row.parents) {
    begin_relative(json, model, parent);
    json.end();
  }
  json.end();
  if (!row.focus) return;

  json.rare_text("source", model.source_of(row.callee));
  write_layer_times(json, model, row.focus->layers);
  write_spread(json, model, *row.focus);
  json.begin_array("call_sites");
  for (const analyze::Caller& caller : analyze::callers_by_line(model, *row.focus)) {
    if (caller.callee == analyze::kNoCallee) continue;
    begin_relative(json, model, caller);
    json.number("total_ns", model.to_ns(caller.ticks));
    json.rare_text("source", caller.source);
    json.end();
  }
  json.end();
  json.begin_array("children");
  for (const analyze::Relative& child : row.focus->children) {
    begin_relative(json, model, child);
    json.number("total_ns", model.to_ns(child.ticks));
    json.end();
  }
  json.end();
}

void list_rows(Output& out, const analyze::Scope& scope, Format format, size_t most_rows) {
  const Model& model = scope.model();
  const auto write = [&](Fields& fields, const trace::Thread& thread, const Row& row, Json* json) {
    fields.begin_record();
    write_row(fields, scope, thread, row);
    if (json != nullptr) write_relatives(*json, model, row);
    fields.end_record();
  };
  Listing listing(out, format, scope, "rows",
                  [&](Fields& fields) { write(fields, {}, {}, nullptr); });

  analyze::Profile all;
  std::vector<std::pair<const trace::Thread*, calls::ThreadTimes>> groups;
  analyze::make_profiles(scope, [&](const analyze::Profile& profile) {
    if (profile.threads.empty()) return;
    std::array<size_t, kLayers.size()> listed{};
    for (const Row& row : profile.rows) {
      if (listed[static_cast<size_t>(model.callee(row.callee).layer)]++ >= most_rows) continue;
      write(listing.fields(), *profile.threads.front(), row, listing.json());
    }
    all.times += profile.times;
    for (size_t layer = 0; layer < kLayers.size(); ++layer)
      all.layers[layer] += profile.layers[layer];
    groups.emplace_back(profile.threads.front(), profile.times);
  });

  listing.finish([&](Json& json) {
    write_times(json, model, all.times);
    write_layer_times(json, model, all.layers);
    write_correction(json, scope);
    write_open_stacks(json, scope);
    write_regions(json, scope);
    if (scope.filter().split == analyze::Split::kNone) return;
    json.begin_array("groups");
    for (const auto& [thread, times] : groups) {
      json.begin_object();
      write_group(json, scope, *thread);
      write_times(json, model, times);
      json.end();
    }
    json.end();
  });
}

}  // namespace

void print_report(Output& out, const analyze::Scope& scope, View view,
                  const ReportOptions& options) {
  const size_t most_rows = view.limit(options.top, kDefaultRows);
  if (view.format != Format::kText) return list_rows(out, scope, view.format, most_rows);
  print_title(out, scope);
  print_open_stacks(out, scope, view.all);
  analyze::make_profiles(scope, [&](const analyze::Profile& profile) {
    print_profile(out, scope, profile, most_rows, view.all);
  });
  print_regions(out, scope, most_rows, view.all);
}

}  // namespace sonde::report
