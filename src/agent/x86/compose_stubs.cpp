#include "agent/sites.h"
#include "agent/system.h"
#include "cpu.h"

#pragma GCC visibility push(hidden)
extern "C" {
extern const uint8_t sonde_stubs_head[], sonde_stubs_head_end[];
extern const uint8_t sonde_stubs_size_field[], sonde_stubs_distance_field[];
extern const uint8_t sonde_stub[];
extern const uint8_t sonde_stub_resume_field[], sonde_stub_site_field[], sonde_stub_exit_field[];
extern const uint8_t sonde_return[];
}
#pragma GCC visibility pop

namespace sonde::agent {
namespace {

size_t offset_of(const uint8_t* label, const uint8_t* pattern) {
  return address_of(label) - address_of(pattern);
}

// Fills the field that ends at `end`.
void fill(uint8_t* end, size_t value) {
  const auto field = static_cast<uint32_t>(value);
  __builtin_memcpy(end - sizeof field, &field, sizeof field);
}

}  // namespace

void compose_stubs(uint8_t* out, uint32_t count, uint32_t distance) {
  const size_t exit_slot = offset_of(sonde_stubs_head_end, sonde_stubs_head);
  for (size_t i = 0; i < exit_slot; ++i) out[i] = sonde_stubs_head[i];
  fill(out + offset_of(sonde_stubs_size_field, sonde_stubs_head), count * kStubSize);
  fill(out + offset_of(sonde_stubs_distance_field, sonde_stubs_head), distance);
  *at<uintptr_t>(address_of(out + exit_slot)) = address_of(sonde_return);

  // Both are offsets. An operand is relative to its end on x86-64, and absolute on i386.
  const auto point = [=](size_t field_end, size_t target) {
    fill(out + field_end, WORD == 8 ? target - field_end : address_of(out) - distance + target);
  };
  const size_t resume = offset_of(sonde_stub_resume_field, sonde_stub);
  const size_t site = offset_of(sonde_stub_site_field, sonde_stub);
  const size_t exit = offset_of(sonde_stub_exit_field, sonde_stub);
  for (size_t start = kStubsHeadSize; count > 0; --count, start += kStubSize) {
    __builtin_memcpy(out + start, sonde_stub, kStubSize);
    point(start + resume, start + distance + offsetof(Site, resume));
    point(start + site, start + distance);
    point(start + exit, exit_slot);
  }
}

}  // namespace sonde::agent
