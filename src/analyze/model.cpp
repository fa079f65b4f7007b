#include "analyze/model.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "analyze/function_layer.h"
#include "base/nanoseconds.h"
#include "symbols/names.h"

namespace sonde::analyze {

// Gives each site its callee. Only what ran is named, which is a small part of a large program.
class Model::Builder {
 public:
  explicit Builder(Model& model) : model_(model), contents_(model.contents()) {}

  void build() {
    model_.callees_.emplace_back();
    model_.roles_.times_functions = contents_.clock.timing != trace::Timing::kNone;
    for (const trace::Site& site : contents_.sites) add(site);
    for (const trace::Site& site : contents_.sites) {
      if (model_.roles_.roles[site.id] != calls::Role::kHosted || !site.from) continue;
      model_.roles_.hosts[site.id] = add_site(callee_around(*site.from), calls::Role::kFunction);
    }
    model_.roles_.unknown =
        add_site(merged({.name = std::string(trace::kLostName)}), calls::Role::kFunction);
    model_.other_paths_ = add_site(merged({.name = "(other paths)"}), calls::Role::kFunction);
    model_.regions_ =
        Regions(model_.reader_, model_.roles_, model_.callee_of_site_, model_.callees_);
    tell_namesakes_apart();
  }

 private:
  void add(const trace::Site& site) {
    using calls::Role;
    if (site.jumper) model_.jumpers_[site.id] = callee_of(*site.jumper);
    if (site.function) {
      const CalleeId id = callee_of(*site.function);
      add_site(id, Role::kFunction);
      if (contents_.clock.timing == trace::Timing::kNone ||
          contents_.sampled.contains(*site.function)) {
        model_.callees_[id].timing = contents_.clock.timing;
      }
    } else if (site.layer == Layer::kTracer) {
      add_site(kNoCallee, Role::kTracer);
    } else {
      const Role role = site.layer < Layer::kSyscall                ? Role::kFunction
                        : site.layer == Layer::kKernel && site.from ? Role::kHosted
                                                                    : Role::kEvent;
      add_site(merged({.layer = site.layer, .name = site.name, .instant = site.instant}), role);
    }
  }

  SiteId add_site(CalleeId callee, calls::Role role) {
    const auto site = static_cast<SiteId>(model_.callee_of_site_.size());
    model_.callee_of_site_.push_back(callee);
    if (site == model_.roles_.roles.size()) model_.roles_.roles.emplace_back();
    model_.roles_.roles[site] = role;
    return site;
  }

  CalleeId merged(Callee callee, size_t twin = 0) {
    const auto next = static_cast<CalleeId>(model_.callees_.size());
    const auto [found, is_new] = by_key_.try_emplace(
        fmt::format("{} {} {}{}{}", layer_name(callee.layer), twin, callee.file, '\0', callee.name),
        next);
    if (is_new) {
      model_.callees_.push_back(std::move(callee));
    } else if (callee.location && !model_.callees_[found->second].location) {
      model_.callees_[found->second].location = callee.location;  // It came as an import first.
    }
    return found->second;
  }

  CalleeId callee_of(trace::FunctionRef ref) {
    const auto [found, is_new] = by_function_.try_emplace(pair_key(ref.module, ref.index));
    if (!is_new) return found->second;
    const trace::Module& module = contents_.modules[ref.module];
    const trace::Function& function = contents_.function(ref);
    Callee callee{.layer = layer_of(module, function.imported), .name = model_.name_of(ref)};
    if (function.imported) return found->second = merged(std::move(callee));

    callee.file = function.file;
    callee.location = {ref.module, function.address};
    // Two static functions can have the same symbol and file name, such as a/util.c and b/util.c.
    // In a library, a repeated symbol without a file is rather one function in two versions.
    size_t twin = 0;
    if (!function.symbol.empty() && (module.is_program || !function.file.empty())) {
      auto& addresses =
          twins_[fmt::format("{}{}{} {}", module.path, '\0', function.file, function.symbol)];
      twin = addresses.try_emplace(function.address, addresses.size()).first->second;
    }
    return found->second = merged(std::move(callee), twin);
  }

  CalleeId callee_around(trace::Location location) {
    const trace::Module& module = contents_.modules[location.module];
    const auto [table, is_new] = by_address_.try_emplace(location.module);
    for (uint32_t index = 0; is_new && index < module.functions.size(); ++index) {
      const trace::Function& function = module.functions[index];
      if (!function.imported) table->second.emplace(function.address, index);
    }
    if (auto after = table->second.upper_bound(location.address); after != table->second.begin()) {
      const auto [address, index] = *--after;
      if (location.address - address < module.functions[index].size) {
        return callee_of({location.module, index});
      }
    }
    const std::string symbol = model_.symbol_at(location);
    return merged({.layer = layer_of(module, false),
                   .name = symbol.empty() ? symbols::name_by_address(module.path, location.address)
                                          : symbols::readable_name(symbol)});
  }

  void tell_namesakes_apart() {
    std::unordered_map<std::string_view, std::vector<Callee*>> by_name[kLayers.size()];
    for (Callee& callee : std::span(model_.callees_).subspan(1)) {
      by_name[static_cast<size_t>(callee.layer)][callee.name].push_back(&callee);
    }
    for (const auto& layer : by_name) {
      for (const auto& [name, namesakes] : layer) {
        if (namesakes.size() == 1) continue;
        std::unordered_map<std::string_view, size_t> in_file;
        for (const Callee* callee : namesakes) ++in_file[callee->file];
        for (Callee* callee : namesakes) {
          callee->place = callee->file;
          if (in_file[callee->file] == 1 || !callee->location) continue;
          callee->place += fmt::format("@{:#x}", callee->location->address.value);
        }
      }
    }
  }

  Model& model_;
  const trace::Contents& contents_;
  std::unordered_map<std::string, CalleeId> by_key_;
  std::unordered_map<uint64_t, CalleeId> by_function_;
  std::unordered_map<std::string, std::map<LinkAddress, size_t>> twins_;
  std::map<trace::ModuleId, std::map<LinkAddress, uint32_t>> by_address_;
};

Model::Model(trace::Reader reader, std::vector<std::string> symbol_paths)
    : reader_(std::move(reader)), search_(std::move(symbol_paths)) {
  Builder(*this).build();
}

std::vector<calls::ProbeAccount> Model::probe_accounts() const {
  using calls::Probing;
  std::vector<calls::ProbeAccount> accounts;
  for (SiteId site = 0; contents().clock.probe_ns > 0 && site < callee_of_site_.size(); ++site) {
    const bool is_syscall = roles_.roles[site] == calls::Role::kEvent &&
                            callee(callee_of_site_[site]).layer == Layer::kSyscall;
    const Probing probing = is_syscall                                     ? Probing::kSyscall
                            : roles_.roles[site] != calls::Role::kFunction ? Probing::kNone
                            : jumpers_.contains(site)                      ? Probing::kTailCall
                                                                           : Probing::kCall;
    accounts.emplace_back(contents().clock, probing);
  }
  return accounts;
}

CalleeId Model::caller(SiteId site, CalleeId below) const {
  const auto jumper = jumpers_.find(site);
  if (jumper != jumpers_.end()) return jumper->second;
  const Region* region = below == kNoCallee ? regions_.find(callee_of_site_[site]) : nullptr;
  return region == nullptr ? below : region->fork;
}

uint64_t Model::to_ns(uint64_t ticks) const {
  return rounded(static_cast<double>(ticks) * contents().clock.ns_per_tick);
}

uint64_t Model::resolution_ns() const { return rounded(contents().clock.resolution_ns); }

bool Model::is_unresolved(uint64_t ticks) const { return to_ns(ticks) < resolution_ns(); }

uint64_t Model::to_ns(Ticks time) const {
  const Ticks origin = contents().start.origin;
  return time > origin ? to_ns(time - origin) : 0;
}

Ticks Model::at(Nanos since_start) const {
  return contents().start.origin +
         rounded(static_cast<double>(since_start.count()) / contents().clock.ns_per_tick);
}

symbols::ModuleSymbols& Model::symbols_of(trace::ModuleId id) const {
  const trace::Module& module = contents().modules[id];
  if (const auto open = symbols_.find(id); open != symbols_.end()) return open->second;
  const symbols::ModuleIdentity identity{module.path, module.build_id, module.file_size,
                                         module.modified_ns};
  return symbols_.try_emplace(id, identity, search_).first->second;
}

std::vector<symbols::Refusal> Model::refusals() const {
  std::vector<symbols::Refusal> all;
  for (const auto& [id, module] : symbols_) {
    all.insert(all.end(), module.refusals().begin(), module.refusals().end());
  }
  return all;
}

std::string Model::symbol_at(trace::Location location) const {
  const auto line = contents().lines.find(location);
  if (line != contents().lines.end() && !line->second.symbol.empty()) return line->second.symbol;
  const auto function = symbols_of(location.module).function_at(location.address);
  return function ? function->symbol : "";
}

std::string Model::name_of(trace::FunctionRef ref) const {
  const trace::Function& function = contents().function(ref);
  const std::string symbol =
      function.symbol.empty() ? symbol_at({ref.module, function.address}) : function.symbol;
  if (!symbol.empty()) return symbols::readable_name(symbol);
  return symbols::name_by_address(contents().modules[ref.module].path, function.address);
}

std::string Model::source_at(trace::Location location, bool is_call) const {
  const auto line = contents().lines.find(location);
  if (line != contents().lines.end() && !line->second.file.empty()) {
    return fmt::format("{}:{}", line->second.file, line->second.line);
  }
  symbols::ModuleSymbols& module = symbols_of(location.module);
  const auto position =
      is_call ? module.line_of_call(location.address) : module.line_of_function(location.address);
  return position ? fmt::format("{}:{}", position->file, position->line) : "";
}

std::string Model::source_of(CalleeId id) const {
  const std::optional<trace::Location>& location = callees_[id].location;
  return location ? source_at(*location, false) : "";
}

std::string Model::call_source_of(SiteId id) const {
  if (id >= contents().sites.size()) return "";
  if (const Region* region = regions_.find(callee_of_site_[id])) id = region->fork_site;
  if (id >= contents().sites.size()) return "";
  const trace::Site& site = contents().sites[id];
  // A tail call returns to where its chain was called, which is not where it was made.
  return site.from && !site.jumper ? source_at(*site.from, true) : "";
}

}  // namespace sonde::analyze
