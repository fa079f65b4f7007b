#include "capture/catalog.h"

#include <algorithm>
#include <utility>

namespace sonde::capture {

FunctionId Catalog::function(const PlannedModule& module, const abi::Probe& probe) {
  const uint32_t index = probe.function;
  if (module.id >= function_ids_.size()) function_ids_.resize(module.id + 1);
  std::vector<FunctionId>& ids = function_ids_[module.id];
  if (index >= ids.size()) ids.resize(index + 1);
  if (ids[index] == 0) {
    ids[index] = static_cast<FunctionId>(functions_.size());
    functions_.push_back({&module, probe});
  }
  return ids[index];
}

trace::SiteId Catalog::call_site(FunctionId callee, Place from, FunctionId jumper) {
  const auto [entry, is_new] = call_sites_.try_emplace({callee, from, jumper});
  if (is_new) {
    entry->second = add({.function = reference(callee), .from = from, .jumper = reference(jumper)});
  }
  return entry->second;
}

trace::SiteId Catalog::named_site(Layer layer, std::string_view name, bool instant, Place from) {
  const auto [entry, is_new] = named_sites_.try_emplace({layer, std::string(name), instant, from});
  if (is_new) {
    entry->second =
        add({.layer = layer, .name = std::string(name), .instant = instant, .from = from});
  }
  return entry->second;
}

bool Catalog::implements(FunctionId callee, FunctionId jumper) const {
  const Function& function = functions_[callee];
  const abi::Probe& from = functions_[jumper].probe;
  if (function.probe.from_traced_code_only) return from.import != 0 || from.from_traced_code_only;
  if (from.import == 0 || function.probe.import != 0) return false;
  const std::vector<abi::Export>& exports = function.module->plan.exports;
  auto each = std::ranges::lower_bound(exports, from.import, {}, &abi::Export::name);
  for (; each != exports.end() && each->name == from.import; ++each) {
    if (each->function == function.probe.function || each->function == abi::kNoFunction)
      return true;
  }
  return false;
}

bool Catalog::must_time(FunctionId function) const {
  const std::optional<trace::FunctionRef> ref = reference(function);
  return ref && planner_->must_time(*ref);
}

void Catalog::sampled(FunctionId function) {
  const std::optional<trace::FunctionRef> ref = reference(function);
  if (ref && !std::exchange(functions_[function].is_sampled, true))
    writer_->add(trace::Sampled{*ref});
}

void Catalog::note(const trace::Note& note) {
  if (noted_.emplace(note.what, note.reason).second) writer_->add(note);
}

void Catalog::lost(Layer layer, uint64_t events, Ticks time) {
  if (events != 0) writer_->add(trace::Loss{layer, events, time});
}

std::optional<trace::FunctionRef> Catalog::reference(FunctionId function) const {
  if (function == 0) return std::nullopt;
  return trace::FunctionRef{functions_[function].module->id, functions_[function].probe.function};
}

trace::SiteId Catalog::add(trace::Site site) {
  site.id = site_count_++;
  writer_->add(site);
  planner_->saw(site);
  return site.id;
}

}  // namespace sonde::capture
