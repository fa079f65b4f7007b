#pragma once

#include "patch/backend.h"

namespace sonde::patch::arm64 {

extern const Backend kBackend;

}  // namespace sonde::patch::arm64
