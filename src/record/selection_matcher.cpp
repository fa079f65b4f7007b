#include "record/selection_matcher.h"

#include "base/paths.h"
#include "symbols/names.h"

namespace sonde::record {
namespace {

using Pattern = SelectionMatcher::Pattern;

std::vector<Pattern> patterns(std::string_view option, const std::vector<std::string>& texts) {
  std::vector<Pattern> list;
  list.reserve(texts.size());
  for (const std::string& text : texts) {
    list.push_back({option, symbols::NamePattern(text, symbols::NamePattern::Syntax::kGlob),
                    symbols::NearName(text)});
  }
  return list;
}

// Goes on after the first match, so that no pattern is later blamed for matching nothing.
bool any_matches(std::vector<Pattern>& list, std::span<const std::string> names) {
  bool any = false;
  for (Pattern& pattern : list) {
    for (const std::string& name : names) {
      if (pattern.name.matches(name)) {
        any = pattern.matched = true;
      } else if (!pattern.matched) {
        pattern.near.offer(name);
      }
    }
  }
  return any;
}

void append_unmatched(const std::vector<Pattern>& list, std::vector<const Pattern*>& unmatched) {
  for (const Pattern& pattern : list) {
    if (!pattern.matched) unmatched.push_back(&pattern);
  }
}

}  // namespace

SelectionMatcher::SelectionMatcher(const Selection& selection)
    : only_(patterns("--only", selection.only)),
      skip_(patterns("--skip", selection.skip)),
      inside_(patterns("--inside", selection.inside)) {}

bool SelectionMatcher::wants(std::span<const std::string> names) {
  const bool chosen = only_.empty() || any_matches(only_, names);
  return !any_matches(skip_, names) && chosen;
}

bool SelectionMatcher::wants_function(const binary::Function& function,
                                      std::string_view module_path) {
  if (wants_all()) return true;
  std::vector<std::string> names = {
      function.name.empty() ? symbols::name_by_address(module_path, function.range.begin)
                            : symbols::readable_name(function.name)};
  for (const std::string_view alias : function.aliases) {
    names.push_back(symbols::readable_name(alias));
  }
  return wants(names);
}

bool SelectionMatcher::wants_import(std::string_view symbol) {
  if (wants_all()) return true;
  const std::string name = symbols::readable_name(symbol);
  return wants({&name, 1});
}

bool SelectionMatcher::asks_inside(const std::string& library_path) {
  const std::string_view name = file_name(library_path);
  bool any = false;
  for (Pattern& pattern : inside_) {
    if (names_library(pattern.name.text(), library_path)) any = pattern.matched = true;
    pattern.near.offer(name.substr(0, name.find(".so")));
  }
  return any;
}

std::vector<SelectionMatcher::Finding> SelectionMatcher::findings() const {
  std::vector<Finding> findings;
  for (const std::vector<Pattern>* list : {&only_, &skip_}) {
    for (const Pattern& pattern : *list) findings.push_back({pattern.matched, pattern.near.best()});
  }
  return findings;
}

void SelectionMatcher::merge(std::span<const Finding> findings) {
  for (size_t i = 0; i < findings.size(); ++i) {
    Pattern& pattern = i < only_.size() ? only_[i] : skip_.at(i - only_.size());
    pattern.matched |= findings[i].matched;
    if (!findings[i].nearest.empty()) pattern.near.offer(findings[i].nearest);
  }
}

std::vector<const Pattern*> SelectionMatcher::unmatched_functions() const {
  std::vector<const Pattern*> unmatched;
  append_unmatched(only_, unmatched);
  append_unmatched(skip_, unmatched);
  return unmatched;
}

std::vector<const Pattern*> SelectionMatcher::unmatched_libraries() const {
  std::vector<const Pattern*> unmatched;
  append_unmatched(inside_, unmatched);
  return unmatched;
}

}  // namespace sonde::record
