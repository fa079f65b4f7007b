// For tests: what a command would print.
#pragma once

#include <functional>
#include <memory>

#include "report/output.h"

namespace sonde::report {

inline std::string captured(const std::function<void(Output&)>& print) {
  std::string text;
  const auto append = [](void* cookie, const char* bytes, size_t size) {
    static_cast<std::string*>(cookie)->append(bytes, size);
    return static_cast<ssize_t>(size);
  };
  {
    const auto close = [](std::FILE* file) { std::fclose(file); };
    const std::unique_ptr<std::FILE, decltype(close)> stream(
        fopencookie(&text, "w", {.write = append}));
    Output out(stream.get());
    print(out);
    out.flush();
  }
  return text;
}

}  // namespace sonde::report
