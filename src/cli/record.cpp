// `sonde record`, and the bare `sonde PROGRAM`, which goes on to the report.
#include "record/record.h"

#include <fmt/format.h>
#include <sys/wait.h>

#include <algorithm>
#include <charconv>

#include "base/duration.h"
#include "base/text.h"
#include "base/wording.h"
#include "cli/default_report.h"
#include "cli/reader_command.h"
#include "cli/target_options.h"
#include "report/caveats.h"
#include "report/summary.h"
#include "trace/reader.h"

namespace sonde::cli {
namespace {

constexpr int kSignalBase = 128;

trace::SlowRule parse_slow_rule(const std::string& word) {
  const size_t equals = word.rfind('=');  // A name may hold one too: operator=.
  if (equals == std::string::npos || equals == 0) {
    throw UsageError(fmt::format("`{}` is not FUNCTION=TIME, such as control_step=500us", word));
  }
  const Nanos limit = parse_duration(word.substr(equals + 1));
  return {word.substr(0, equals), static_cast<uint64_t>(limit.count())};
}

pid_t parse_pid(const std::string& word) {
  pid_t pid = 0;
  const char* const end = word.data() + word.size();
  if (const auto read = std::from_chars(word.data(), end, pid); read.ptr != end || pid <= 0) {
    throw UsageError(
        fmt::format("`{}` is not the id of a process; pidof finds one by its name", word));
  }
  return pid;
}

// The value is the place of the word among `words`.
template <typename Value>
void declare_choice(Options& options, const std::string& name, Value& value,
                    const std::vector<std::string_view>& words, const std::string& help) {
  const auto parse = [&value, words](const std::string& word) {
    const auto found = std::ranges::find(words, word);
    if (found == words.end()) {
      throw UsageError(fmt::format("`{}` is not {} or {}", word,
                                   fmt::join(words.begin(), words.end() - 1, ", "), words.back()));
    }
    value = static_cast<Value>(found - words.begin());
  };
  options.parsed(name, fmt::format("{}", fmt::join(words, "|")), parse, help);
}

class Record : public Command {
 public:
  [[nodiscard]] std::string_view examples() const override {
    return "sonde record ./app input.txt\n"
           "sonde record -o start.sonde --only 'parse_*' -- ./app --fast\n"
           "sonde record --timing adaptive ./app\n"
           "sonde record -p 1234 --duration 10s\n"
           "sonde record --inside libc --layers user,library ./app\n"
           "sonde record --keep-slow control_step=500us --last 2s ./app\n"
           "sonde record --target root@board --symbols build/ -- /usr/bin/player song.ogg\n"
           "sonde record --event block:block_rq_issue ./app";
  }

  void declare(Options& options) final {
    record::Selection& selection = job_.selection;
    options.text("-o,--output", "FILE", job_.output,
                 fmt::format("Where to write; {} by default", kDefaultTrace));
    options.parsed(
        "-p,--pid", "PID", [this](const std::string& word) { job_.pid = parse_pid(word); },
        "Attach to a running process, until Ctrl-C");
    options.parsed(
        "--duration", "TIME",
        [this](const std::string& word) { job_.duration = parse_duration(word); },
        "End the recording after that long; the program runs on");
    options.list("--only", "GLOB", selection.only, "Trace only these functions; may be repeated");
    options.list("--skip", "GLOB", selection.skip,
                 "Leave these functions unpatched; may be repeated");
    options.list("--inside", "LIBRARY", selection.inside, "Trace this library's own functions too");
    options.parsed("--layers", kLayersPlaceholder, layers_parser(layers_),
                   "Only some of user,library,syscall,kernel");
    options.list("--event", "GROUP:NAME", job_.events, "One more kernel tracepoint");
    options.list("--symbols", "DIR", selection.symbols,
                 "Unstripped copies or debug files, matched by build id");
    options.parsed(
        "--keep-slow", "F=TIME",
        [this](const std::string& word) { job_.slow_rules.push_back(parse_slow_rule(word)); },
        "Statistics for all calls, events only around calls of F over TIME; may be repeated");
    options.parsed(
        "--last", "TIME", [this](const std::string& word) { job_.last = parse_duration(word); },
        "Statistics for all calls, events only for the last TIME");
    declare_choice(options, "--timing", job_.timing,
                   {trace::kTimingNames.begin(), trace::kTimingNames.end()},
                   "Time all calls, or hot and tiny functions only on a sample, or no function");
    declare_choice(options, "--syscalls", selection.syscall_tracepoints, {"probes", "tracepoints"},
                   "Probes in the process, or the kernel's slower tracepoints");
    declare_choice(options, "--clock", job_.kernel_clock, {"counter", "kernel"},
                   "The CPU's counter, if it has one, or the kernel's slower clock");
    options.flag("--user", job_.as_caller, "Under sudo, run the program as the user who called it");
    declare_target(options, job_.target);
    options.program(job_.command);
  }

  int run() final {
    if (job_.command.empty() == (job_.pid == 0)) {
      throw UsageError(job_.pid == 0 ? "name a program to trace, or a running process with -p"
                                     : "-p attaches to a running process, so name no program");
    }
    job_.selection.is_detachable = job_.pid != 0;
    check_target(job_.target);
    if (job_.as_caller && job_.pid != 0)
      throw UsageError("--user starts a program, and -p does not");
    if (job_.as_caller && !job_.target.host.empty()) {
      throw UsageError("--user is for this machine; give --target the user to run as: USER@HOST");
    }
    if (job_.timing == trace::Timing::kNone && !job_.slow_rules.empty()) {
      throw UsageError(
          "--keep-slow needs times, and --timing none takes none; --timing adaptive times the "
          "functions that it names");
    }
    job_.layers_are_required = !layers_.empty();
    if (job_.layers_are_required) job_.selection.layers = layers_;
    if (!job_.events.empty() && !job_.selection.layers.has(Layer::kKernel)) {
      throw UsageError("--event adds to the kernel layer, which --layers leaves out");
    }
    record::Outcome outcome;
    try {
      outcome = record::record(job_);
    } catch (const record::NotRun& error) {
      report::warn(error.what());
      return error.status;
    }
    if (!outcome.is_whole) return kFailedBesideProgram;
    try {
      for (const trace::Note& note : outcome.warnings) {
        report::warn(with_reason(note.what, note.reason, note.remedy));
      }
      if (outcome.is_readable) conclude();
    } catch (const report::OutputClosed&) {  // The program's status still counts.
    }
    const int status = outcome.wait_status;
    return WIFSIGNALED(status) ? kSignalBase + WTERMSIG(status) : WEXITSTATUS(status);
  }

 protected:
  virtual void conclude() {
    const trace::Reader reader(open_to_read(job_.output), job_.output);
    report::Output out(stderr, report::Format::kText);
    report::print_summary(out, reader.contents(), job_.output);
    report::print_overhead(out, reader);
    const std::optional<trace::Reduced>& reduced = reader.contents().reduced;
    const auto kept_any = [](const trace::SlowRule& rule) { return rule.kept > 0; };
    print_next(out, reduced && std::ranges::any_of(reduced->rules, kept_any) ? "why" : "report");
  }

  void print_next(report::Output& out, std::string_view command) const {
    out.print("Next: sonde {}{}\n", command,
              job_.output == kDefaultTrace ? "" : " " + printable(shell_word(job_.output)));
    out.flush();
  }

  record::Job job_{.output = std::string(kDefaultTrace),
                   .version = SONDE_VERSION,
                   .tell = [](const std::string& message) { report::warn(message); }};

 private:
  LayerSet layers_;
};

class Run final : public Record {
 public:
  [[nodiscard]] std::string_view examples() const override {
    return "sonde ./app input.txt\nsonde --skip 'std::*' ./app";
  }

 private:
  void conclude() override {
    print_default_report(job_.output, stderr, job_.selection.symbols);
    report::Output out(stderr, report::Format::kText);
    report::print_overhead(out, trace::Reader(open_to_read(job_.output), job_.output));
    print_next(out, "view");
  }
};

}  // namespace

std::unique_ptr<Command> make_record() { return std::make_unique<Record>(); }
std::unique_ptr<Command> make_run() { return std::make_unique<Run>(); }

}  // namespace sonde::cli
