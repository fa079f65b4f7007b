#include "report/layout.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "base/text.h"

namespace sonde::report {
namespace {

constexpr std::string_view kEllipsis = "…";
constexpr size_t kGap = 2;
constexpr size_t kNarrowestName = 24;
constexpr size_t kFewestFigures = 3;

bool starts_character(char byte) { return (static_cast<uint8_t>(byte) & 0xc0) != 0x80; }

size_t offset_of_column(std::string_view text, size_t column) {
  size_t offset = 0;
  for (; offset < text.size(); ++offset) {
    if (starts_character(text[offset]) && column-- == 0) break;
  }
  return offset;
}

// Empties the outermost brackets of one kind, from the right, until the name fits. It leaves
// `(a.c)` after a space, which tells static functions apart.
void empty_brackets(std::string& name, char open, char close, size_t width) {
  size_t excess = width_of(name) - std::min(width, width_of(name));
  size_t end = 0;
  size_t depth = 0;
  for (size_t at = name.size(); at-- > 1 && excess > 0;) {
    if (name[at] == close && depth++ == 0) end = at;
    if (name[at] != open || depth == 0 || --depth > 0 || name[at - 1] == ' ') continue;
    const size_t inside = width_of(std::string_view(name).substr(at + 1, end - at - 1));
    if (inside <= 1) continue;
    name.replace(at + 1, end - at - 1, kEllipsis);
    excess -= std::min(excess, inside - 1);
  }
}

}  // namespace

size_t width_of(std::string_view text) {
  return static_cast<size_t>(std::ranges::count_if(text, starts_character));
}

std::string align_left(std::string_view text, size_t width) {
  return std::string(text).append(width - std::min(width, width_of(text)), ' ');
}

std::string align_right(std::string_view text, size_t width) {
  return std::string(width - std::min(width, width_of(text)), ' ').append(text);
}

std::string cut_middle(std::string_view text, size_t width) {
  std::string result(text);
  const size_t length = width_of(text);
  if (length <= width) return result;
  // The end holds the function's or the file's own name, so it gets the larger part.
  const size_t head = offset_of_column(text, width / 3);
  const size_t tail = offset_of_column(text, length - (width - width / 3 - 1));
  return result.replace(head, tail - head, kEllipsis);
}

std::string elide(std::string_view name, size_t width) {
  std::string result(name);
  if (name.size() <= width) return result;
  empty_brackets(result, '(', ')', width);
  empty_brackets(result, '<', '>', width);
  return cut_middle(result, width);
}

std::string percent(uint64_t part, uint64_t whole) {
  if (whole == 0) return "-";
  return fmt::format("{:.1f}%", 100 * static_cast<double>(part) / static_cast<double>(whole));
}

std::string indent(size_t depth) {
  constexpr size_t kLevelsPerRound = 16;
  if (depth == 0) return "";
  const size_t level = (depth - 1) % kLevelsPerRound;
  return std::string(2 * level, ' ') +
         (depth > kLevelsPerRound ? fmt::format("└ [{}] ", depth) : "└ ");
}

std::string wrapped(std::string_view text, size_t margin, size_t width) {
  std::string lines;
  size_t column = margin;
  for (const std::string_view word : split(text, ' ')) {
    if (column > margin) {
      const bool fits = column + 1 + width_of(word) <= width;
      lines += fits ? " " : "\n" + std::string(margin, ' ');
      column = fits ? column + 1 : margin;
    }
    lines += word;
    column += width_of(word);
  }
  return lines + "\n";
}

void print_paragraph(Output& out, std::string_view lead, Style lead_style, std::string_view text) {
  out.write(out.styled(lead_style, lead));
  out.write(wrapped(printable(text), width_of(lead), out.width()));
}

Table::Table(std::vector<std::string> headings, size_t text_columns, bool whole_names)
    : headings_(std::move(headings)), text_columns_(text_columns), whole_names_(whole_names) {}

void Table::add(std::vector<std::string> cells, Style style) {
  lines_.push_back({std::move(cells), style});
}

void Table::add_line(std::string text) {
  lines_.push_back({{std::move(text)}, Style::kPlain, true});
}

void Table::add_headings() { add(headings_, Style::kDim); }

std::vector<size_t> Table::widths(size_t page_width) const {
  std::vector<size_t> widths(headings_.size());
  for (const Line& line : lines_) {
    for (size_t column = 0; !line.spans && column < line.cells.size(); ++column) {
      widths[column] = std::max(widths[column], width_of(line.cells[column]));
    }
  }
  const auto is_too_wide = [&] {
    return std::accumulate(widths.begin(), widths.end(), kGap * widths.size()) > page_width;
  };
  const auto shrink_names_to = [&](size_t narrowest) {
    while (text_columns_ > 0 && is_too_wide()) {
      size_t& widest = *std::ranges::max_element(std::span(widths).first(text_columns_));
      if (widest <= narrowest) break;
      --widest;
    }
  };
  shrink_names_to(kNarrowestName);
  if (page_width == kPageWidth || whole_names_ || text_columns_ == 0) return widths;
  shrink_names_to(kNarrowestName * 3 / 4);
  while (is_too_wide() && widths.size() > text_columns_ + kFewestFigures) widths.pop_back();
  shrink_names_to(kNarrowestName / 3);
  return widths;
}

void Table::print(Output& out) const {
  const std::vector<size_t> column_widths = widths(out.width());
  for (const Line& line : lines_) {
    std::string text = line.spans ? line.cells[0] : "";
    const size_t columns = line.spans ? 0 : std::min(line.cells.size(), column_widths.size());
    for (size_t column = 0; column < columns; ++column) {
      const std::string& cell = line.cells[column];
      const size_t width = column_widths[column];
      text.append(kGap, ' ');
      text += column >= text_columns_ ? align_right(cell, width)
                                      : align_left(whole_names_ ? cell : elide(cell, width), width);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    out.write(out.styled(line.style, text) + "\n");
  }
  std::string left_out;
  for (const std::string& heading : std::span(headings_).subspan(column_widths.size())) {
    left_out += (left_out.empty() ? "" : ", ") + heading;
  }
  if (!left_out.empty()) {
    out.print("{}\n", out.styled(Style::kDim, "  A wider terminal, or a pipe, adds " + left_out));
  }
}

}  // namespace sonde::report
