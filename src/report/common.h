// The parts that the report, the tree and the flow have in common.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "analyze/scope.h"
#include "report/fields.h"

namespace sonde::report {

// A JSON document or a CSV table, around one list of records.
class Listing {
 public:
  // `write_blank` writes any one record, from which CSV takes its header.
  Listing(Output& out, Format format, const analyze::Scope& scope, std::string_view key,
          const std::function<void(Fields&)>& write_blank);

  Fields& fields() { return json_ ? static_cast<Fields&>(*json_) : *csv_; }
  // Null for CSV, which has no place for what is nested.
  Json* json() { return json_ ? &*json_ : nullptr; }
  // Ends the list and the document, and lets `write_more` add members in between.
  void finish(const std::function<void(Json&)>& write_more = {});

 private:
  std::optional<Json> json_;
  std::optional<Csv> csv_;
};

inline std::optional<int64_t> unless_zero(uint64_t number) {
  return number == 0 ? std::nullopt : std::optional(static_cast<int64_t>(number));
}

// The fields that name a group of threads, if there is a split.
void write_group(Fields& fields, const analyze::Scope& scope, const trace::Thread& member);
void write_callee(Fields& fields, const analyze::Callee& callee);
void write_estimated(Fields& fields, const analyze::Callee& callee);
void write_times(Json& json, const analyze::Model& model, const calls::ThreadTimes& times);

// The command line that was traced, as a shell would take it.
std::string command_of(const trace::Contents& contents);
// The command, the time that it took and the caveats.
void print_title(Output& out, const analyze::Scope& scope);
void print_group_title(Output& out, const analyze::Scope& scope, const calls::Threads& group);

std::string time_text(const analyze::Model& model, uint64_t ticks);
// "<10 ns" for less than a step of the clock.
std::string resolved_text(const analyze::Model& model, uint64_t ticks);
// Like that, and "-" for what has no duration. A `?` marks a time that lacks that of calls which
// were not timed.
std::string time_text(const analyze::Model& model, analyze::CalleeId id, uint64_t ticks,
                      bool untimed);

// The marks of a table's sums, which remembers those that it used and explains them.
class SumMarks {
 public:
  struct Sum {
    analyze::CalleeId callee = analyze::kNoCallee;
    uint64_t ticks = 0;
    uint64_t calls = 0;
    bool untimed = false;
    bool over_threads = false;
  };

  explicit SumMarks(const analyze::Model& model) : model_(model) {}

  std::string text(Sum sum);
  [[nodiscard]] std::string footnotes() const;  // Whole lines.

 private:
  const analyze::Model& model_;
  bool any_untimed_ = false;
  bool any_over_threads_ = false;
  bool any_unresolved_ = false;
  bool any_sampled_ = false;
};

// A line on what was done about the probes' cost, of which `times` has the amount.
std::string probes_text(const analyze::Scope& scope, const calls::ThreadTimes& times);
// `raw`, `probe_ns` and `resolution_ns`.
void write_correction(Json& json, const analyze::Scope& scope);
// The field `below_resolution`: the names of those times that are less than a step of the clock.
void write_unresolved(Fields& fields, const analyze::Model& model, analyze::CalleeId id,
                      const std::vector<std::pair<std::string_view, uint64_t>>& times);

// The file's name is enough beside the function's, and leaves room for it.
std::string short_source(const std::string& source);
std::string more_rows(size_t count);

// From the start of the recording to its end, or to its last event.
uint64_t length_ns(const analyze::Model& model);

}  // namespace sonde::report
