// Chooses the probes for calls into other modules.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "patch/backend.h"
#include "patch/layout.h"
#include "patch/planner.h"
#include "patch/probes.h"

namespace sonde::patch {

// For Probe::import and Export::name. Never 0.
uint64_t hash_of_name(std::string_view name);

// Adds the imports to the result's list, and their probes. The whole module must be scanned.
void choose_imports(const Layout& layout, const Backend& backend, const Options& options,
                    Probes& probes, Result& result);

// Once the plan has its probes: tells the recorder of those that are no plain calls.
void describe_import_probes(Result& result);

}  // namespace sonde::patch
