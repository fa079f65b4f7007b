#include "symbols/shorten.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <vector>

#include "symbols/name_syntax.h"

namespace sonde::symbols {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kStd = "std::";
constexpr std::array kInlineNamespaces = {"__cxx11::"sv, "__1::"sv, "__ndk1::"sv, "_V2::"sv};
// Each is `basic_NAME<char>`.
constexpr std::array kCharAliases = {
    "string"sv,   "string_view"sv, "ios"sv,           "istream"sv,       "ostream"sv,
    "iostream"sv, "streambuf"sv,   "istringstream"sv, "ostringstream"sv, "stringstream"sv,
    "ifstream"sv, "ofstream"sv,    "stringbuf"sv,     "fstream"sv,       "filebuf"sv};
constexpr std::array kSequences = {"vector"sv, "deque"sv, "list"sv, "forward_list"sv,
                                   "unique_ptr"sv};
constexpr std::array kDefaults = {"allocator"sv, "char_traits"sv, "default_delete"sv,
                                  "less"sv,      "hash"sv,        "equal_to"sv};

template <typename List>
bool listed(const List& list, std::string_view name) {
  return std::ranges::find(list, name) != list.end();
}

// How many arguments a template of the standard library needs, or 0 if it is not a known one.
size_t required_arguments(std::string_view name) {
  if (name.starts_with("basic_") || listed(kSequences, name)) return 1;
  if (name.starts_with("unordered_")) name.remove_prefix("unordered_"sv.size());
  if (name == "set" || name == "multiset") return 1;
  return name == "map" || name == "multimap" ? 2 : 0;
}

bool is_default(std::string_view owner, const std::vector<std::string_view>& arguments) {
  const std::string_view last = arguments.back();
  if (owner.ends_with("map") &&
      last == fmt::format("std::allocator<std::pair<{} const, {}>>", arguments[0], arguments[1])) {
    return true;
  }
  return std::ranges::any_of(kDefaults, [&](std::string_view name) {
    // An unordered container's arguments are told apart by their place alone.
    return last == fmt::format("std::{}<{}>", name, arguments[0]) &&
           !(name == "less" && owner.starts_with("unordered_")) &&
           !(name == "equal_to" && !owner.starts_with("unordered_"));
  });
}

// Copies a name in one pass, and trims each list of template arguments as it closes.
class Shortener {
 public:
  std::string run(std::string_view name) {
    for (size_t at = 0; at < name.size();) {
      if (const size_t noise = noise_length(name.substr(at))) {
        at += noise;
      } else if (const size_t length = operator_length(name, at)) {
        out_ += name.substr(at, length);
        at += length;
      } else {
        put(name[at++]);
      }
    }
    return std::move(out_);
  }

 private:
  struct Bracket {
    char kind;
    std::vector<size_t> separators;  // Where the bracket and its commas are in out_.
  };

  [[nodiscard]] size_t noise_length(std::string_view rest) const {
    if (rest.starts_with("[abi:")) return std::min(rest.find(']'), rest.size() - 1) + 1;
    if (rest.starts_with(" >") && out_.ends_with('>') && !out_.ends_with("operator>")) return 1;
    if (rest[0] != '_' || !out_.ends_with("::")) return 0;
    for (const std::string_view space : kInlineNamespaces) {
      if (rest.starts_with(space)) return space.size();
    }
    return 0;
  }

  void put(char c) {
    if (c == '<' || c == '(') {
      open_.push_back({c, {out_.size()}});
    } else if (c == ',' && !open_.empty()) {
      open_.back().separators.push_back(out_.size());
    } else if (c == ')') {
      // A `<` that is still open was a comparison.
      while (!open_.empty() && open_.back().kind != '(') open_.pop_back();
      if (!open_.empty()) open_.pop_back();
    } else if (c == '>' && !open_.empty() && open_.back().kind == '<') {
      close_template(open_.back().separators);
      open_.pop_back();
      return;
    }
    out_ += c;
  }

  void close_template(const std::vector<size_t>& separators) {
    const std::string_view text = out_;
    size_t start = separators[0];
    while (start > 0 && (is_word_character(text[start - 1]) || text[start - 1] == ':')) --start;
    std::string_view owner = text.substr(start, separators[0] - start);
    owner = owner.starts_with(kStd) ? owner.substr(kStd.size()) : "";

    if (const size_t required = required_arguments(owner)) {
      std::vector<std::string_view> arguments;
      for (size_t i = 0; i < separators.size(); ++i) {
        const size_t end = i + 1 < separators.size() ? separators[i + 1] : text.size();
        const std::string_view argument = text.substr(separators[i] + 1, end - separators[i] - 1);
        arguments.push_back(argument.substr(argument.starts_with(' ') ? 1 : 0));
      }
      while (arguments.size() > required && is_default(owner, arguments)) arguments.pop_back();

      constexpr std::string_view kBasic = "basic_";
      if (arguments.size() == 1 && arguments[0] == "char" && owner.starts_with(kBasic) &&
          listed(kCharAliases, owner.substr(kBasic.size()))) {
        out_.resize(separators[0]);
        out_.erase(start + kStd.size(), kBasic.size());
        return;
      }
      if (arguments.size() < separators.size()) out_.resize(separators[arguments.size()]);
    }
    out_ += '>';
  }

  std::string out_;
  std::vector<Bracket> open_;
};

}  // namespace

std::string shorten_cpp(std::string_view name) { return Shortener().run(name); }

}  // namespace sonde::symbols
