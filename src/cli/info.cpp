#include "base/error.h"
#include "cli/command.h"

namespace sonde::cli {
namespace {

class Info : public Command {
 public:
  [[nodiscard]] std::string_view examples() const override { return "sonde info"; }
  void declare(Options& /*options*/) override {}
  int run() override { fail("this command is not built yet"); }
};

}  // namespace

std::unique_ptr<Command> make_info() { return std::make_unique<Info>(); }

}  // namespace sonde::cli
