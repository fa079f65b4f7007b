// A buffered stream that knows what its terminal can show.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/layer.h"

namespace sonde::report {

inline constexpr size_t kPageWidth = 100;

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
  // For bytes that must arrive as they are.
  explicit Output(std::FILE* stream);
  // Text is fitted to the terminal and the locale.
  Output(std::FILE* stream, Format format);

  void write(std::string_view text) {
    buffer_ += text;
    if (buffer_.size() >= kBufferSize && (!fold_at_ || text.ends_with('\n'))) flush();
  }
  template <typename... Args>
  void print(fmt::format_string<Args...> format, Args&&... args) {
    write(fmt::format(format, std::forward<Args>(args)...));
  }
  void flush();
  // Lets the lines that follow be wider than a narrow terminal.
  void stop_folding();

  // The columns that text should keep within.
  [[nodiscard]] size_t width() const;
  [[nodiscard]] std::string styled(Style style, std::string_view text) const;
  // Whether a person who reads this stream also sees standard error.
  [[nodiscard]] bool shares_standard_error() const;

 private:
  static constexpr size_t kBufferSize = size_t{64} << 10;

  std::FILE* stream_;
  bool colour_;
  bool is_text_ = false;
  std::optional<size_t> fold_at_;  // On a terminal that is narrower than the page.
  std::string buffer_;
};

// To standard error, escaped.
void warn(std::string_view message);

}  // namespace sonde::report
