#pragma once

#include "patch/backend.h"

namespace sonde::patch::x86_64 {

extern const Backend kBackend;

}  // namespace sonde::patch::x86_64
