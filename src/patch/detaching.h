// What it takes to join a process that is running, and to leave one.
#pragma once

#include <vector>

#include "patch/layout.h"
#include "patch/planner.h"
#include "patch/probes.h"

namespace sonde::patch {

// Gives Plan::hooks, once the patches are written.
std::vector<abi::Span> find_hooks(const Layout& layout, const Probes& probes,
                                  const abi::Plan& plan);

// The whole module must be scanned.
std::vector<KnownCall> list_calls(const code::CodeMap& map, const Probes& probes);

}  // namespace sonde::patch
