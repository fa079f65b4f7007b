#include "report/diff.h"

#include "cli/reader_command.h"

namespace sonde::cli {
namespace {

using analyze::kNew;
using analyze::kOld;

class Diff : public ReaderCommand {
  [[nodiscard]] std::string_view examples() const override {
    return "sonde diff before.sonde after.sonde\n"
           "sonde diff before.sonde after.sonde --function parse\n"
           "sonde diff before.sonde after.sonde --layer syscall --format csv";
  }

  void declare_operands(Options& options) override {
    options.operand("OLD", options_.paths[kOld], "The trace to compare with");
    options.operand("NEW", options_.paths[kNew], "The trace that is called faster or slower");
  }

  void declare_own(Options& options) override {
    declare_filters(options, "Show all of its figures, and only the changes at or below it");
    declare_raw(options);
    options.parsed("--top", "N", count_parser(options_.top), "Rows in each table; 10 in text");
  }

  int run() override {
    if (options_.paths[kNew].empty()) throw UsageError("it takes two traces: sonde diff OLD NEW");
    if (options_.paths[kOld] == "-" && options_.paths[kNew] == "-") {
      throw UsageError("only one of the traces can come from standard input");
    }
    read(options_.paths[kOld], {},
         [this](report::Output& out, analyze::Scope& scope) { print(out, scope); });
    return 0;
  }

  void print(report::Output& /*out*/, analyze::Scope& before) override {
    read(options_.paths[kNew], {}, [&](report::Output& out, analyze::Scope& after) {
      report::print_diff(out, {&before.model(), &after.model()}, filter_, view_, options_);
    });
  }

  report::DiffOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_diff() { return std::make_unique<Diff>(); }

}  // namespace sonde::cli
