// Folded stacks: a line for each path, as `main;parse;read 1200`, with its self time in ns.
#include <algorithm>

#include "export/export.h"
#include "export/stacks.h"

namespace sonde::exports {

void write_folded(Sink& out, const analyze::Scope& scope) {
  std::vector<std::string> names = frame_names(scope.model());
  for (std::string& name : names) std::ranges::replace(name, ';', ':');  // There is no escape.
  list_stacks(scope, [&](std::span<const analyze::CalleeId> stack, uint64_t, uint64_t ns) {
    for (std::string_view separator; const analyze::CalleeId id : stack) {
      out.write(std::exchange(separator, ";"));
      out.write(names[id]);
    }
    out.write(fmt::format(" {}\n", ns));
  });
}

}  // namespace sonde::exports
