#include "base/error.h"
#include "cli/command.h"

namespace sonde::cli {

std::unique_ptr<Command> make_graph() { fail("this command is not built yet"); }

}  // namespace sonde::cli
