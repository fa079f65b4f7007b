// Any file must give a graph or an Error.
#include <sys/mman.h>

#include <numeric>

#include "base/error.h"
#include "callgraph/search.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace sonde;
  const Descriptor file(memfd_create("input", MFD_CLOEXEC));
  write_all(file.get(), {data, size}, "the input");
  try {
    callgraph::Graph graph = callgraph::build_graph(
        {.files = {{.identity = {fmt::format("/proc/self/fd/{}", file.get())}, .own = true}}});
    graph.index();
    callgraph::Nodes all(graph.nodes.size());
    std::iota(all.begin(), all.end(), 0);
    const auto any = [](const callgraph::Edge&) { return true; };
    find_cycles(graph, all, any);
    shortest_paths(graph, all, {all.back()}, 3, any);
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
