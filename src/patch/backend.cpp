#include "patch/backend.h"

#include <elf.h>

#include "patch/arm/backend.h"
#include "patch/arm64/patches.h"
#include "patch/i386/backend.h"
#include "patch/x86_64/backend.h"

namespace sonde::patch {

const Backend* backend_for(uint16_t machine) {
  if (machine == EM_AARCH64) return &arm64::kBackend;
  if (machine == EM_386) return &i386::kBackend;
  if (machine == EM_ARM) return &arm::kBackend;
  return machine == EM_X86_64 ? &x86_64::kBackend : nullptr;
}

}  // namespace sonde::patch
