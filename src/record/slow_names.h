// Finds the functions that --keep-slow names, for a capture that knows only numbers.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "record/selection_matcher.h"
#include "trace/reduced.h"

namespace sonde::record {

// Any thread may call it.
class SlowNames {
 public:
  explicit SlowNames(const std::vector<trace::SlowRule>& rules);

  void add(const trace::Module& module);
  // The one with the lowest limit, if several name it.
  std::optional<size_t> rule_of(const trace::Site& site);

  // The functions of a module that a rule names, by index, each with its rule.
  [[nodiscard]] std::vector<std::pair<uint32_t, size_t>> watched_in(trace::ModuleId module) const;

  // Those that name nothing so far.
  [[nodiscard]] std::vector<SelectionMatcher::Pattern> unknown() const;
  // Of those that name only functions that are not traced.
  [[nodiscard]] std::vector<trace::Note> untraced_notes() const;

 private:
  struct Rule {
    SelectionMatcher::Pattern pattern;
    uint64_t limit_ns = 0;
    std::string why_untraced;
  };

  std::optional<size_t> match(const std::string& name, const std::string& why_untraced);

  mutable std::mutex mutex_;
  std::vector<Rule> rules_;
  std::map<trace::FunctionRef, size_t> watched_;
};

}  // namespace sonde::record
