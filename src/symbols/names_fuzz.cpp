#include <cstddef>
#include <cstdint>
#include <string>

#include "symbols/name_pattern.h"
#include "symbols/names.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace sonde::symbols;
  const std::string symbol(reinterpret_cast<const char*>(data), size);
  const std::string name = readable_name(symbol);
  // A function must be found by its own symbol.
  if (!NamePattern(symbol).matches(name)) __builtin_trap();
  NearName(without_template_arguments(symbol)).offer(name);
  return 0;
}
