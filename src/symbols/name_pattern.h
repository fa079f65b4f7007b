// The one rule by which users name functions, in --function, --only and --skip.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace sonde::symbols {

// A name may leave out, from the right: the clone suffix, the qualifiers, the parameters and all
// template arguments. So `ns::Box::get` finds `ns::Box<int>::get(int) const.isra.0`. Of its scope,
// only an anonymous namespace is optional.
class NamePattern {
 public:
  enum class Syntax : uint8_t { kLiteral, kGlob };

  explicit NamePattern(std::string text, Syntax syntax = Syntax::kLiteral);

  // `name` is as readable_name() gives it.
  [[nodiscard]] bool matches(std::string_view name) const;
  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] bool has_wildcards() const { return !glob_.empty(); }

 private:
  [[nodiscard]] bool matches_some_form(std::string_view name) const;
  [[nodiscard]] bool matches_form(std::string_view form) const;

  std::string text_;
  std::string name_;  // The text, demangled if it was a symbol.
  std::string glob_;  // For fnmatch(); empty without wildcards.
  bool has_parameters_ = false;
};

// Finds, among the names that it is offered, the one that was most likely meant.
class NearName {
 public:
  explicit NearName(std::string_view wanted);

  void offer(std::string_view name);
  // Empty if none came close.
  [[nodiscard]] const std::string& best() const { return best_; }

 private:
  std::string wanted_;
  std::string best_;
  size_t cost_;
};

// A readable name without its parameters, qualifiers and clone suffix.
std::string_view bare_name(std::string_view name);

// `ns::Box::get` for `ns::Box<int>::get`.
std::string without_template_arguments(std::string_view name);

}  // namespace sonde::symbols
