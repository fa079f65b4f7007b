#include "base/error.h"
#include "cli/command.h"

namespace sonde::cli {
namespace {

class Doctor : public Command {
 public:
  [[nodiscard]] std::string_view examples() const override { return "sonde doctor"; }
  void declare(Options& /*options*/) override {}
  int run() override { fail("this command is not built yet"); }
};

}  // namespace

std::unique_ptr<Command> make_doctor() { return std::make_unique<Doctor>(); }

}  // namespace sonde::cli
