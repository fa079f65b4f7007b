// Picks the command, and turns what it throws into a message and an exit status.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <new>
#include <optional>

#include "base/error.h"
#include "base/text.h"
#include "cli/command.h"

namespace sonde::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;

struct Entry {
  std::string_view name;
  std::string_view summary;
  std::unique_ptr<Command> (*make)();
  std::optional<int> failure_status;  // For every kind of failure, if it has its own.
};

constexpr Entry kBare = {"", "Trace a program, then print the report", make_run,
                         kFailedBesideProgram};
constexpr std::array kCommands = {
    Entry{"record", "Trace a program into a file", make_record, kFailedBesideProgram},
    Entry{"report", "Show where the time went: a table per layer", make_report},
    Entry{"tree", "Show the merged tree of calls, through all layers", make_tree},
    Entry{"flow", "Show what happened, in order", make_flow},
    Entry{"why", "Find the slow calls, and the cause of each", make_why},
    Entry{"check", "Check budgets of time and calls, as a gate for CI", make_check, kCannotJudge},
    Entry{"diff", "Show what changed between two traces", make_diff},
    Entry{"graph", "Show the static call graph, and what ran on it", make_graph},
    Entry{"view", "Make one offline page of a trace, and open it", make_view},
    Entry{"export", "Write a trace in another tool's format", make_export},
    Entry{"info", "Show what was and was not recorded, and why", make_info},
    Entry{"doctor", "Show what this machine allows, and how to allow more", make_doctor},
};

void print_overview(std::FILE* stream) {
  fmt::print(stream,
             "Trace the functions, library calls, system calls and kernel events of a program.\n\n"
             "Examples:\n"
             "  sonde ./app input.txt            trace it and print the report\n"
             "  sonde record ./app input.txt     trace it into {}\n"
             "  sonde report --function parse    look at one function\n\n"
             "Usage: sonde PROGRAM [ARGS...]\n"
             "       sonde COMMAND [OPTIONS]\n\n"
             "Commands:\n",
             kDefaultTrace);
  for (const Entry& entry : kCommands) fmt::print(stream, "  {:8}{}\n", entry.name, entry.summary);
  fmt::print(stream, "\n`sonde COMMAND --help` lists a command's options.\n");
}

std::string help_opening(const Entry& entry, std::string_view examples) {
  std::string text = fmt::format("{}.\n\nExamples:\n", entry.summary);
  for (const std::string_view line : split(examples, '\n')) {
    if (!line.empty()) text += fmt::format("  {}\n", line);
  }
  return text;
}

int run_command(const Entry& entry, std::vector<std::string> words) {
  const std::string title = entry.name.empty() ? "sonde" : fmt::format("sonde {}", entry.name);
  const auto complain = [&](std::string_view message, int status) {
    for (std::string_view prefix = "sonde: "; const std::string_view line : split(message, '\n')) {
      fmt::print(stderr, "{}{}\n", std::exchange(prefix, "       "), printable(line));
    }
    return entry.failure_status.value_or(status);
  };
  try {
    const std::unique_ptr<Command> command = entry.make();
    Options options;
    command->declare(options);
    if (!options.parse(title, help_opening(entry, command->examples()), std::move(words))) return 0;
    return command->run();
  } catch (const UsageError& error) {
    return complain(fmt::format("{}\nSee `{} --help`.", error.what(), title), kWrongUsage);
  } catch (const std::bad_alloc&) {
    return complain("out of memory", kFailed);
  } catch (const std::exception& error) {
    return complain(error.what(), kFailed);
  }
}

// Else a file that we open could become standard error. A traced program still finds them closed.
void fill_standard_descriptors() {
  for (int descriptor = 0; descriptor <= STDERR_FILENO; ++descriptor) {
    if (fcntl(descriptor, F_GETFD) < 0) open("/dev/null", O_RDWR | O_CLOEXEC);
  }
}

int run(std::vector<std::string> words) {
  fill_standard_descriptors();
  if (words.empty()) {
    print_overview(stderr);
    return kWrongUsage;
  }
  if (words[0] == "help" && words.size() > 1) words = {words[1], "--help"};
  if (words[0] == "help" || words[0] == "--help" || words[0] == "-h") {
    print_overview(stdout);
    return 0;
  }
  if (words[0] == "--version") {
    fmt::print("sonde {}\n", SONDE_VERSION);
    return 0;
  }
  const auto* entry = std::ranges::find(kCommands, words[0], &Entry::name);
  if (entry == kCommands.end()) return run_command(kBare, std::move(words));
  return run_command(*entry, {words.begin() + 1, words.end()});
}

}  // namespace
}  // namespace sonde::cli

int main(int argc, char** argv) {
  try {
    return sonde::cli::run({argv + std::min(argc, 1), argv + argc});
  } catch (const std::exception&) {  // Not even the message could be printed.
    return sonde::cli::kFailed;
  }
}
