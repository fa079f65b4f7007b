#include "record/slow_names.h"

#include <fmt/core.h>

#include "base/text.h"
#include "symbols/names.h"

namespace sonde::record {

SlowNames::SlowNames(const std::vector<trace::SlowRule>& rules) {
  for (const trace::SlowRule& rule : rules) {
    rules_.push_back(
        {{"--keep-slow", symbols::NamePattern(rule.name), symbols::NearName(rule.name)},
         rule.limit_ns});
  }
}

std::optional<size_t> SlowNames::match(const std::string& name, const std::string& why_untraced) {
  std::optional<size_t> best;
  for (size_t index = 0; index < rules_.size(); ++index) {
    Rule& rule = rules_[index];
    if (!rule.pattern.name.matches(name)) {
      if (!rule.pattern.matched) rule.pattern.near.offer(name);
    } else if (!why_untraced.empty()) {
      rule.why_untraced = why_untraced;
    } else {
      rule.pattern.matched = true;
      if (!best || rule.limit_ns < rules_[*best].limit_ns) best = index;
    }
  }
  return best;
}

void SlowNames::add(const trace::Module& module) {
  using State = trace::Function::State;
  if (rules_.empty()) return;
  for (uint32_t index = 0; index < module.functions.size(); ++index) {
    const trace::Function& function = module.functions[index];
    const std::string name = function.symbol.empty()
                                 ? symbols::name_by_address(module.path, function.address)
                                 : symbols::readable_name(function.symbol);
    const std::string why_untraced = function.state == State::kExcluded
                                         ? "--only, --skip or --layers leaves it out"
                                         : function.reason;
    const std::scoped_lock lock(mutex_);  // Briefly, since the loop may wait for it.
    if (const auto rule = match(name, why_untraced)) watched_[{module.id, index}] = *rule;
  }
}

std::optional<size_t> SlowNames::rule_of(const trace::Site& site) {
  const std::scoped_lock lock(mutex_);
  if (!site.function) return site.layer == Layer::kTracer ? std::nullopt : match(site.name, "");
  const auto found = watched_.find(*site.function);
  return found == watched_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<std::pair<uint32_t, size_t>> SlowNames::watched_in(trace::ModuleId module) const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::pair<uint32_t, size_t>> found;
  for (auto at = watched_.lower_bound({module, 0}); at != watched_.lower_bound({module + 1, 0});
       ++at) {
    found.emplace_back(at->first.index, at->second);
  }
  return found;
}

std::vector<SelectionMatcher::Pattern> SlowNames::unknown() const {
  const std::scoped_lock lock(mutex_);
  std::vector<SelectionMatcher::Pattern> patterns;
  for (const Rule& rule : rules_) {
    if (!rule.pattern.matched && rule.why_untraced.empty()) patterns.push_back(rule.pattern);
  }
  return patterns;
}

std::vector<trace::Note> SlowNames::untraced_notes() const {
  const std::scoped_lock lock(mutex_);
  std::vector<trace::Note> notes;
  for (const Rule& rule : rules_) {
    if (rule.pattern.matched || rule.why_untraced.empty()) continue;
    notes.push_back({trace::Note::Weight::kAside,
                     fmt::format("--keep-slow {} names a function that is not timed",
                                 shell_word(rule.pattern.name.text())),
                     rule.why_untraced, "name its caller, or trace it"});
  }
  return notes;
}

}  // namespace sonde::record
