#pragma once

#include "patch/backend.h"

namespace sonde::patch::arm {

extern const Backend kBackend;

}  // namespace sonde::patch::arm
