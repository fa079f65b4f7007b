// Folded stacks: a line for each path, as `main;parse;read 1200`, with its self time in ns.
#include <algorithm>
#include <charconv>

#include "export/export.h"
#include "export/stacks.h"

namespace sonde::exports {

void write_folded(Sink& out, const analyze::Scope& scope) {
  std::vector<std::string> names = frame_names(scope.model());
  for (std::string& name : names) std::ranges::replace(name, ';', ':');  // There is no escape.
  std::string line;
  std::vector<size_t> starts = {0};  // Of each frame in `line`, and of what comes after the last.
  list_stacks(scope, [&](std::span<const analyze::CalleeId> stack, uint64_t, uint64_t ns) {
    starts.resize(std::max<size_t>(stack.size(), 2) - 1);
    line.resize(starts.back());
    for (const analyze::CalleeId id : stack.subspan(starts.size() - 1)) {
      starts.push_back((line.append(names[id]) += ';').size());
    }
    constexpr size_t kMostDigits = 20;
    char* end = Sink::put(out.reserve(line.size() + kMostDigits + 1), line);
    end[-1] = ' ';
    end = std::to_chars(end, end + kMostDigits, ns).ptr;
    out.commit(Sink::put(end, "\n"));
  });
}

}  // namespace sonde::exports
