// Slow calls and their causes, as `why` and `check` both show them.
#pragma once

#include <span>

#include "analyze/outliers.h"
#include "report/fields.h"

namespace sonde::report {

struct CallList {
  const analyze::Model& model;
  const std::string& function;
  std::span<const analyze::SlowCall> calls;
  const analyze::Outliers* outliers = nullptr;  // If it is known how rare a rare path is.
};

// "a > b > c", not yet escaped. The outer calls give way until it fits `width`.
std::string path_text(const analyze::Model& model, std::span<const analyze::CalleeId> path,
                      size_t width);
std::string number_text(const analyze::SlowCall& call);
std::string_view kind_name(analyze::Kind kind);
// The function itself stands in for an empty path.
std::string where_text(const CallList& list, const analyze::Cause& cause, size_t width);
// Who ended the wait or took the CPU. A `*` marks one that the kernel did not show.
std::vector<std::string> party_lines(const analyze::Model& model, const analyze::Cause& cause,
                                     size_t width);

// A table, and the footnotes that it needs. `all` shortens no name.
void print_calls(Output& out, const CallList& list, bool all);
// The command that shows the first of the calls; empty if there is none.
std::string flow_command(const CallList& list, const analyze::Filter& filter,
                         std::string_view file);

void write_path(Json& json, std::string_view key, const analyze::Model& model,
                std::span<const analyze::CalleeId> path);
// The elements of an array.
void write_calls(Json& json, const CallList& list);

}  // namespace sonde::report
