#include "report/diff.h"

#include <cmath>

#include "base/nanoseconds.h"
#include "report/caveats.h"
#include "report/common.h"
#include "report/diff_text.h"
#include "report/path_limit.h"

namespace sonde::report {
namespace {

using analyze::Both;
using analyze::Change;
using analyze::Diff;
using analyze::DiffRow;
using analyze::kNew;
using analyze::kOld;
using analyze::kSides;
using analyze::Presence;
using analyze::Side;

constexpr Both<std::string_view> kKeys = {"old", "new"};

std::string_view speed_word(double growth) {
  return growth == 0 ? "noise" : growth > 0 ? "slower" : "faster";
}

std::string_view verdict(const DiffRow& row, const std::optional<Change>& change) {
  return row.presence != Presence::kBoth || !row.has_times
             ? ""
             : speed_word(change ? change->growth() : 0);
}

std::string_view count_word(const DiffRow& row) {
  const uint64_t before = row.figures[kOld].calls;
  const uint64_t after = row.figures[kNew].calls;
  if (row.presence == Presence::kUnknown) return "";
  if (!row.calls_changed) return before == after ? "same" : "noise";
  return after > before ? "more" : "fewer";
}

void write_row(Fields& fields, const Diff& diff, const DiffRow& row) {
  fields.begin_record();
  write_callee(fields, diff.callee(row.match));
  fields.text("status", diff_status(row));
  for (const Side side : kSides) {
    const analyze::Figures& figures = row.figures[side];
    const bool known = row.presence != Presence::kUnknown || figures.calls + figures.total > 0;
    const auto write = [&](std::string_view key, std::optional<uint64_t> value) {
      fields.number(fmt::format("{}_{}", kKeys[side], key), known ? value : std::nullopt);
    };
    write("calls", figures.calls);
    write("total_ns", figures.total);
    write("self_ns", figures.self);
    write("mean_ns", figures.mean);
    write("p99_ns", figures.p99);
    write("max_ns", figures.max);
    fields.rare_number(fmt::format("{}_untimed_calls", kKeys[side]),
                       unless_zero(figures.untimed_calls));
  }
  fields.text("calls", count_word(row));
  fields.text("self", verdict(row, row.own));
  fields.text("mean", verdict(row, row.whole));
  fields.text("total", verdict(row, row.total));
  fields.text("tail", verdict(row, row.tail));
  const int64_t effect = std::llround(std::clamp(row.effect, -9e18, 9e18));
  fields.rare_number("effect_ns", effect == 0 ? std::nullopt : std::optional(effect));
  fields.rare_text("through", diff.callee(row.total_through).label());
  fields.rare_text("in", diff.callee(row.whole_in).label());
  fields.rare_text("tail_through", diff.callee(row.tail_through).label());
  fields.rare_text("reason", row.unknown);
  fields.rare_text("file", diff.callee(row.match).file);
  fields.end_record();
}

void write_traces(Json& json, const Diff& diff, const DiffOptions& options) {
  const trace::Contents& before = diff.models[kOld]->contents();
  const trace::Contents& after = diff.models[kNew]->contents();
  json.boolean("complete", before.complete() && after.complete());
  json.number("lost_events", analyze::lost_events(before) + analyze::lost_events(after));
  for (const Side side : kSides) {
    json.begin_object(kKeys[side]);
    json.text("path", options.paths[side]);
    json.text("command", command_of(diff.models[side]->contents()));
    json.number("length_ns", length_ns(*diff.models[side]));
    json.number("interference_ns", rounded(diff.interference[side]));
    write_caveats(json, diff.models[side]->contents());
    json.end();
  }
  json.begin_object("noise");
  json.number("compared_rows", diff.compared_rows);
  json.number("noise_rows", diff.noise_rows);
  json.real("drift", diff.noise.drift);
  json.real("scatter", diff.noise.scatter);
  json.number("clock_ns", rounded(diff.noise.clock));
  json.number("stall_ns", rounded(diff.noise.stall));
  json.end();
}

void write_layers(Json& json, const Diff& diff) {
  Both<double> sum{};
  for (const analyze::LayerChange& change : diff.layers) {
    for (const Side side : kSides) sum[side] += change.self[side];
  }
  json.begin_array("layers");
  for (const Layer layer : kLayers) {
    const analyze::LayerChange& change = diff.layers[static_cast<size_t>(layer)];
    json.begin_object();
    json.text("layer", layer_name(layer));
    json.text("status", change.compared ? speed_word(change.growth) : "not_compared");
    for (const Side side : kSides) {
      if (!change.compared) break;
      json.number(fmt::format("{}_self_ns", kKeys[side]), rounded(change.self[side]));
      json.real(fmt::format("{}_share", kKeys[side]), change.self[side] / std::max(sum[side], 1.0));
    }
    json.end();
  }
  json.end();
}

void write_paths(Json& json, const Diff& diff, size_t most) {
  json.begin_array("paths");
  for (const analyze::PathChange& change : diff.paths) {
    if (most-- == 0) break;
    json.begin_object();
    json.text("status", change.side == kNew ? "new" : "gone");
    json.text("layer", layer_name(diff.callee(change.path.back()).layer));
    json.begin_array("path");
    for (const analyze::MatchId id : change.path) json.text({}, diff.callee(id).label());
    json.end();
    json.number("depth", change.depth);
    json.number("paths", change.paths);
    json.number("calls", change.calls);
    json.number("total_ns", rounded(change.total));
    json.end();
  }
  json.end();
}

}  // namespace

std::string_view diff_status(const DiffRow& row) {
  constexpr std::string_view kByPresence[] = {"", "new", "gone", "not_compared"};
  if (row.presence != Presence::kBoth) return kByPresence[static_cast<size_t>(row.presence)];
  return verdict(row, row.own ? row.own : row.whole ? row.whole : row.total ? row.total : row.tail);
}

void print_diff(Output& out, Both<const analyze::Model*> models, const analyze::Filter& filter,
                View view, const DiffOptions& options) {
  const Diff diff =
      analyze::compare(models, filter, view.format != Format::kText || !filter.function.empty());
  if (view.format == Format::kText) return print_diff_text(out, diff, filter, view, options);
  for (const Side side : kSides) {
    const trace::Contents& contents = models[side]->contents();
    if (view.format == Format::kCsv || !contents.complete()) {
      warn(fmt::format("{} is {}", side == kOld ? "OLD" : "NEW", options.paths[side]));
    }
    print_caveats(out, view.format, contents);
  }
  if (!diff.has_all_paths) warn(path_limit_text());
  const size_t most = options.top.value_or(kNoLimit);
  const auto write_rows = [&](Fields& fields) {
    for (size_t index = 0; index < std::min(most, diff.rows.size()); ++index) {
      write_row(fields, diff, diff.rows[index]);
    }
  };
  if (view.format == Format::kCsv) {
    Csv csv(out);
    write_row(csv, diff, {});
    return write_rows(csv);
  }
  Json json(out);
  write_traces(json, diff, options);
  write_path_limit(json, diff.has_all_paths);
  write_layers(json, diff);
  json.begin_array("rows");
  write_rows(json);
  json.end();
  write_paths(json, diff, most);
  json.end();
}

}  // namespace sonde::report
