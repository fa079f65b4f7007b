#include "base/error.h"
#include "cli/command.h"

namespace sonde::cli {
namespace {

class Tree : public Command {
 public:
  [[nodiscard]] std::string_view examples() const override { return "sonde tree"; }
  void declare(Options& /*options*/) override {}
  int run() override { fail("this command is not built yet"); }
};

}  // namespace

std::unique_ptr<Command> make_tree() { return std::make_unique<Tree>(); }

}  // namespace sonde::cli
