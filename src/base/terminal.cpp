#include "base/terminal.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <cstring>

#include "base/text.h"

namespace sonde {
namespace {

// One column each, so that tables stay aligned.
constexpr std::pair<std::string_view, char> kStandIns[] = {
    {"µ", 'u'}, {"×", 'x'}, {"…", '~'}, {"Σ", 'S'}, {"≈", '~'},
    {"└", '`'}, {"┌", ','}, {"│", '|'}, {"█", '#'}, {"▏", '|'}};

// It goes by the name, since the locale of an ssh client is often not installed. Where there is
// none at all, as in a container, the terminal or the log is nearly always UTF-8.
bool is_utf8_locale() {
  for (const char* name : {"LC_ALL", "LC_CTYPE", "LANG"}) {
    const char* const value = std::getenv(name);
    if (value == nullptr || *value == '\0') continue;
    return strcasestr(value, "utf-8") != nullptr || strcasestr(value, "utf8") != nullptr;
  }
  return true;
}

std::string escape_of(std::string_view character) {
  uint32_t code = static_cast<uint8_t>(character[0]) & (0x7fU >> character.size());
  for (const char byte : character.substr(1)) code = code << 6 | (byte & 0x3f);
  return code > 0xffff ? fmt::format("\\U{:08x}", code) : fmt::format("\\u{:04x}", code);
}

size_t visible_width(std::string_view text) {
  size_t width = 0;
  for (bool in_colour = false; const char byte : text) {
    if (byte == '\x1b') in_colour = true;
    if (!in_colour && (byte & 0xc0) != 0x80) ++width;
    if (byte == 'm') in_colour = false;
  }
  return width;
}

// Under the last column of a table, if that leaves room; else a little further in than the line.
size_t hanging_margin(std::string_view line, size_t width) {
  constexpr size_t kLeastRoom = 20;
  const size_t gap = line.rfind("  ");
  const size_t last_column = gap == std::string_view::npos ? 0 : visible_width(line.substr(0, gap));
  if (last_column > 0 && last_column + 2 + kLeastRoom <= width) return last_column + 2;
  return std::min(std::min(line.find_first_not_of(' '), width) + 2, width / 3);
}

void fold_line(std::string_view line, size_t width, std::string& folded) {
  const size_t margin = hanging_margin(line, width);
  for (size_t column = 0; !line.empty();) {
    const size_t gap = std::min(line.find_first_not_of(' '), line.size());
    const std::string_view word = line.substr(gap, line.find(' ', gap) - gap);
    const bool fits = column == 0 || column + gap + visible_width(word) <= width;
    if (!fits) folded += '\n';
    folded.append(fits ? gap : margin, ' ').append(word);
    column = (fits ? column + gap : margin) + visible_width(word);
    line.remove_prefix(gap + word.size());
  }
}

}  // namespace

bool is_capable_terminal(int descriptor) {
  const char* const kind = std::getenv("TERM");
  return isatty(descriptor) == 1 && (kind == nullptr || std::strcmp(kind, "dumb") != 0);
}

std::optional<size_t> terminal_columns(int descriptor) {
  winsize size{};
  if (ioctl(descriptor, TIOCGWINSZ, &size) != 0) return std::nullopt;
  size_t columns = size.ws_col;
  if (const char* const given = std::getenv("COLUMNS")) {
    std::from_chars(given, given + std::strlen(given), columns);
  }
  return columns > 0 ? std::optional(columns) : std::nullopt;
}

std::string for_locale(std::string text) {
  if (is_utf8_locale()) return text;
  std::string ascii;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view character = rest.substr(0, std::max<size_t>(utf8_length(rest), 1));
    rest.remove_prefix(character.size());
    if (character.size() == 1) {
      ascii += character;
    } else if (character == "…" && rest.starts_with(' ')) {  // A word, and no part of a name.
      ascii += "...";
      // In a table, the two columns more come out of the next gap.
      const size_t gap = rest.substr(0, rest.find('\n')).find("   ");
      if (gap == std::string_view::npos) continue;
      ascii += for_locale(std::string(rest.substr(0, gap)));
      rest.remove_prefix(gap + 2);
    } else {
      const auto* sign =
          std::ranges::find(kStandIns, character, [](auto& each) { return each.first; });
      ascii += sign != std::end(kStandIns) ? std::string(1, sign->second) : escape_of(character);
    }
  }
  return ascii;
}

std::string fold_lines(std::string_view text, size_t width) {
  std::string folded;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    // The next command is there to be copied.
    if (visible_width(line) <= width || line.starts_with("Next: ")) {
      folded += line;
    } else {
      fold_line(line, width, folded);
    }
    folded += text.substr(line.size(), 1);
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
  return folded;
}

}  // namespace sonde
