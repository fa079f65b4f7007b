#include "symbols/names.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/paths.h"
#include "symbols/demangle.h"
#include "symbols/shorten.h"

namespace sonde::symbols {
namespace {

// Where a legacy Rust symbol ends, which is after `17h`, 16 hexadecimal digits and `E`; else 0.
// Its path may hold dots, so the first dot need not start a suffix.
size_t legacy_rust_end(std::string_view symbol) {
  constexpr size_t kHashLength = 20;
  if (!symbol.starts_with("_ZN")) return 0;
  for (size_t at = symbol.find("17h"); at != std::string_view::npos;
       at = symbol.find("17h", at + 1)) {
    const size_t end = at + kHashLength;
    if (end > symbol.size()) break;
    if (symbol[end - 1] == 'E' && (end == symbol.size() || symbol[end] == '.')) return end;
  }
  return 0;
}

// LLVM makes local names unique with a long number, which tells a reader nothing.
std::string_view without_unique_number(std::string_view suffix) {
  return suffix.substr(0, std::min(suffix.find(".llvm."), suffix.find(".__uniq.")));
}

}  // namespace

std::string readable_name(std::string_view symbol) {
  if (!symbol.starts_with("_Z") && !symbol.starts_with("_R")) {
    const std::string_view name = without_unique_number(symbol);
    return std::string(name.empty() ? symbol : name);
  }
  const size_t rust_end = legacy_rust_end(symbol);
  const std::string mangled(symbol.substr(0, rust_end != 0 ? rust_end : symbol.find('.')));

  std::optional<std::string> name;
  if (rust_end != 0 || symbol.starts_with("_R")) name = demangle_rust(mangled);
  if (!name) {
    name = demangle_cpp(mangled);
    if (!name) return std::string(symbol);
    name = shorten_cpp(*name);
  }
  return name->append(without_unique_number(symbol.substr(mangled.size())));
}

std::string name_by_address(std::string_view module_path, LinkAddress address) {
  return fmt::format("{}+{:#x}", file_name(module_path), address.value);
}

}  // namespace sonde::symbols
