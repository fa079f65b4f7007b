#include "agent/system.h"
#include "cpu.h"

#pragma GCC visibility push(hidden)
extern "C" {
// A number to fill into the head. stubs.S says what each stands for.
struct StubsField {
  uint16_t offset;
  uint8_t which;
  uint8_t size;
};
extern const StubsField sonde_stubs_fields[], sonde_stubs_fields_end[];
extern const uint8_t sonde_stubs_head[];
extern const uint32_t sonde_stub[];
extern const uint8_t sonde_threads[], sonde_return_slowly[];
}
#pragma GCC visibility pop

namespace sonde::agent {

void compose_stubs(uint8_t* out, uint32_t count, uint32_t distance) {
  const uint64_t numbers[] = {address_of(out) - distance + kStubsHeadSize, count * kStubSize,
                              distance, address_of(sonde_threads), address_of(sonde_return_slowly)};
  for (size_t i = 0; i < kStubsHeadSize; ++i) out[i] = sonde_stubs_head[i];
  for (const StubsField* field = sonde_stubs_fields; field != sonde_stubs_fields_end; ++field) {
    for (unsigned i = 0; i < field->size; ++i) {
      out[field->offset + i] = static_cast<uint8_t>(numbers[field->which] >> 8 * i);
    }
  }

  constexpr uint32_t kWords = kStubSize / sizeof(uint32_t);
  auto* stub = at<uint32_t>(address_of(out + kStubsHeadSize));
  for (uint32_t i = 0; i < count; ++i, stub += kWords) {
    stub[0] = sonde_stub[0];
    stub[1] = sonde_stub[1];
    stub[2] = sonde_stub[2] - i * kWords;  // The branch leads back that much farther.
  }
}

}  // namespace sonde::agent
