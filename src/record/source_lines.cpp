#include "record/source_lines.h"

#include <set>
#include <utility>

namespace sonde::record {

void SiteLog::add(const trace::Site& site) {
  if (!site.function && !site.from) return;
  const std::lock_guard lock(mutex_);
  if (site.function) places_[site.function->module].functions.push_back(site.function->index);
  if (!site.from) return;
  PlacesSeen& places = places_[site.from->module];
  const bool is_fault = !site.function && site.layer == Layer::kKernel;
  (is_fault ? places.faults : places.returns).push_back(site.from->address);
}

std::map<trace::ModuleId, PlacesSeen> SiteLog::take() {
  const std::lock_guard lock(mutex_);
  return std::exchange(places_, {});
}

void write_source_lines(trace::ModuleId module, const PlacesSeen& places,
                        std::span<const LinkAddress> entries, symbols::ModuleSymbols& symbols,
                        trace::Writer& writer) {
  const auto write = [&](LinkAddress address, std::optional<symbols::SourcePosition> position) {
    if (!position) return;
    writer.add(trace::SourceLine{
        .location = {module, address}, .file = std::move(position->file), .line = position->line});
  };
  std::set<LinkAddress> functions;
  for (const uint32_t index : places.functions) {
    if (index < entries.size() && entries[index].value != 0) functions.insert(entries[index]);
  }
  for (const LinkAddress address : std::set(places.returns.begin(), places.returns.end())) {
    // A call that never returns may end where the next function starts. One record cannot be right
    // for both, so neither gets one.
    if (functions.erase(address) == 0) write(address, symbols.line_of_call(address));
  }
  for (const LinkAddress entry : functions) write(entry, symbols.line_of_function(entry));
}

void write_fault_names(trace::ModuleId module, const PlacesSeen& places,
                       symbols::ModuleSymbols& symbols, trace::Writer& writer) {
  for (const LinkAddress address : std::set(places.faults.begin(), places.faults.end())) {
    if (auto function = symbols.function_at(address)) {
      writer.add(
          trace::SourceLine{.location = {module, address}, .symbol = std::move(function->symbol)});
    }
  }
}

}  // namespace sonde::record
