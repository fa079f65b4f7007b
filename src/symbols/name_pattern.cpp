#include "symbols/name_pattern.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "base/spelling.h"
#include "symbols/name_syntax.h"
#include "symbols/names.h"

namespace sonde::symbols {
namespace {

using namespace std::string_view_literals;

constexpr size_t kNowhere = std::string_view::npos;
constexpr std::string_view kAnonymous = "(anonymous namespace)::";
// Other dots are part of a name, as in Go's `main.run`.
constexpr std::array kCloneWords = {"constprop"sv, "isra"sv,        "part"sv,        "cold"sv,
                                    "lto_priv"sv,  "localalias"sv,  "_omp_fn"sv,     "resolver"sv,
                                    "argprom"sv,   "specialized"sv, "omp_outlined"sv};

std::string_view without_clone_suffix(std::string_view name) {
  size_t tail = name.size();
  while (tail > 0 && (is_word_character(name[tail - 1]) || name[tail - 1] == '.')) --tail;
  for (size_t dot = name.find('.', tail); dot != kNowhere; dot = name.find('.', dot + 1)) {
    const std::string_view word = name.substr(dot + 1, name.find('.', dot + 1) - dot - 1);
    const bool is_number = !word.empty() && word.find_first_not_of("0123456789") == kNowhere;
    if (dot > 0 && (is_number || std::ranges::find(kCloneWords, word) != kCloneWords.end())) {
      return name.substr(0, dot);
    }
  }
  return name;
}

std::string_view without_qualifiers(std::string_view name) {
  for (const std::string_view qualifier : {" &&", " &", " volatile", " const"}) {
    if (name.ends_with(qualifier)) name.remove_suffix(qualifier.size());
  }
  return name;
}

std::string_view without_parameters(std::string_view name) {
  if (!name.ends_with(')') || name.ends_with("operator()")) return name;
  size_t depth = 0;
  for (size_t at = name.size() - 1; at > 0; --at) {
    if (name[at] == ')') ++depth;
    if (name[at] == '(' && --depth == 0) return name.substr(0, at);
  }
  return name;
}

bool equal_but_for_spaces(std::string_view a, std::string_view b) {
  for (size_t i = 0, j = 0;; ++i, ++j) {
    while (i < a.size() && a[i] == ' ') ++i;
    while (j < b.size() && b[j] == ' ') ++j;
    if (i == a.size() || j == b.size()) return i == a.size() && j == b.size();
    if (a[i] != b[j]) return false;
  }
}

// In `f(char*)` the star is a pointer; in `f(*)` and `f(int, *)` it is a wildcard.
std::string glob_of(std::string_view pattern) {
  const size_t parameters = bare_name(pattern).size();
  std::string glob;
  bool has_wildcards = false;
  char before = '(';  // The last character that is not a space.
  for (size_t at = 0; at < pattern.size(); ++at) {
    const char c = pattern[at];
    const bool is_pointer = c == '*' && at > parameters && before != '(' && before != ',';
    if (is_pointer || pattern.substr(at).starts_with("[]")) {
      glob += '\\';
    } else if (c == '*' || c == '?' || c == '[') {
      has_wildcards = true;
    }
    glob += c;
    if (c != ' ') before = c;
  }
  return has_wildcards ? glob : "";
}

std::string lower_case(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

}  // namespace

std::string_view bare_name(std::string_view name) {
  return without_parameters(without_qualifiers(without_clone_suffix(name)));
}

std::string without_template_arguments(std::string_view name) {
  std::string plain;
  size_t depth = 0;
  for (size_t at = 0; at < name.size(); ++at) {
    if (const size_t length = operator_length(name, at)) {
      if (depth == 0) plain += name.substr(at, length);
      at += length - 1;
    } else if (at == 0 && name[at] == '<') {
      plain += '<';  // Rust's `<T as Trait>::f`.
    } else if (name[at] == '<') {
      if (depth++ == 0 && plain.ends_with("::")) plain.resize(plain.size() - 2);
    } else if (name[at] == '>' && depth > 0) {
      --depth;
    } else if (depth == 0) {
      plain += name[at];
    }
  }
  if (plain.ends_with(' ')) plain.pop_back();  // From `operator< <int>`.
  return plain;
}

NamePattern::NamePattern(std::string text, Syntax syntax)
    : text_(std::move(text)),
      name_(readable_name(text_)),
      glob_(syntax == Syntax::kGlob && name_ == text_ ? glob_of(name_) : ""),
      has_parameters_(bare_name(name_).size() < without_clone_suffix(name_).size()) {}

bool NamePattern::matches_form(std::string_view form) const {
  if (glob_.empty()) return equal_but_for_spaces(name_, form);
  return fnmatch(glob_.c_str(), std::string(form).c_str(), 0) == 0;
}

bool NamePattern::matches(std::string_view name) const {
  if (name == name_ || matches_some_form(name)) return true;
  if (name.find(kAnonymous) == kNowhere) return false;
  std::string named(name);
  for (size_t at = 0; (at = named.find(kAnonymous, at)) != kNowhere;) {
    named.erase(at, kAnonymous.size());
  }
  return matches_some_form(named);
}

bool NamePattern::matches_some_form(std::string_view name) const {
  const std::string_view unsuffixed = without_clone_suffix(name);
  const std::string_view suffix = name.substr(unsuffixed.size());
  const std::string_view unqualified = without_qualifiers(unsuffixed);
  const std::string_view bare = without_parameters(unqualified);
  const bool is_template = bare.find('<') != kNowhere;

  if (has_parameters_) {
    if (matches_form(name) || matches_form(unsuffixed) || matches_form(unqualified)) return true;
    return is_template &&
           matches_form(without_template_arguments(bare).append(unqualified.substr(bare.size())));
  }
  // The parameters stay out of it, or `*alloc*` would find all that takes an allocator.
  if (matches_form(bare)) return true;
  if (!suffix.empty() && matches_form(std::string(bare).append(suffix))) return true;
  return is_template && matches_form(without_template_arguments(bare));
}

NearName::NearName(std::string_view wanted)
    : wanted_(lower_case(without_template_arguments(bare_name(wanted)))), cost_(SIZE_MAX) {
  std::erase_if(wanted_, [](char c) { return c == '*' || c == '?'; });
}

void NearName::offer(std::string_view name) {
  const std::string plain = lower_case(without_template_arguments(bare_name(name)));
  const size_t scope = plain.rfind("::");
  const std::string_view last = std::string_view(plain).substr(scope == kNowhere ? 0 : scope + 2);
  const size_t most_edits = std::min<size_t>(wanted_.size() / 3, 3);

  // From the likeliest: a missing scope or the wrong case, a slip of the hand, a part of the name.
  size_t cost = SIZE_MAX;
  if (plain.ends_with("::" + wanted_)) cost = 1;
  for (const std::string_view form : {std::string_view(plain), last}) {
    const auto [shorter, longer] = std::minmax({form.size(), wanted_.size()});
    if (longer - shorter > most_edits) continue;
    const size_t edits = edit_distance(wanted_, form);
    if (edits <= most_edits)
      cost = std::min(cost, 2 * edits + (form.size() < plain.size() ? 1 : 0));
  }
  if (wanted_.size() >= 3 && plain.find(wanted_) != kNowhere) {
    cost = std::min(cost, 8 + plain.size());
  }
  if (cost >= cost_) return;
  cost_ = cost;
  // With the right name, it was the parameters that were wrong.
  best_ = cost == 0 ? name : bare_name(name);
}

}  // namespace sonde::symbols
