// Callgrind's format: each function's own cost, and the cost of its calls to each other one.
//
// Readers take a function's inclusive cost to be the sum of the calls to it. So a call inside a
// recursion has no cost, which counts each moment once, and the bottoms of stacks get a caller.
#include "base/text.h"
#include "export/export.h"
#include "export/stacks.h"
#include "report/caveats.h"
#include "report/common.h"

namespace sonde::exports {
namespace {

using analyze::CalleeId;
constexpr CalleeId kRoot = analyze::kNoCallee;

struct Cost {
  uint64_t ticks = 0;
  uint64_t calls = 0;

  void operator+=(const Cost& other) { *this = {ticks + other.ticks, calls + other.calls}; }
};

struct Call {
  uint64_t calls = 0;
  Cost inclusive;
};

struct Function {
  bool ran = false;
  size_t open = 0;
  Cost self;
  std::map<CalleeId, Call> calls;
};

std::vector<Function> sum_functions(const analyze::Scope& scope) {
  std::vector<Function> functions(scope.model().callees().size());
  functions[kRoot].ran = true;
  std::vector<std::pair<CalleeId, Cost>> stack = {{kRoot, {}}};
  const auto close_down_to = [&](size_t depth) {
    while (stack.size() > depth + 1) {
      const auto [callee, cost] = stack.back();
      stack.pop_back();
      stack.back().second += cost;
      if (--functions[callee].open == 0)
        functions[stack.back().first].calls[callee].inclusive += cost;
    }
  };
  walk_paths(scope, [&](const analyze::TreeLine& line) {
    close_down_to(line.depth);
    const Cost self = {line.weight.self, line.weight.calls};
    functions[stack.back().first].calls[line.callee].calls += line.weight.calls;
    Function& function = functions[line.callee];
    function.ran = true;
    function.self += self;
    ++function.open;
    stack.emplace_back(line.callee, self);
  });
  close_down_to(0);
  return functions;
}

}  // namespace

void write_callgrind(Sink& out, const analyze::Scope& scope) {
  const analyze::Model& model = scope.model();
  const std::vector<Function> functions = sum_functions(scope);
  std::vector<std::string> names = frame_names(model);
  names[kRoot] = "(all threads)";
  std::vector<SourcePlace> sources(functions.size());
  uint64_t ns = 0;
  uint64_t calls = 0;
  for (CalleeId id = 0; id < functions.size(); ++id) {
    if (functions[id].ran) sources[id] = source_place(model, id);
    if (sources[id].file.empty()) sources[id].file = "???";
    ns += model.to_ns(functions[id].self.ticks);
    calls += functions[id].self.calls;
  }

  out.write(fmt::format("# callgrind format\nversion: 1\ncreator: sonde\ncmd: {}\n",
                        printable(report::command_of(model.contents()))));
  for (const std::string& note : report::all_caveats(model.contents())) {
    out.write(fmt::format("desc: Note: {}\n", printable(note)));
  }
  out.write(fmt::format("positions: line\nevents: ns Calls\nsummary: {} {}\n", ns, calls));

  // A name is given once, with its number. So one that starts with `(` cannot be misread either.
  std::map<std::string_view, size_t> numbers[2];
  const auto name = [&](size_t kind, const std::string& text) {
    const auto [found, is_new] = numbers[kind].try_emplace(text, numbers[kind].size() + 1);
    return is_new ? fmt::format("({}) {}", found->second, text)
                  : fmt::format("({})", found->second);
  };
  for (CalleeId id = 0; id < functions.size(); ++id) {
    const Function& function = functions[id];
    if (!function.ran) continue;
    const auto cost_line = [&](const Cost& cost) {
      return fmt::format("{} {} {}\n", sources[id].line, model.to_ns(cost.ticks), cost.calls);
    };
    out.write(fmt::format("\nfl={}\nfn={}\n{}", name(0, sources[id].file), name(1, names[id]),
                          cost_line(function.self)));
    for (const auto& [callee, call] : function.calls) {
      // With no calls, as for one that began before --from, readers would book it to the caller.
      out.write(fmt::format("cfi={}\ncfn={}\ncalls={} {}\n{}", name(0, sources[callee].file),
                            name(1, names[callee]), std::max<uint64_t>(call.calls, 1),
                            sources[callee].line, cost_line(call.inclusive)));
    }
  }
}

}  // namespace sonde::exports
