#include "report/output.h"

#include <unistd.h>

#include <cstdlib>

#include "base/text.h"

namespace sonde::report {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool is_terminal(std::FILE* stream) { return isatty(fileno(stream)) == 1; }

}  // namespace

Output::Output(std::FILE* stream)
    : stream_(stream),
      colour_(is_terminal(stream) && variable("NO_COLOR").empty() && variable("TERM") != "dumb") {}

void Output::flush() {
  const bool written = std::fwrite(buffer_.data(), 1, buffer_.size(), stream_) == buffer_.size() &&
                       std::fflush(stream_) == 0;
  buffer_.clear();
  if (written) return;
  if (errno == EPIPE) throw OutputClosed();
  fail_errno("cannot write the output");
}

std::string Output::styled(Style style, std::string_view text) const {
  constexpr std::string_view kCodes[] = {"", "1", "2", "1;33", "32", "36", "33", "35"};
  if (!colour_ || style == Style::kPlain) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", kCodes[static_cast<size_t>(style)], text);
}

bool Output::shares_standard_error() const {
  return stream_ == stderr || (is_terminal(stream_) && is_terminal(stderr));
}

void warn(std::string_view message) {
  std::fputs(fmt::format("sonde: {}\n", printable(message)).c_str(), stderr);
}

}  // namespace sonde::report
