#include "symbols/inlining.h"

#include <dwarf.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <set>
#include <unordered_map>

#include "symbols/dwarf_entries.h"
#include "symbols/names.h"

namespace sonde::symbols {
namespace {

bool follow(Dwarf_Die& entry, unsigned reference) {
  Dwarf_Attribute attribute;
  return dwarf_formref_die(dwarf_attr(&entry, reference, &attribute), &entry) != nullptr;
}

// gcc gives a function that is local to its file no linkage name, so its scopes must be looked up.
// That takes a search of the unit.
std::string scoped_name(Dwarf_Die entry, std::string name) {
  for (int hops = 0; hops < 8; ++hops) {
    if (!follow(entry, DW_AT_abstract_origin) && !follow(entry, DW_AT_specification)) break;
  }
  Dwarf_Die* scopes = nullptr;
  const int count = dwarf_getscopes_die(&entry, &scopes);
  const std::unique_ptr<Dwarf_Die, decltype(&std::free)> owner(scopes, &std::free);
  for (int i = 1; i < count - 1; ++i) {  // Between the entry itself and its unit.
    if (const char* scope = dwarf_diename(&scopes[i])) name.insert(0, std::string(scope) + "::");
  }
  return name;
}

class Finder {
 public:
  explicit Finder(const NamePattern& function)
      : function_(function), bare_(std::string(bare_name(function.text()))) {}

  void visit(Dwarf_Die& entry, std::vector<Dwarf_Die>& around) {
    if (dwarf_tag(&entry) != DW_TAG_inlined_subroutine) return;
    Dwarf_Die origin = entry;
    if (!follow(origin, DW_AT_abstract_origin)) return;
    const auto [verdict, is_new] = wanted_.try_emplace(origin.addr);
    if (is_new) verdict->second = is_wanted(origin);
    if (!verdict->second) return;

    const auto holder = std::find_if(around.rbegin(), around.rend(), [](Dwarf_Die& scope) {
      return dwarf_tag(&scope) == DW_TAG_subprogram;
    });
    if (holder == around.rend() || code_ranges(*holder).empty()) return;
    const char* name = linkage_name(*holder);
    if (name == nullptr) name = dwarf_diename(&*holder);
    if (name == nullptr) return;
    copies_.insert({readable_name(name), called_at(entry).value_or(SourcePosition{})});
  }

  [[nodiscard]] std::vector<InlinedCopy> copies() const { return {copies_.begin(), copies_.end()}; }

 private:
  bool is_wanted(Dwarf_Die& origin) const {
    if (const char* symbol = linkage_name(origin)) return function_.matches(readable_name(symbol));
    const char* name = dwarf_diename(&origin);
    if (name == nullptr) return false;
    if (function_.has_wildcards()) return function_.matches(name);
    return bare_.text().find(without_template_arguments(name)) != std::string::npos &&
           bare_.matches(scoped_name(origin, name));
  }

  const NamePattern& function_;
  NamePattern bare_;  // For entries that do not tell their parameters.
  std::unordered_map<const void*, bool> wanted_;
  std::set<InlinedCopy> copies_;
};

}  // namespace

std::vector<InlinedCopy> find_inlined_copies(Dwarf* dwarf, const NamePattern& function) {
  Finder finder(function);
  for (const Dwarf_Die& unit : compilation_units(dwarf)) {
    for_each_code_entry(unit, std::bind_front(&Finder::visit, &finder));
  }
  return finder.copies();
}

}  // namespace sonde::symbols
