#pragma once

#include "patch/backend.h"

namespace sonde::patch::i386 {

extern const Backend kBackend;

}  // namespace sonde::patch::i386
