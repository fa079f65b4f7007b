#include "analyze/budget.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/duration.h"
#include "base/error.h"
#include "base/text.h"
#include "symbols/name_pattern.h"

namespace sonde::analyze {
namespace {

constexpr std::pair<std::string_view, Measure> kMeasures[] = {
    {"max", Measure::kMax},      {"min", Measure::kMin},     {"mean", Measure::kMean},
    {"total", Measure::kTotal},  {"calls", Measure::kCalls}, {"count", Measure::kCount},
    {"jitter", Measure::kJitter}};

// Longer signs first.
constexpr std::pair<std::string_view, Comparison> kComparisons[] = {
    {"<=", {true, true, false}}, {">=", {false, true, true}}, {"==", {false, true, false}},
    {"!=", {true, false, true}}, {"≤", {true, true, false}},  {"≥", {false, true, true}},
    {"<", {true, false, false}}, {">", {false, false, true}}, {"=", {false, true, false}}};

template <typename... Args>
[[noreturn]] void reject(fmt::format_string<Args...> format, Args&&... args) {
  throw UsageError(fmt::format(format, std::forward<Args>(args)...));
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

// Every kind and run of blanks becomes one space, and none stays at either end.
std::string tidy(std::string_view text) {
  std::string spaced(text);
  for (const std::string_view blank : {"\t", "\r", "\n", "\u00a0", "\u202f", "\ufeff"}) {
    spaced = replaced(std::move(spaced), blank, " ");
  }
  std::string result;
  for (const std::string_view word : split(spaced, ' ')) {
    if (!word.empty()) result.append(result.empty() ? "" : " ").append(word);
  }
  return result;
}

std::string lower(std::string text) {
  for (char& c : text) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return replaced(std::move(text), "\u039c", "µ");  // Its capital.
}

void parse_measure(const std::string& word, Budget& budget) {
  symbols::NearName near(word);
  for (const auto& [name, measure] : kMeasures) {
    near.offer(name);
    if (name != word) continue;
    budget.measure = measure;
    return;
  }
  double percent = 0;
  const char* const end = word.data() + word.size();
  if (word.size() > 1 && word[0] == 'p' &&
      std::from_chars(word.data() + 1, end, percent, std::chars_format::fixed).ptr == end) {
    if (!(percent > 0 && percent <= 100)) {
      reject("`{}` is no percentile. They go up to p100; write 99.9% as p99.9", word);
    }
    budget.measure = Measure::kPercentile;
    budget.share = static_cast<uint64_t>(std::llround(percent * 0.01 * Budget::kWhole));
    return;
  }
  reject(
      "`{}` is not one of max, min, mean, total, p50, p99.9 or another pNN, jitter, calls, count{}",
      word, near.best().empty() ? "" : fmt::format(". Did you mean `{}`?", near.best()));
}

// The first comma outside all brackets. The signs in a name such as `operator<` are none.
size_t find_separator(std::string_view names) {
  int depth = 0;
  for (size_t at = 0; at < names.size(); ++at) {
    const char c = names[at];
    if (names.substr(0, at).ends_with("operator") &&
        std::string_view("<>-").find(c) != names.npos) {
      at = std::min(names.find_first_not_of("<>=-*", at), names.size()) - 1;
    } else if (c == ',' && depth == 0) {
      return at;
    } else if (std::string_view("(<[{").find(c) != names.npos) {
      ++depth;
    } else if (std::string_view(")>]}").find(c) != names.npos) {
      --depth;
    }
  }
  return names.npos;
}

void parse_names(std::string_view names, Budget& budget) {
  const size_t comma = find_separator(names);
  budget.function = tidy(names.substr(0, comma));
  if (comma != names.npos) budget.counted = tidy(names.substr(comma + 1));
  if (budget.function.empty()) reject("the parentheses need a function's name");
  if (budget.measure == Measure::kCount) {
    if (budget.counted.empty() || find_separator(budget.counted) != names.npos) {
      reject("count takes a function and what to count below it, as in count(f, page_fault)");
    }
  } else if (comma != names.npos) {
    reject("only count takes two names. Give each function a budget of its own");
  }
}

uint64_t parse_count(const std::string& word) {
  std::string digits = word;
  std::erase(digits, ',');
  uint64_t number = 0;
  const char* const end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, number);
  if (stop != end || error != std::errc() || (digits != word && with_commas(number) != word)) {
    reject("`{}` is no count. Give a whole number, such as 6000", word);
  }
  return number;
}

void parse_limit(const std::string& text, Budget& budget) {
  for (const auto& [sign, allows] : kComparisons) {
    if (!text.starts_with(sign)) continue;
    const std::string bound = lower(tidy(std::string_view(text).substr(sign.size())));
    if (bound.empty()) reject("a bound must follow `{}`", sign);
    budget.allows = allows;
    budget.bound = budget.is_time() ? static_cast<uint64_t>(parse_duration(bound).count())
                                    : parse_count(bound);
    return;
  }
  reject("one of <, <=, ==, !=, >=, > and a bound must follow the parentheses{}",
         text.empty() ? ". In a shell, put the whole budget in quotes" : "");
}

// The `#` in the name of a lambda, `{lambda()#1}`, starts none.
std::string_view without_comment(std::string_view line) {
  int depth = 0;
  for (size_t at = 0; at < line.size(); ++at) {
    if (line[at] == '#' && depth <= 0) return line.substr(0, at);
    depth += line[at] == '{' ? 1 : line[at] == '}' ? -1 : 0;
  }
  return line;
}

}  // namespace

Budget parse_budget(std::string_view written) {
  Budget budget{.text = tidy(written)};
  const std::string_view text = budget.text;
  const size_t open = text.find('(');
  const size_t close = text.rfind(')');
  try {
    if (open == text.npos || close == text.npos || close < open) {
      reject("it needs a measure, a function and a bound, as in `max(control_step) < 500us`");
    }
    // A comparison inside would be two budgets in one, of which only the last bound is seen.
    int depth = 0;
    for (const char c : text.substr(open, close - open)) {
      depth += c == '(' ? 1 : c == ')' ? -1 : 0;
      if (depth == 0) reject("more follows the bound. Give one budget to an argument or a line");
    }
    if (depth != 1) reject("its parentheses do not match");
    parse_measure(lower(tidy(text.substr(0, open))), budget);
    parse_names(text.substr(open + 1, close - open - 1), budget);
    parse_limit(tidy(text.substr(close + 1)), budget);
  } catch (const UsageError& error) {
    reject("cannot read the budget `{}`:\n{}", text.substr(0, 200), error.what());
  }
  return budget;
}

std::vector<Budget> parse_budgets(std::string_view text, const std::string& name) {
  if (text.find('\0') != text.npos) fail("{} is not UTF-8 text. Save it as UTF-8", name);
  const std::string lines = replaced(replaced(std::string(text), "\r\n", "\n"), "\r", "\n");
  std::vector<Budget> budgets;
  for (size_t number = 0; const std::string_view line : split(lines, '\n')) {
    ++number;
    const std::string rule = tidy(without_comment(line));
    if (rule.empty()) continue;
    try {
      budgets.push_back(parse_budget(rule));
    } catch (const UsageError& error) {
      fail("{}:{}: {}{}", name, number, error.what(),
           printable(rule) == rule ? "" : "\nThe line is not plain UTF-8 text. Save it as that");
    }
  }
  if (budgets.empty()) fail("{} holds no budget. Give one to a line: max(f) < 500us", name);
  return budgets;
}

}  // namespace sonde::analyze
