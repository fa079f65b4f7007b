// Puts the source lines of the code that ran into the trace, which then needs no other file. Only
// the end of a recording tells which code that is.
#pragma once

#include <map>
#include <mutex>
#include <span>
#include <vector>

#include "symbols/module_symbols.h"
#include "trace/writer.h"

namespace sonde::record {

// The places in one module that the trace's sites name.
struct PlacesSeen {
  std::vector<uint32_t> functions;   // Indexes into the module's table.
  std::vector<LinkAddress> returns;  // Of calls.
  std::vector<LinkAddress> faults;
};

// Any thread may call it.
class SiteLog {
 public:
  void add(const trace::Site& site);
  std::map<trace::ModuleId, PlacesSeen> take();

 private:
  std::mutex mutex_;
  std::map<trace::ModuleId, PlacesSeen> places_;
};

// `entries` has the address of each function in the module's table, and 0 for an import.
void write_source_lines(trace::ModuleId module, const PlacesSeen& places,
                        std::span<const LinkAddress> entries, symbols::ModuleSymbols& symbols,
                        trace::Writer& writer);

void write_fault_names(trace::ModuleId module, const PlacesSeen& places,
                       symbols::ModuleSymbols& symbols, trace::Writer& writer);

}  // namespace sonde::record
