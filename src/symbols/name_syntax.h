// The little that must be known of demangled text to take it apart.
#pragma once

#include <cstddef>
#include <string_view>

namespace sonde::symbols {

constexpr bool is_word_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

// The length of an `operator<<`, a `->` or the like at `at`, whose brackets pair with none; else 0.
constexpr size_t operator_length(std::string_view text, size_t at) {
  constexpr std::string_view kWord = "operator";
  if (text[at] == '-') return text.substr(at).starts_with("->") ? 2 : 0;
  if (text[at] != 'o' || !text.substr(at).starts_with(kWord)) return 0;
  if (at > 0 && is_word_character(text[at - 1])) return 0;
  const std::string_view rest = text.substr(at + kWord.size());
  for (const std::string_view sign : {"<=>", "<<", ">>", "<", ">", "()", ","}) {
    if (rest.starts_with(sign)) return kWord.size() + sign.size();
  }
  return 0;
}

}  // namespace sonde::symbols
