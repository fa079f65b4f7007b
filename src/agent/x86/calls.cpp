#include "agent/x86/common.h"

namespace sonde::agent {
namespace {

// Whether an indirect call of that length ends at `end`.
bool ends_indirect_call(const uint8_t* end, unsigned length) {
  const uint8_t* call = end - length;
  if (call[0] != 0xff || (call[1] >> 3 & 7) != 2) return false;
  const unsigned mode = call[1] >> 6;
  const unsigned base = call[1] & 7;
  const bool scaled = mode != 3 && base == 4;
  const bool absolute = mode == 0 && (scaled ? call[2] & 7 : base) == 5;
  const unsigned displacement = mode == 1 ? 1 : mode == 2 || absolute ? 4 : 0;
  return length == 2 + (scaled ? 1 : 0) + displacement;
}

}  // namespace

bool ends_call(const uint8_t* end) {
  if (end[-5] == 0xe8) return true;  // call rel32
  for (unsigned length = 2; length <= 7; ++length) {
    if (ends_indirect_call(end, length)) return true;
  }
  return false;
}

}  // namespace sonde::agent
