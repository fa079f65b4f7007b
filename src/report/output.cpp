#include "report/output.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/progress.h"
#include "base/terminal.h"
#include "base/text.h"

namespace sonde::report {
namespace {

constexpr size_t kNarrowestPage = 40;

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool is_terminal(std::FILE* stream) { return isatty(fileno(stream)) == 1; }

}  // namespace

Output::Output(std::FILE* stream)
    : stream_(stream),
      colour_(is_capable_terminal(fileno(stream)) && variable("NO_COLOR").empty()) {}

Output::Output(std::FILE* stream, Format format) : Output(stream) {
  is_text_ = format == Format::kText;
  const size_t columns = terminal_columns(fileno(stream)).value_or(kPageWidth);
  if (is_text_ && columns < kPageWidth) fold_at_ = columns;
}

size_t Output::width() const { return std::max(fold_at_.value_or(kPageWidth), kNarrowestPage); }

void Output::stop_folding() {
  flush();
  fold_at_.reset();
}

void Output::flush() {
  if (is_terminal(stream_)) Progress::dismiss();
  if (is_text_) buffer_ = for_locale(std::move(buffer_));
  if (fold_at_) buffer_ = fold_lines(buffer_, *fold_at_);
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
  Progress::print_above(for_locale(fmt::format("sonde: {}\n", printable(message))));
}

}  // namespace sonde::report
