#include "report/why.h"

#include "base/duration.h"
#include "cli/reader_command.h"

namespace sonde::cli {
namespace {

class Why : public ReaderCommand {
  [[nodiscard]] std::string_view examples() const override {
    return "sonde why\n"
           "sonde why --function control_step --over 500us\n"
           "sonde why --thread audio --top 3";
  }

  void declare_operands(Options& options) override {
    options.operand("FILE", options_.file, trace_help());
  }

  void declare_own(Options& options) override {
    declare_filters(options, "Look at this function, and not at those with the worst outliers");
    options.parsed(
        "--over", "TIME", [this](const std::string& word) { options_.over = parse_duration(word); },
        "A call is slow if it takes longer; by default, if it stands out");
    options.parsed("--top", "N", count_parser(options_.top), "Slow calls to show of each function");
    declare_raw(options);
  }

  int run() override {
    read(options_.file.empty() ? std::string(kDefaultTrace) : options_.file, filter_,
         [this](report::Output& out, analyze::Scope& scope) { print(out, scope); });
    return 0;
  }

  void print(report::Output& out, analyze::Scope& scope) override {
    scope.keep_outermost_layer_of_targets();
    report::print_why(out, scope, view_, options_);
  }

  report::WhyOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_why() { return std::make_unique<Why>(); }

}  // namespace sonde::cli
