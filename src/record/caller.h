// Who ran sonde through sudo.
#pragma once

#include <optional>

#include "inject/user.h"

namespace sonde::record {

// Only the ids. Nothing unless we are root by sudo.
std::optional<inject::User> caller_ids();

// With groups and environment. Nothing if sonde is not root, and so runs as its caller already.
// Throws if it is root, but not by sudo.
std::optional<inject::User> caller();

}  // namespace sonde::record
