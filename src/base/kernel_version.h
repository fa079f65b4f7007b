#pragma once

#include <sys/utsname.h>

#include <cstring>

namespace sonde {

// Whether the running kernel is that version, such as "4.17", or a later one.
inline bool kernel_is_at_least(const char* version) {
  utsname system{};
  return uname(&system) != 0 || strverscmp(system.release, version) >= 0;
}

}  // namespace sonde
