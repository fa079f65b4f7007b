#include "cli/reader_command.h"

#include <fcntl.h>
#include <unistd.h>

#include <charconv>

#include "base/duration.h"
#include "base/progress.h"
#include "base/text.h"
#include "cli/default_report.h"

namespace sonde::cli {
namespace {

Descriptor open_trace(const std::string& path) {
  Descriptor file(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file) return file;
  if (errno == ENOENT) {
    fail("there is no trace at {}. Name one, or make one with `sonde record PROGRAM`", path);
  }
  if (errno == EACCES) {
    fail("cannot read {}: permission denied. A trace is private to the user who recorded it", path);
  }
  fail_errno("cannot open {}", path);
}

void answer(const std::string& path, const std::vector<std::string>& symbol_paths,
            const analyze::Filter& filter, report::Output out,
            const std::function<void(report::Output&, analyze::Scope&)>& print) {
  const analyze::Model model(read_trace(path), symbol_paths);
  try {
    analyze::Scope scope(model, filter);
    print(out, scope);
    out.flush();
  } catch (const report::OutputClosed&) {
    return;
  } catch (const Error&) {
    warn_of_refusals(model);  // They may be why a name was not found.
    throw;
  }
  warn_of_refusals(model);
}

}  // namespace

trace::Reader read_trace(const std::string& path) {
  return {open_trace(path), path == "-" ? "standard input" : path};
}

void warn_of_refusals(const analyze::Model& model) {
  for (const symbols::Refusal& refusal : model.refusals()) {
    report::warn(fmt::format("did not use {}: {}", refusal.path, refusal.reason));
  }
}

void fail_choice(std::string_view word, std::string_view choices) {
  throw UsageError(fmt::format("`{}` is not one of {}", word, choices));
}

report::Format format_named(const std::string& word, std::string_view choices) {
  if (word != "text" && word != "json" && word != "csv") fail_choice(word, choices);
  return word == "text"   ? report::Format::kText
         : word == "json" ? report::Format::kJson
                          : report::Format::kCsv;
}

void print_default_report(const std::string& path, std::FILE* stream,
                          const std::vector<std::string>& symbol_paths) {
  const Progress progress("reading the trace");
  answer(
      path, symbol_paths, {}, {stream, report::Format::kText},
      [](report::Output& out, analyze::Scope& scope) { report::print_report(out, scope, {}, {}); });
}

Options::Parser layers_parser(LayerSet& layers) {
  return [&layers](const std::string& word) {
    for (const std::string_view name : split(word, ',')) {
      const std::optional<Layer> layer = layer_named(name);
      if (!layer) fail_choice(name, "user, library, syscall, kernel");
      layers.add(*layer);
    }
  };
}

Options::Parser count_parser(std::optional<size_t>& count) {
  return [&count](const std::string& word) {
    std::string digits = word;
    std::erase(digits, ',');  // As sonde prints them.
    size_t number = 0;
    const char* const end = digits.data() + digits.size();
    if (std::from_chars(digits.data(), end, number).ptr != end || number == 0) {
      throw UsageError(fmt::format("`{}` is not a whole number above 0", word));
    }
    count = number;
  };
}

void ReaderCommand::declare_operands(Options& options) {
  options.operand("FILE", path_, trace_help());
}

void ReaderCommand::declare(Options& options) {
  declare_operands(options);
  declare_own(options);
  options.flag("--all", view_.all, "Leave nothing out of the text, and shorten no name");
  const auto set_format = [this](const std::string& word) {
    view_.format = format_named(word, "text, json, csv");
  };
  options.parsed("--format", "text|json|csv", set_format, "Text by default; CSV is for tables");
  declare_symbols(options, symbol_paths_);
}

void declare_filters(Options& options, analyze::Filter& filter, std::string function_help) {
  const auto set_function = [&filter](const std::string& word) {
    if (word.empty()) throw UsageError("the name is empty");
    filter.function = word;
  };
  options.parsed("-f,--function", "NAME", set_function, std::move(function_help));
  options.parsed("--layer", kLayersPlaceholder, layers_parser(filter.layers),
                 "Only some of user,library,syscall,kernel");
  options.list("--thread", "TID|NAME", filter.threads, "Only this thread; may be repeated");
  options.parsed(
      "--from", "TIME", [&filter](const std::string& word) { filter.from = parse_duration(word); },
      "Only from this long after the start, such as 1.5s");
  options.parsed(
      "--to", "TIME", [&filter](const std::string& word) { filter.to = parse_duration(word); },
      "Only until this long after the start");
}

void ReaderCommand::declare_filters(Options& options, std::string function_help) {
  cli::declare_filters(options, filter_, std::move(function_help));
}

void ReaderCommand::declare_split(Options& options) {
  const auto set_split = [this](const std::string& word) {
    if (word != "thread" && word != "process") fail_choice(word, "thread, process");
    filter_.split = word == "thread" ? analyze::Split::kByThread : analyze::Split::kByProcess;
  };
  options.parsed("--by", "thread|process", set_split, "Show each one apart");
}

std::string trace_help() {
  return fmt::format("The trace; {} by default, - for standard input", kDefaultTrace);
}

void declare_symbols(Options& options, std::vector<std::string>& paths) {
  options.list("--symbols", "DIR", paths, "Unstripped copies or debug files, matched by build id");
}

void declare_raw(Options& options, analyze::Filter& filter) {
  options.flag("--raw", filter.raw, "Leave the cost of sonde's probes in the times");
}

void ReaderCommand::declare_raw(Options& options) { cli::declare_raw(options, filter_); }

void ReaderCommand::read(const std::string& path, const analyze::Filter& filter,
                         const std::function<void(report::Output&, analyze::Scope&)>& use) const {
  answer(path, symbol_paths_, filter, {stdout, view_.format}, use);
}

int ReaderCommand::run() {
  read(path_, filter_, [this](report::Output& out, analyze::Scope& scope) { print(out, scope); });
  return 0;
}

}  // namespace sonde::cli
