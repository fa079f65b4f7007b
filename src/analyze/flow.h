// What happened, call by call, in order.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "analyze/scope.h"
#include "calls/find_call.h"

namespace sonde::analyze {

struct FlowEvent {
  const trace::Thread* thread = nullptr;
  size_t depth = 0;  // Among those that are shown.
  CalleeId callee = kNoCallee;
  Ticks start;
  bool resumed = false;  // It began earlier or elsewhere.
  calls::Ending ending = calls::Ending::kReturned;
  uint64_t ticks = 0;
  uint64_t tracer_ticks = 0;  // Pauses inside it, which `ticks` leaves out.
  std::string detail;         // For trace::parse_detail().
  // It is another thread's call, and is here to show who started the OpenMP region below it.
  bool borrowed = false;
};

// The scope's function's call with that number. Throws if there are not that many.
calls::FoundCall find_call(const Scope& scope, uint64_t number);

// Hands over the events, each before those inside it, until `use` returns false. They are those of
// one call, and then the other threads' shares of the OpenMP regions that it started; or else,
// thread by thread, of every call of the scope's function, or of everything.
void play_flow(const Scope& scope, const std::optional<calls::CallPlace>& call, size_t most_depth,
               const std::function<bool(const FlowEvent&)>& use);

}  // namespace sonde::analyze
