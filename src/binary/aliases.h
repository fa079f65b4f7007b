// Which of the names for one address a function goes by.
#pragma once

#include <string_view>
#include <tuple>

#include "binary/module.h"

namespace sonde::binary {

// Lower is better: the name that a programmer would have written.
inline auto alias_rank(const Symbol& symbol) {
  const std::string_view name = symbol.name;
  const size_t underscores = name.starts_with("_Z") ? 0 : name.find_first_not_of('_');
  return std::tuple(symbol.kind, name.ends_with(".localalias"), underscores,
                    symbol.binding == Symbol::Binding::kLocal, name.size(), name);
}

}  // namespace sonde::binary
