#include "patch/planner.h"

namespace sonde::patch {
namespace {

// Spelled out, because the host that plans may have another CPU.
constexpr uint32_t kOpen = 2;
constexpr uint32_t kMmap = 9;
constexpr uint32_t kMunmap = 11;
constexpr uint32_t kMadvise = 28;
constexpr uint32_t kClone = 56;
constexpr uint32_t kFork = 57;
constexpr uint32_t kVfork = 58;
constexpr uint32_t kExecve = 59;
constexpr uint32_t kExit = 60;
constexpr uint32_t kCreat = 85;
constexpr uint32_t kMlockall = 151;
constexpr uint32_t kPrctl = 157;
constexpr uint32_t kArchPrctl = 158;
constexpr uint32_t kOpenat = 257;
constexpr uint32_t kSeccomp = 317;
constexpr uint32_t kExecveat = 322;
constexpr uint32_t kClone3 = 435;
constexpr uint32_t kOpenat2 = 437;

}  // namespace

SyscallProbes lifecycle_probes(std::optional<uint32_t> number) {
  if (!number) return SyscallProbes::kBeforeAndAfter;
  switch (*number) {
    case kClone:
    case kClone3:
    case kFork:
    case kVfork:
    case kExecve:
    case kExecveat:
    case kMmap:
    case kMadvise:
    case kMlockall:
    case kOpen:
    case kOpenat:
    case kOpenat2:
    case kCreat:
    case kSeccomp:
    case kPrctl:
      return SyscallProbes::kBeforeAndAfter;
    case kExit:
    case kMunmap:
    case kArchPrctl:
      return SyscallProbes::kBefore;
    default:
      return SyscallProbes::kNone;
  }
}

}  // namespace sonde::patch
