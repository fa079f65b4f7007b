// The part of the planner that is particular to a CPU.
#pragma once

#include <optional>
#include <string_view>

#include "abi/plan.h"
#include "patch/layout.h"
#include "patch/probes.h"

namespace sonde::patch {

struct Backend {
  JumpForms forms;
  uint64_t reach = 0;         // Of the branches between a module and its area.
  bool reaches_data = false;  // The area must be as near to the module's data.
  // Fills in the area, the patches and Plan::probes.
  void (*write)(const Layout& layout, const Probes& probes, abi::Plan& plan) = nullptr;
  // A place in each run of bytes that would be a near branch to a target, if it were code.
  std::vector<LinkAddress> (*find_branch_bytes)(Bytes bytes, LinkAddress address,
                                                const code::AddressSet& targets) = nullptr;
  // A load from an import's slot can be made to give the address of a thunk. If not, the calls
  // through the loaded pointer are changed.
  bool retargets_loads = true;
  // By which function unwinders find their tables, and by which they tell a frame's address.
  // The second is absent if the agent does without.
  std::string_view table_finder = "_dl_find_object";
  std::optional<std::string_view> frame_reader = "_Unwind_GetIP";
};

// Null for a machine (EM_*) that is not supported.
const Backend* backend_for(uint16_t machine);

}  // namespace sonde::patch
