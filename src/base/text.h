// Names, paths and arguments come from the traced program, and may hold any bytes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace sonde {

// The length of the UTF-8 character that `text` starts with, or 0 if it starts with none.
size_t utf8_length(std::string_view text);

// Safe for a terminal: control characters and invalid UTF-8 become escapes such as `\x1b`.
std::string printable(std::string_view text);

// As one word of a shell command, quoted only if it must be.
std::string shell_word(std::string_view text);

// With thousands separators: "6,000".
std::string with_commas(unsigned long long number);
// "1 call", "6,000 calls".
std::string count_of(unsigned long long number, std::string_view noun);

std::vector<std::string_view> split(std::string_view text, char separator);

}  // namespace sonde
