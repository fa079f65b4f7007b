// Phrases that messages share.
#pragma once

#include <functional>
#include <string>

#include "base/text.h"

namespace sonde {

// "WHAT: REASON. Remedy: REMEDY", less the parts that are empty.
inline std::string with_reason(std::string what, const std::string& reason,
                               const std::string& remedy) {
  if (!reason.empty()) what += ": " + reason;
  if (!remedy.empty()) what += (what.ends_with('.') ? " Remedy: " : ". Remedy: ") + remedy;
  return what;
}

// "a, b and c", or "a, b, c and 2 more".
template <typename List, typename Name = std::identity>
std::string some_of(const List& items, size_t most, Name name = {}) {
  std::string text;
  size_t shown = 0;
  for (const auto& item : items) {
    if (shown == most) return text + " and " + with_commas(items.size() - most) + " more";
    if (shown++ > 0) text += shown == items.size() ? " and " : ", ";
    text += name(item);
  }
  return text;
}

}  // namespace sonde
