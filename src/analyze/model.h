// A trace as users see it: callees with names, and times in nanoseconds.
#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "analyze/callee.h"
#include "analyze/openmp.h"
#include "calls/call.h"
#include "symbols/module_symbols.h"
#include "trace/reader.h"

namespace sonde::analyze {

using trace::SiteId;

class Model {
 public:
  // `symbol_paths` are those of --symbols.
  explicit Model(trace::Reader reader, std::vector<std::string> symbol_paths = {});

  [[nodiscard]] const trace::Reader& reader() const { return reader_; }
  [[nodiscard]] const trace::Contents& contents() const { return reader_.contents(); }

  [[nodiscard]] const std::vector<Callee>& callees() const { return callees_; }
  [[nodiscard]] const Callee& callee(CalleeId id) const { return callees_[id]; }
  // These cover the trace's sites, and after them those that the model made up.
  [[nodiscard]] const calls::SiteRoles& roles() const { return roles_; }
  [[nodiscard]] const std::vector<CalleeId>& callee_of_site() const { return callee_of_site_; }
  // For SiteRoles. Empty if the probes' cost was not measured.
  [[nodiscard]] std::vector<calls::ProbeAccount> probe_accounts() const;
  // What calls are shown under if their path found no room, in the recorder or in a tree.
  [[nodiscard]] SiteId other_paths() const { return other_paths_; }
  [[nodiscard]] const Regions& regions() const { return regions_; }
  // Who made the call: the function that jumped if it is a tail call, the fork if it is an OpenMP
  // worker's share of a region, and otherwise `below`.
  [[nodiscard]] CalleeId caller(SiteId site, CalleeId below) const;

  [[nodiscard]] uint64_t to_ns(uint64_t ticks) const;
  [[nodiscard]] uint64_t resolution_ns() const;
  // Whether a duration is shorter than one step of the clock.
  [[nodiscard]] bool is_unresolved(uint64_t ticks) const;
  // Since the recording began.
  [[nodiscard]] uint64_t to_ns(Ticks time) const;
  [[nodiscard]] Ticks at(Nanos since_start) const;

  [[nodiscard]] std::string name_of(trace::FunctionRef function) const;
  // Such as "src/a.c:12"; empty if unknown.
  [[nodiscard]] std::string source_of(CalleeId id) const;
  [[nodiscard]] std::string call_source_of(SiteId site) const;
  // Opens the module's files on first use.
  [[nodiscard]] symbols::ModuleSymbols& symbols_of(trace::ModuleId module) const;
  // The files that were looked at so far, and did not match.
  [[nodiscard]] std::vector<symbols::Refusal> refusals() const;

 private:
  class Builder;

  [[nodiscard]] std::string symbol_at(trace::Location location) const;
  [[nodiscard]] std::string source_at(trace::Location location, bool is_call) const;

  trace::Reader reader_;
  std::vector<Callee> callees_;
  calls::SiteRoles roles_;
  std::vector<CalleeId> callee_of_site_;
  std::unordered_map<SiteId, CalleeId> jumpers_;
  SiteId other_paths_ = 0;
  Regions regions_;
  mutable symbols::DebugSearch search_;
  mutable std::map<trace::ModuleId, symbols::ModuleSymbols> symbols_;
};

}  // namespace sonde::analyze
