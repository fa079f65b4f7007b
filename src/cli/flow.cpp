#include "cli/reader_command.h"

namespace sonde::cli {
namespace {

class Flow : public ReaderCommand {
  [[nodiscard]] std::string_view examples() const override {
    return "sonde flow --function parse --call 6\n"
           "sonde flow --layer syscall\n"
           "sonde flow --thread worker --from 1.2s --to 1.21s";
  }

  void declare_own(Options& options) override {
    declare_filters(options, "Show one call of this function");
    const auto set_call = [this](const std::string& word) {
      every_call_ = word == "all";
      if (!every_call_) count_parser(call_)(word);
    };
    options.parsed("--call", "N|all", set_call, "Which call, in time order; 1 by default");
    options.parsed("--depth", "N", count_parser(options_.depth), "Levels to show");
    options.parsed("--lines", "N", count_parser(options_.lines),
                   "Stop after this many; 2,000 in text");
  }

  int run() override {
    if (filter_.function.empty() && (call_ || every_call_)) {
      throw UsageError("--call counts the calls of one function, so it needs --function");
    }
    if (!filter_.function.empty() && !every_call_) options_.call = call_.value_or(1);
    filter_.raw = true;  // A timeline's durations must fit its timestamps.
    return ReaderCommand::run();
  }

  void print(report::Output& out, analyze::Scope& scope) override {
    scope.keep_outermost_layer_of_targets();
    report::print_flow(out, scope, view_, options_);
  }

  report::FlowOptions options_;
  std::optional<size_t> call_;
  bool every_call_ = false;
};

}  // namespace

std::unique_ptr<Command> make_flow() { return std::make_unique<Flow>(); }

}  // namespace sonde::cli
