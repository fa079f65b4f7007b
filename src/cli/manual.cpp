#include "cli/manual.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "report/layout.h"

namespace sonde::cli {
namespace {

using Option = Options::Option;

constexpr std::string_view kPurpose =
    "Trace the functions, library calls, system calls and kernel events of a program";
constexpr std::string_view kFirstExamples =
    "sonde ./app input.txt\n"
    "sonde record ./app input.txt\n"
    "sonde report --function parse\n"
    "sonde view";

constexpr std::string_view kManOpening = R"(.SH DESCRIPTION
Sonde shows one call tree through four layers of a program, with exact counts and real times.
The program needs no rebuild, flags or symbols.
Only the kernel's events need privileges, and
.B sonde doctor
gives the command that would allow more.
.PP
Times take a unit: 500us, 0.5ms, 2s, 1min.
)";
constexpr std::string_view kManEnding = R"(.SH EXIT STATUS
.TP
.B record
The program's own, or 128+N if signal N killed it.
125 if sonde failed, 126 if the program is not executable, and 127 if it was not found.
.TP
.B check
0 if all budgets hold, 1 if one is broken, and 2 if one could not be judged.
.TP
The others
0; 1 if they failed; 2 for wrong usage.
.SH ENVIRONMENT
.TP
.B NO_COLOR
Turns colour off.
.TP
.B COLUMNS
Overrides the width of a terminal.
.TP
.BR LC_ALL ", " LC_CTYPE ", " LANG
If the locale is not UTF\-8, text is ASCII.
.TP
.B BROWSER
Opens the page of
.BR "sonde view" .
.TP
.B XDG_CACHE_HOME
Holds plans in sonde/plans, and the files fetched from boards in sonde/boards; ~/.cache by default.
.SH SEE ALSO
.BR strace (1),
.BR perf (1)
.PP
The guides and the reference are in share/doc/sonde, under the prefix that holds the program.
)";

std::string label_of(const Option& option) {
  std::string label = option.names;
  if (const size_t comma = label.find(','); comma != std::string::npos)
    label.insert(comma + 1, " ");
  return option.placeholder.empty() ? label : label + " " + option.placeholder;
}

std::string usage_of(const Options& options) {
  std::string usage = "[OPTIONS]";
  for (const Option& option : options.all()) {
    if (!option.is_operand()) continue;
    usage +=
        fmt::format(" [{}{}]", option.names, option.kind == Options::Kind::kOperands ? "..." : "");
  }
  return options.takes_program() ? usage + " [--] PROGRAM [ARGS...]" : usage;
}

// Examples are not broken, so that they can be copied.
std::string opening(std::string_view summary, std::string_view examples, size_t width) {
  std::string text = report::wrapped(fmt::format("{}.", summary), 0, width) + "\nExamples:\n";
  for (const std::string_view line : split(examples, '\n')) text += fmt::format("  {}\n", line);
  return text;
}

std::string item(std::string_view label, std::string_view meaning, size_t margin, size_t width) {
  std::string lead = fmt::format("  {}", label);
  if (lead.size() + 2 > margin) lead += "\n" + std::string(margin, ' ');
  return report::align_left(lead, margin) + report::wrapped(meaning, margin, width);
}

// Else roff would typeset these, and a command could not be copied.
std::string roff(std::string_view text) {
  std::string escaped = "\\&";
  for (const char c : text) {
    escaped += c == '-'    ? "\\-"
               : c == '\\' ? "\\e"
               : c == '\'' ? "\\(aq"
               : c == '`'  ? "\\(ga"
                           : std::string(1, c);
  }
  return escaped;
}

std::string man_examples(std::string_view examples) {
  std::string text = ".PP\n.EX\n";
  for (const std::string_view line : split(examples, '\n')) text += roff(line) + "\n";
  return text + ".EE\n";
}

}  // namespace

std::string overview(std::span<const Entry> entries, size_t width) {
  std::string text = opening(kPurpose, kFirstExamples, width) +
                     "\nUsage: sonde [OPTIONS] PROGRAM [ARGS...]\n"
                     "       sonde COMMAND [OPTIONS]\n\nCommands:\n";
  for (const Entry& entry : entries.subspan(1)) text += item(entry.name, entry.summary, 10, width);
  return text + "\n" +
         report::wrapped(
             "Without a command, sonde takes the options of `record`, and then prints the report. "
             "`sonde COMMAND --help` "
             "lists a command's options, and `man sonde` those of all.",
             0, width);
}

std::string help_of(const Entry& entry, size_t width) {
  const Declared declared(entry);
  const size_t margin = width >= 72 ? 26 : 6;
  std::string text = opening(entry.summary, declared.command->examples(), width) + "\nUsage: " +
                     report::wrapped(entry.title() + " " + usage_of(declared.options), 7, width) +
                     "\n";
  for (const Option& option : declared.options.all()) {
    text += item(label_of(option), option.help, margin, width);
  }
  return text + item("-h, --help", "Print this help", margin, width);
}

std::string man_page(std::span<const Entry> entries) {
  std::string text = fmt::format(
      ".TH SONDE 1 \"\" \"sonde {}\" \"User Commands\"\n.nh\n.ad l\n.SH NAME\nsonde \\- t{}\n"
      ".SH SYNOPSIS\n.B sonde\n[OPTIONS] PROGRAM [ARGS...]\n.br\n.B sonde\nCOMMAND [OPTIONS]\n{}"
      ".PP\nWithout a command, sonde takes the options of record, and then prints the report.\n"
      "{}.SH COMMANDS\n",
      SONDE_VERSION, kPurpose.substr(1), kManOpening, man_examples(kFirstExamples));
  for (const Entry& entry : entries.subspan(1)) {
    const Declared declared(entry);
    text +=
        fmt::format(".SS \"{}\"\n{}.\n{}", roff(entry.title() + " " + usage_of(declared.options)),
                    roff(entry.summary), man_examples(declared.command->examples()));
    for (const Option& option : declared.options.all()) {
      text += fmt::format(".TP\n\\fB{}\\fR\n{}.\n", roff(label_of(option)), roff(option.help));
    }
  }
  return text.append(kManEnding);
}

}  // namespace sonde::cli
