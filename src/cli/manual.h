// The help, the man page and the shells' completions, all from what the commands declare.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "cli/command.h"

namespace sonde::cli {

struct Entry {
  std::string_view name;  // Empty for the bare `sonde PROGRAM`.
  std::string_view summary;
  std::unique_ptr<Command> (*make)();
  std::string_view activity;          // What its progress line says, unless it has its own.
  std::optional<int> failure_status;  // For every kind of failure, if it has its own.

  [[nodiscard]] std::string title() const {
    return name.empty() ? "sonde" : "sonde " + std::string(name);
  }
};

// A command with its options declared.
struct Declared {
  explicit Declared(const Entry& entry) : command(entry.make()) { command->declare(options); }

  std::unique_ptr<Command> command;
  Options options;
};

// The first of `entries` is the bare command.
std::string overview(std::span<const Entry> entries, size_t width);
std::string help_of(const Entry& entry, size_t width);
std::string man_page(std::span<const Entry> entries);

// What the last of `words` can become, for the scripts in packaging/. The first line is what the
// shell should add by itself: `files`, `folders`, `programs`, `pids`, `hosts` or `nothing`. Each of
// the others has a word, a tab and its meaning.
std::string completions(std::span<const Entry> entries, std::span<const std::string> words);

}  // namespace sonde::cli
