// What the person's terminal can show.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace sonde {

// Whether it is a terminal that knows escape sequences.
bool is_capable_terminal(int descriptor);
// None if it is no terminal, or does not tell. $COLUMNS overrides a terminal's own answer.
std::optional<size_t> terminal_columns(int descriptor);

// Unchanged, unless the locale has another encoding than UTF-8. Then it is ASCII: sonde's own signs
// get stand-ins, and the other characters escapes such as `\u00e9`.
std::string for_locale(std::string text);

// Breaks longer lines at spaces, and indents what follows. Colours take no room.
std::string fold_lines(std::string_view text, size_t width);

}  // namespace sonde
