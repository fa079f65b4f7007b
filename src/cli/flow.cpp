#include "base/error.h"
#include "cli/command.h"

namespace sonde::cli {
namespace {

class Flow : public Command {
 public:
  [[nodiscard]] std::string_view examples() const override { return "sonde flow"; }
  void declare(Options& /*options*/) override {}
  int run() override { fail("this command is not built yet"); }
};

}  // namespace

std::unique_ptr<Command> make_flow() { return std::make_unique<Flow>(); }

}  // namespace sonde::cli
