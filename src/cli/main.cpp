// Picks the command, and turns what it throws into a message and an exit status.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <new>

#include "base/error.h"
#include "base/progress.h"
#include "base/search_path.h"
#include "base/spelling.h"
#include "base/terminal.h"
#include "base/text.h"
#include "cli/manual.h"
#include "record/target.h"
#include "report/output.h"

namespace sonde::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;
constexpr int kNotFound = 127;

constexpr std::string_view kReading = "reading the trace";
constexpr std::array kCommands = {
    Entry{"", "Trace a program, then print the report", make_run, "", kFailedBesideProgram},
    Entry{"record", "Trace a program into a file", make_record, "", kFailedBesideProgram},
    Entry{"report", "Show where the time went: a table per layer", make_report, kReading},
    Entry{"tree", "Show the merged tree of calls, through all layers", make_tree, kReading},
    Entry{"flow", "Show what happened, in order", make_flow, kReading},
    Entry{"why", "Find the slow calls, and the cause of each", make_why, kReading},
    Entry{"check", "Check budgets of time and calls, as a gate for CI", make_check, kReading,
          kCannotJudge},
    Entry{"diff", "Show what changed between two traces", make_diff, "reading the traces"},
    Entry{"graph", "Show the static call graph, and what ran on it", make_graph,
          "making the graph"},
    Entry{"view", "Make one offline page of a trace, and open it", make_view, "making the page"},
    Entry{"export", "Write a trace in another tool's format", make_export, "exporting"},
    Entry{"info", "Show what was and was not recorded, and why", make_info, kReading},
    Entry{"doctor", "Show what this machine allows, and how to allow more", make_doctor},
};

int print(const std::string& text) {
  report::Output out(stdout);
  out.write(for_locale(text));
  out.flush();
  return 0;
}

size_t width_of(std::FILE* stream) { return report::Output(stream, report::Format::kText).width(); }

// Such a word is taken for a program, and "not found" would be a poor answer to `sonde reprot`.
void refuse_mistyped_command(const std::string& word) {
  if (word.find('/') != std::string::npos) return;
  for (const std::string& path : places_on_path(word)) {
    if (access(path.c_str(), F_OK) == 0) return;
  }
  for (const Entry& entry : std::span(kCommands).subspan(1)) {
    if (edit_distance(word, entry.name) > 1) continue;
    throw record::NotRun(
        fmt::format("`{}` is no command and no program. Did you mean `{}`?", word, entry.title()),
        kNotFound);
  }
}

int complain(std::string_view message, int status) {
  for (std::string_view prefix = "sonde: "; const std::string_view line : split(message, '\n')) {
    fmt::print(stderr, "{}{}\n", std::exchange(prefix, "       "), for_locale(printable(line)));
  }
  return status;
}

int run_command(const Entry& entry, std::vector<std::string> words) {
  const int failed = entry.failure_status.value_or(kFailed);
  try {
    if (entry.name.empty()) refuse_mistyped_command(words[0]);
    Declared declared(entry);
    if (!declared.options.parse(std::move(words))) return print(help_of(entry, width_of(stdout)));
    const Progress progress(entry.activity);
    return declared.command->run();
  } catch (const report::OutputClosed&) {
    return 0;
  } catch (const record::NotRun& error) {
    return complain(error.what(), error.status);
  } catch (const UsageError& error) {
    return complain(fmt::format("{}\nSee `{} --help`.", error.what(), entry.title()),
                    entry.failure_status.value_or(kWrongUsage));
  } catch (const std::bad_alloc&) {
    return complain("out of memory", failed);
  } catch (const std::exception& error) {
    return complain(error.what(), failed);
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
    fmt::print(stderr, "{}", overview(kCommands, width_of(stderr)));
    return kWrongUsage;
  }
  if (words[0] == "help" && words.size() > 1) words = {words[1], "--help"};
  if (words[0] == "help" || words[0] == "--help" || words[0] == "-h") {
    return print(overview(kCommands, width_of(stdout)));
  }
  if (words[0] == "--version") return print("sonde " SONDE_VERSION "\n");
  if (words[0] == "--man") return print(man_page(kCommands));
  if (words[0] == "--complete") return print(completions(kCommands, std::span(words).subspan(1)));
  const auto* entry =
      std::ranges::find(kCommands.begin() + 1, kCommands.end(), words[0], &Entry::name);
  if (entry == kCommands.end()) return run_command(kCommands[0], std::move(words));
  return run_command(*entry, {words.begin() + 1, words.end()});
}

}  // namespace
}  // namespace sonde::cli

int main(int argc, char** argv) {
  try {
    return sonde::cli::run({argv + std::min(argc, 1), argv + argc});
  } catch (const sonde::report::OutputClosed&) {
    return 0;
  } catch (const std::exception&) {  // Not even the message could be printed.
    return sonde::cli::kFailed;
  }
}
