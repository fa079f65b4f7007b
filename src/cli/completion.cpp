// An option's placeholder says what its value can be: `a|b` lists the choices, and some of those in
// capitals name what the shell knows best.
#include <fmt/core.h>

#include <algorithm>

#include "base/layer.h"
#include "base/text.h"
#include "cli/manual.h"

namespace sonde::cli {
namespace {

using Option = Options::Option;

constexpr std::pair<std::string_view, std::string_view> kShellsOwn[] = {
    {"FILE", "files"}, {"OUT", "files"},  {"PAGE", "files"},      {"DIR", "folders"},
    {"PID", "pids"},   {"HOST", "hosts"}, {"COMMAND", "programs"}};

struct Offer {
  void add(std::string_view word, std::string_view meaning = "") {
    if (word.starts_with(typed)) words += fmt::format("{}\t{}\n", word, meaning);
  }

  void add_values_of(const Option& option) {
    for (const auto& [placeholder, what] : kShellsOwn) {
      if (option.placeholder == placeholder) shells_own = what;
    }
    for (const std::string_view choice : split(option.placeholder, '|')) {
      if (choice[0] >= 'a' && choice[0] <= 'z') add(choice);
    }
    if (option.placeholder != kLayersPlaceholder) return;
    const std::string earlier(typed.substr(0, typed.rfind(',') + 1));
    for (const Layer layer : kLayers) add(earlier + std::string(layer_name(layer)));
  }

  void add_names_of(const Options& options) {
    for (const Option& option : options.all()) {
      if (!option.is_operand()) add(split(option.names, ',').back(), option.help);
    }
    add("--help", "Print the help");
  }

  // `before` are the words between the command and the one that is being typed.
  void add_arguments(const Options& options, std::span<const std::string> before) {
    bool may_be_option = true;
    for (size_t at = 0; at < before.size(); ++at) {
      const Option* const option = may_be_option ? options.taking_value(before[at]) : nullptr;
      if (option != nullptr) {
        if (++at == before.size()) return add_values_of(*option);
      } else if (may_be_option && before[at] == "--") {
        may_be_option = false;
      } else if (options.takes_program() && !(may_be_option && before[at].starts_with('-'))) {
        shells_own = "files";  // The program's own arguments.
        return;
      }
    }
    const bool has_operands = std::ranges::any_of(options.all(), &Option::is_operand);
    if (may_be_option && (typed.starts_with('-') || !(has_operands || options.takes_program()))) {
      return add_names_of(options);
    }
    shells_own = options.takes_program() ? "programs" : "files";
  }

  std::string_view typed;
  std::string_view shells_own = "nothing";
  std::string words;
};

}  // namespace

std::string completions(std::span<const Entry> entries, std::span<const std::string> words) {
  if (words.empty()) return "";
  Offer offer{words.back()};
  std::span<const std::string> before = words.first(words.size() - 1);
  const bool wants_command = before.empty() || (before.size() == 1 && before[0] == "help");
  if (wants_command) {
    for (const Entry& entry : entries.subspan(1)) offer.add(entry.name, entry.summary);
  }
  // Thousands of programs would bury the commands, so they are offered only if none fits.
  if (offer.words.empty() && (before.empty() || !wants_command)) {
    auto entry =
        before.empty() ? entries.end() : std::ranges::find(entries, before[0], &Entry::name);
    if (entry == entries.end()) {
      entry = entries.begin();
    } else {
      before = before.subspan(1);
    }
    offer.add_arguments(Declared(*entry).options, before);
  }
  return fmt::format("{}\n{}", offer.shells_own, offer.words);
}

}  // namespace sonde::cli
