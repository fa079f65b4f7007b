// The one way to fail: throw an Error whose text gives what was found, what was needed and the fix.
#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <stdexcept>
#include <string>
#include <utility>

namespace sonde {

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The command line is at fault.
class UsageError : public Error {
 public:
  using Error::Error;
};

std::string errno_text(int number);

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

// Like fail(), with the text of errno after a colon.
template <typename... Args>
[[noreturn]] void fail_errno(fmt::format_string<Args...> format, Args&&... args) {
  const int number = errno;
  throw Error(fmt::format(format, std::forward<Args>(args)...) + ": " + errno_text(number));
}

}  // namespace sonde
