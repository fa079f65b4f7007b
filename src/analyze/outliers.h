// `why`: the slow calls of one function, or of the functions whose outliers matter most.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analyze/slow_calls.h"

namespace sonde::analyze {

inline constexpr size_t kMostFunctions = 5;  // That are picked without --function.
inline constexpr size_t kKeptOfEach = 40;    // Of their slowest calls, to choose by.

class Survey;

struct OutlierQuery {
  std::optional<Nanos> over;
  size_t most_calls = 0;  // To explain, for each function.
};

// The statistics are of the calls that were compared: in a recursion, the outermost or the others.
struct Outliers {
  enum class Calls : uint8_t { kAll, kOutermost, kInner };

  std::string function;         // As --function takes it.
  CalleeId callee = kNoCallee;  // If it was picked, and not asked for by name.
  Calls compared = Calls::kAll;
  uint64_t calls = 0;
  uint64_t untimed_calls = 0;
  uint64_t p50 = 0;
  uint64_t p99 = 0;
  uint64_t max = 0;
  uint64_t over_ns = 0;
  uint64_t slow_calls = 0;     // Also those that are not listed.
  uint64_t unkept_calls = 0;   // Those of them that a reduced trace has only counted.
  std::vector<SlowCall> slow;  // Slowest first.
  // For each Cause::rare, the least and the most of the function's calls in which it can have run.
  std::map<CalleeId, std::pair<uint64_t, uint64_t>> ran_in;
};

// Most important first. With a function there is just one, which may have no slow call.
// `survey` spares the pass over the trace, for a scope without a function and a query without a
// time.
std::vector<Outliers> find_outliers(const Scope& scope, const OutlierQuery& query,
                                    const Survey* survey = nullptr);

// Of one function in a survey of all, whether or not they stand out.
struct Slowest : Inquiry {
  uint64_t p50 = 0;
};
// Nothing if no whole call was timed.
std::optional<Slowest> slowest_of(const Model& model, const Survey& survey, CalleeId callee);
// The results have the calls and their causes, but no statistics.
std::vector<Outliers> explain_slowest(const Scope& scope, const Survey& survey,
                                      std::span<const Inquiry> inquiries);

}  // namespace sonde::analyze
