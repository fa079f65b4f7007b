#include "cli/reader_command.h"

namespace sonde::cli {
namespace {

class Info : public ReaderCommand {
  [[nodiscard]] std::string_view examples() const override {
    return "sonde info\n"
           "sonde info app.sonde --format json";
  }

  void declare_own(Options& /*options*/) override {}

  int run() override {
    if (view_.format == report::Format::kCsv) {
      throw UsageError("--format: info is no table, so it comes as text or json");
    }
    return ReaderCommand::run();
  }

  void print(report::Output& out, analyze::Scope& scope) override {
    report::print_info(out, scope, view_);
  }
};

}  // namespace

std::unique_ptr<Command> make_info() { return std::make_unique<Info>(); }

}  // namespace sonde::cli
