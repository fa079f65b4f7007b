#include "cli/reader_command.h"

namespace sonde::cli {
namespace {

class Report : public ReaderCommand {
  [[nodiscard]] std::string_view examples() const override {
    return "sonde report\n"
           "sonde report --function parse\n"
           "sonde report app.sonde --layer syscall --by thread --format csv";
  }

  void declare_own(Options& options) override {
    declare_filters(options, "Show its parents, children, distribution and time by layer");
    declare_split(options);
    declare_raw(options);
    options.parsed("--top", "N", count_parser(options_.top), "Rows in each table; 15 in text");
  }

  void print(report::Output& out, analyze::Scope& scope) override {
    report::print_report(out, scope, view_, options_);
  }

  report::ReportOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_report() { return std::make_unique<Report>(); }

}  // namespace sonde::cli
