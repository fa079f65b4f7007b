// Sets of symbols' names, for matching what one module defines with what another uses.
#pragma once

#include <algorithm>
#include <functional>
#include <iterator>
#include <string_view>
#include <vector>

namespace sonde::record {

using NameSet = std::vector<size_t>;  // Sorted hashes.

inline size_t hash_of(std::string_view name) { return std::hash<std::string_view>{}(name); }

// `name_of` is a projection.
template <typename List, typename NameOf = std::identity>
NameSet name_set(const List& list, NameOf name_of = {}) {
  NameSet names;
  for (const auto& each : list) names.push_back(hash_of(std::invoke(name_of, each)));
  std::ranges::sort(names);
  return names;
}

inline bool contains(const NameSet& names, std::string_view name) {
  return std::ranges::binary_search(names, hash_of(name));
}

inline NameSet common(const NameSet& some, const NameSet& others) {
  NameSet names;
  std::ranges::set_intersection(some, others, std::back_inserter(names));
  return names;
}

}  // namespace sonde::record
