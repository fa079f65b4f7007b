#include "patch/backend.h"

#include <elf.h>

#include "patch/x86_64/patches.h"

namespace sonde::patch {

const Backend* backend_for(uint16_t machine) {
  return machine == EM_X86_64 ? &x86_64::kBackend : nullptr;
}

}  // namespace sonde::patch
