// A buffered stream that knows whether it may use colour.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/layer.h"

namespace sonde::report {

enum class Format : uint8_t { kText, kJson, kCsv };

enum class Style : uint8_t { kPlain, kBold, kDim, kWarning, kUser, kLibrary, kSyscall, kKernel };

constexpr Style style_of(Layer layer) {
  return static_cast<Style>(static_cast<int>(Style::kUser) + static_cast<int>(layer));
}

// Whoever read the output has had enough, as `head` does. That is no failure.
class OutputClosed : public Error {
 public:
  OutputClosed() : Error("the output was closed") {}
};

// What has not been flushed is dropped with it, so an early error leaves no half of a document.
class Output {
 public:
  explicit Output(std::FILE* stream);

  void write(std::string_view text) {
    buffer_ += text;
    if (buffer_.size() >= kBufferSize) flush();
  }
  template <typename... Args>
  void print(fmt::format_string<Args...> format, Args&&... args) {
    write(fmt::format(format, std::forward<Args>(args)...));
  }
  void flush();

  [[nodiscard]] std::string styled(Style style, std::string_view text) const;
  // Whether a person who reads this stream also sees standard error.
  [[nodiscard]] bool shares_standard_error() const;

 private:
  static constexpr size_t kBufferSize = size_t{64} << 10;

  std::FILE* stream_;
  bool colour_;
  std::string buffer_;
};

// To standard error, escaped.
void warn(std::string_view message);

}  // namespace sonde::report
