// The answers of the commands that read a trace. None of them flushes the output.
#pragma once

#include <cstdint>
#include <optional>

#include "analyze/scope.h"
#include "report/output.h"

namespace sonde::report {

inline constexpr size_t kNoLimit = SIZE_MAX;

// Text is pruned by default, and says what it left out. JSON and CSV never are.
struct View {
  Format format = Format::kText;
  bool all = false;  // Prune nothing, and shorten no name.

  // What the user asked for, or else the default.
  [[nodiscard]] size_t limit(std::optional<size_t> given, size_t for_text) const {
    return given.value_or(format == Format::kText && !all ? for_text : kNoLimit);
  }
};

struct ReportOptions {
  std::optional<size_t> top;  // Rows in each table.
};

struct TreeOptions {
  bool callers = false;
  std::optional<double> least_percent;
  std::optional<size_t> depth;
};

struct FlowOptions {
  std::optional<uint64_t> call;  // Of the scope's function. Without it, all of them.
  std::optional<size_t> depth;
  std::optional<size_t> lines;
};

void print_report(Output& out, const analyze::Scope& scope, View view,
                  const ReportOptions& options);
void print_tree(Output& out, const analyze::Scope& scope, View view, const TreeOptions& options);
void print_flow(Output& out, const analyze::Scope& scope, View view, const FlowOptions& options);
void print_info(Output& out, const analyze::Scope& scope, View view);

}  // namespace sonde::report
