#include "symbols/inline_copies.h"

#include <dwarf.h>

#include <map>
#include <unordered_map>

#include "symbols/dwarf_entries.h"
#include "symbols/names.h"

namespace sonde::symbols {
namespace {

class Reader {
 public:
  void visit(Dwarf_Die& entry, std::vector<Dwarf_Die>& around) {
    while (!open_.empty() && open_.back().depth >= around.size()) open_.pop_back();
    std::vector<LinkRange> ranges = code_ranges(entry);
    if (dwarf_tag(&entry) == DW_TAG_subprogram) {
      open_.push_back({around.size(), ranges.empty() ? LinkAddress() : ranges.front().begin});
      if (ranges.empty() || dwarf_hasattr_integrate(&entry, DW_AT_inline) == 0) return;
      if (const std::optional<uint32_t> function = function_of(entry)) {
        std::optional<LinkAddress>& known = found.functions[*function].entry;
        if (!known) known = ranges.front().begin;
      }
      return;
    }
    if (ranges.empty() || open_.empty() || open_.back().holder == LinkAddress() ||
        is_wrapper(entry)) {
      return;
    }
    const std::optional<uint32_t> function = function_of(entry);
    if (!function) return;
    const Open outer = open_.back();
    open_.push_back({around.size(), outer.holder, static_cast<uint32_t>(found.copies.size())});
    found.copies.push_back({*function, outer.holder, outer.copy,
                            called_at(entry).value_or(SourcePosition()), std::move(ranges)});
  }

  InlineCopies found;

 private:
  struct Open {
    size_t depth = 0;
    LinkAddress holder;
    std::optional<uint32_t> copy;
  };

  std::optional<uint32_t> function_of(Dwarf_Die entry) {
    Dwarf_Attribute attribute;
    Dwarf_Die origin = entry;
    dwarf_formref_die(dwarf_attr(&entry, DW_AT_abstract_origin, &attribute), &origin);
    const auto [known, is_new] = by_origin_.try_emplace(origin.addr);
    if (!is_new) return known->second;
    const char* symbol = linkage_name(origin);
    if (symbol == nullptr) symbol = dwarf_diename(&origin);
    if (symbol == nullptr) return std::nullopt;
    InlineCopies::Function function{readable_name(symbol),
                                    declared_at(origin).value_or(SourcePosition())};
    const auto [named, is_first] =
        by_name_.try_emplace({function.name, function.declared}, found.functions.size());
    if (is_first) found.functions.push_back(std::move(function));
    return known->second = named->second;
  }

  std::vector<Open> open_;
  std::unordered_map<const void*, std::optional<uint32_t>> by_origin_;
  std::map<std::pair<std::string, SourcePosition>, uint32_t> by_name_;
};

}  // namespace

InlineCopies read_inline_copies(Dwarf* dwarf) {
  Reader reader;
  for (const Dwarf_Die& unit : compilation_units(dwarf)) {
    for_each_code_entry(unit, std::bind_front(&Reader::visit, &reader));
  }
  return std::move(reader.found);
}

}  // namespace sonde::symbols
