// What the commands that read a trace have in common: the file, the filters and the format.
#pragma once

#include <optional>

#include "cli/command.h"
#include "report/report.h"

namespace sonde::cli {

class ReaderCommand : public Command {
 public:
  void declare(Options& options) final;
  int run() override;

 protected:
  virtual void declare_operands(Options& options);
  // Comes between the file and the options that every reader has.
  virtual void declare_own(Options& options) = 0;
  virtual void print(report::Output& out, analyze::Scope& scope) = 0;

  void declare_filters(Options& options, std::string function_help);
  void declare_split(Options& options);
  // A command that always wants raw times sets filter_.raw instead.
  void declare_raw(Options& options);

  // Opens a trace, and flushes standard output once `use` has written to it.
  void read(const std::string& path, const analyze::Filter& filter,
            const std::function<void(report::Output&, analyze::Scope&)>& use) const;

  analyze::Filter filter_;
  report::View view_;

 private:
  std::string path_{kDefaultTrace};
  std::vector<std::string> symbol_paths_;
};

// Its parts, for the commands that read several traces or write no report.

std::string trace_help();  // For the operand that names one.
trace::Reader read_trace(const std::string& path);
// Tells of the files that were not used for symbols, because they did not match.
void warn_of_refusals(const analyze::Model& model);
void declare_filters(Options& options, analyze::Filter& filter, std::string function_help);
void declare_raw(Options& options, analyze::Filter& filter);
void declare_symbols(Options& options, std::vector<std::string>& paths);

// Throws a UsageError that lists `choices`.
[[noreturn]] void fail_choice(std::string_view word, std::string_view choices);
report::Format format_named(const std::string& word, std::string_view choices);

// Adds a list such as `user,kernel` to `layers`.
Options::Parser layers_parser(LayerSet& layers);

// Sets `count` to a whole number above 0.
Options::Parser count_parser(std::optional<size_t>& count);

}  // namespace sonde::cli
