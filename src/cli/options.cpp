#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "cli/command.h"

namespace sonde::cli {

void Options::flag(std::string names, bool& value, std::string help) {
  options_.push_back({Kind::kFlag, std::move(names), "",
                      [&value](const std::string&) { value = true; }, std::move(help)});
}

void Options::text(std::string names, std::string placeholder, std::string& value,
                   std::string help) {
  parsed(
      std::move(names), std::move(placeholder), [&value](const std::string& word) { value = word; },
      std::move(help));
}

void Options::list(std::string names, std::string placeholder, std::vector<std::string>& values,
                   std::string help) {
  parsed(
      std::move(names), std::move(placeholder),
      [&values](const std::string& word) { values.push_back(word); }, std::move(help));
}

void Options::parsed(std::string names, std::string placeholder, Parser parser, std::string help) {
  options_.push_back(
      {Kind::kValue, std::move(names), std::move(placeholder), std::move(parser), std::move(help)});
}

void Options::operand(std::string placeholder, std::string& value, std::string help) {
  options_.push_back({Kind::kOperand, std::move(placeholder), "",
                      [&value](const std::string& word) { value = word; }, std::move(help)});
}

void Options::operands(std::string placeholder, std::vector<std::string>& values,
                       std::string help) {
  options_.push_back({Kind::kOperands, std::move(placeholder), "",
                      [&values](const std::string& word) { values.push_back(word); },
                      std::move(help)});
}

const Options::Option* Options::taking_value(std::string_view name) const {
  const auto found = std::ranges::find_if(options_, [&](const Option& option) {
    return option.kind == Kind::kValue && std::ranges::count(split(option.names, ','), name) > 0;
  });
  return found == options_.end() ? nullptr : &*found;
}

// CLI11 never sees the program's arguments, since it gives `--`, `++` and `[a,b]` meanings.
void Options::split_off_program(std::vector<std::string>& words) const {
  auto word = words.begin();
  while (word != words.end() && word->starts_with('-') && *word != "--") {
    word += taking_value(*word) != nullptr && word + 1 != words.end() ? 2 : 1;
  }
  program_->assign(word != words.end() && *word == "--" ? word + 1 : word, words.end());
  words.erase(word, words.end());
}

bool Options::parse(std::vector<std::string> words) {
  CLI::App app;
  if (program_ != nullptr) split_off_program(words);
  for (const Option& option : options_) {
    if (option.kind == Kind::kFlag) {
      app.add_flag_callback(
          option.names, [&option] { option.parser(""); }, option.help);
      continue;
    }
    const auto parse_each = [&option](const CLI::results_t& values) {
      try {
        for (const std::string& value : values) option.parser(value);
      } catch (const UsageError& error) {
        throw UsageError(option.names.substr(option.names.rfind(',') + 1) + ": " + error.what());
      }
      return true;
    };
    CLI::Option* added = app.add_option(option.names, CLI::callback_t(parse_each), option.help);
    if (option.kind == Kind::kValue) added->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    if (option.kind == Kind::kOperands) added->expected(0, -1)->allow_extra_args();
  }

  std::ranges::reverse(words);  // As CLI11 wants them.
  try {
    app.parse(words);
  } catch (const CLI::CallForHelp&) {
    return false;
  } catch (const CLI::ArgumentMismatch& error) {
    const std::string_view text = error.what();
    const auto lacking = std::ranges::find_if(options_, [&](const Option& option) {
      return text.starts_with(option.names.substr(option.names.rfind(',') + 1) + ":");
    });
    if (lacking == options_.end() || lacking->kind != Kind::kValue) throw UsageError(error.what());
    throw UsageError(
        fmt::format("{} needs a value: {}", text.substr(0, text.find(':')), lacking->placeholder));
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }

  return true;
}

}  // namespace sonde::cli
