// Finds near branches without decoding. A whole library passes through here while its program
// waits, so opcodes are sought sixteen bytes at a time.
#include <array>
#include <bit>
#include <cstring>

#include "patch/x86/patches.h"

namespace sonde::patch::x86 {

std::vector<LinkAddress> find_branch_bytes(Bytes bytes, LinkAddress address,
                                           const code::AddressSet& targets) {
  using Lanes = uint8_t __attribute__((vector_size(16)));
  std::vector<LinkAddress> found;
  const auto examine = [&](size_t opcode) {
    int32_t distance = 0;
    std::memcpy(&distance, &bytes[opcode + 1], sizeof distance);
    const LinkAddress end = address + opcode + 1 + sizeof distance;
    if (targets.has(end + static_cast<uint64_t>(int64_t{distance}))) found.push_back(end - 1);
  };
  size_t at = 0;
  if (bytes.size() > sizeof(int32_t)) examine(at++);
  for (; at + sizeof(Lanes) + sizeof(int32_t) <= bytes.size(); at += sizeof(Lanes)) {
    Lanes before;
    Lanes here;
    std::memcpy(&before, &bytes[at - 1], sizeof before);
    std::memcpy(&here, &bytes[at], sizeof here);
    // call and jmp, or jcc
    const auto hits = ((here & 0xfe) == 0xe8) | ((before == 0x0f) & ((here & 0xf0) == 0x80));
    std::array<uint64_t, 2> halves{};
    std::memcpy(halves.data(), &hits, sizeof hits);
    // Lane N gives bit 8N, or 8(N-8) + 1.
    constexpr uint64_t kLowBits = 0x0101010101010101;
    for (uint64_t bits = (halves[0] & kLowBits) | (halves[1] & kLowBits << 1); bits != 0;
         bits &= bits - 1) {
      const auto bit = static_cast<size_t>(std::countr_zero(bits));
      examine(at + bit / 8 + bit % 8 * 8);
    }
  }
  for (; at + sizeof(int32_t) < bytes.size(); ++at) examine(at);
  return found;
}

}  // namespace sonde::patch::x86
