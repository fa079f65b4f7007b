#include "base/error.h"
#include "cli/command.h"

namespace sonde::cli {
namespace {

class Run : public Command {
 public:
  [[nodiscard]] std::string_view examples() const override { return "sonde ./app"; }
  void declare(Options& options) override { options.program(program_); }
  int run() override { fail("this command is not built yet"); }

 private:
  std::vector<std::string> program_;
};

}  // namespace

std::unique_ptr<Command> make_run() { return std::make_unique<Run>(); }

}  // namespace sonde::cli
