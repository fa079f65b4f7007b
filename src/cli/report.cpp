#include "base/error.h"
#include "cli/command.h"

namespace sonde::cli {
namespace {

class Report : public Command {
 public:
  [[nodiscard]] std::string_view examples() const override { return "sonde report"; }
  void declare(Options& /*options*/) override {}
  int run() override { fail("this command is not built yet"); }
};

}  // namespace

std::unique_ptr<Command> make_report() { return std::make_unique<Report>(); }

}  // namespace sonde::cli
