// Numbers the functions and sites of the whole recording, and tells the trace of them and of gaps.
#pragma once

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "capture/clock.h"
#include "capture/planner.h"
#include "trace/writer.h"

namespace sonde::capture {

using FunctionId = uint32_t;  // 0 is none.

class Catalog {
 public:
  Catalog(trace::Writer& writer, Planner& planner) : writer_(&writer), planner_(&planner) {}

  // The module must outlive the catalog.
  FunctionId function(const PlannedModule& module, const abi::Probe& probe);

  trace::SiteId call_site(FunctionId callee, std::optional<trace::Location> from,
                          FunctionId jumper);
  trace::SiteId named_site(Layer layer, std::string_view name, bool instant,
                           std::optional<trace::Location> from);

  // Whether a jump from `jumper` to `callee` is still the same call: from an import to the function
  // that it stands for, or within a library that is not traced inside.
  [[nodiscard]] bool implements(FunctionId callee, FunctionId jumper) const;

  [[nodiscard]] bool must_time(FunctionId function) const;
  // Tells the trace that some of its times are estimates.
  void sampled(FunctionId function);

  // Each different note is kept once.
  void note(const trace::Note& note);
  void gap(std::string what, std::string reason, std::string remedy) {
    note({trace::Note::Weight::kGap, std::move(what), std::move(reason), std::move(remedy)});
  }

  // In ticks. The first measurement holds: it is the program's own.
  void probe_cost(double ProbeCosts::*which, double ticks) {
    if (probe_costs_.call == 0) probe_costs_.*which = ticks;
  }
  [[nodiscard]] const ProbeCosts& probe_costs() const { return probe_costs_; }

  void lost(Layer layer, uint64_t events, Ticks time);

 private:
  struct Function {
    const PlannedModule* module = nullptr;
    abi::Probe probe;
    bool is_sampled = false;
  };
  using Place = std::optional<trace::Location>;

  [[nodiscard]] std::optional<trace::FunctionRef> reference(FunctionId function) const;
  trace::SiteId add(trace::Site site);

  trace::Writer* writer_;
  Planner* planner_;
  std::vector<Function> functions_{1};
  std::vector<std::vector<FunctionId>> function_ids_;  // By module and index.
  std::map<std::tuple<FunctionId, Place, FunctionId>, trace::SiteId> call_sites_;
  std::map<std::tuple<Layer, std::string, bool, Place>, trace::SiteId> named_sites_;
  trace::SiteId site_count_ = 0;
  ProbeCosts probe_costs_;
  std::set<std::pair<std::string, std::string>> noted_;
};

}  // namespace sonde::capture
