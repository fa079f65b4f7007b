// Applies --only, --skip and --inside, and remembers which of their patterns have matched nothing.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "binary/functions.h"
#include "record/selection.h"
#include "symbols/name_pattern.h"

namespace sonde::record {

class SelectionMatcher {
 public:
  struct Pattern {
    std::string_view option;
    symbols::NamePattern name;
    symbols::NearName near;
    bool matched = false;
  };

  // What became of one pattern of --only or --skip.
  struct Finding {
    bool matched = false;
    std::string nearest;
  };

  explicit SelectionMatcher(const Selection& selection);

  // A function is chosen, or left out, by any of its names.
  bool wants_function(const binary::Function& function, std::string_view module_path);
  bool wants_import(std::string_view symbol);
  bool asks_inside(const std::string& library_path);

  [[nodiscard]] std::vector<Finding> findings() const;
  // Takes those of another matcher with the same patterns.
  void merge(std::span<const Finding> findings);

  [[nodiscard]] std::vector<const Pattern*> unmatched_functions() const;
  [[nodiscard]] std::vector<const Pattern*> unmatched_libraries() const;

 private:
  [[nodiscard]] bool wants_all() const { return only_.empty() && skip_.empty(); }
  bool wants(std::span<const std::string> names);

  std::vector<Pattern> only_;
  std::vector<Pattern> skip_;
  std::vector<Pattern> inside_;
};

}  // namespace sonde::record
