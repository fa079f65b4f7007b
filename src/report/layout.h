// Fits text into columns and lines. It takes text that is printable() already.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "report/output.h"

namespace sonde::report {

size_t width_of(std::string_view text);
std::string align_left(std::string_view text, size_t width);
std::string align_right(std::string_view text, size_t width);
std::string cut_middle(std::string_view text, size_t width);
// A name that is too long loses its parameters first, then its template arguments, then its middle.
std::string elide(std::string_view name, size_t width);

// "12.3%"; "-" if there is no whole.
std::string percent(uint64_t part, uint64_t whole);
// What goes before a name at that depth of a tree. Very deep ones start over, and give the depth.
std::string indent(size_t depth);

// Breaks `text` at spaces, for a first line that already has `margin` columns. Ends the last line.
std::string wrapped(std::string_view text, size_t margin, size_t width);
// Escapes `text` and breaks it at spaces. Later lines line up behind `lead`.
void print_paragraph(Output& out, std::string_view lead, Style lead_style, std::string_view text);

class Table {
 public:
  // The first `text_columns` are aligned left, and the others right. Unless `whole_names`, the
  // widest of the first gives way until the table fits the page. On a narrow terminal the last
  // columns may then go, and a line says so.
  Table(std::vector<std::string> headings, size_t text_columns, bool whole_names);

  void add(std::vector<std::string> cells, Style style = Style::kPlain);
  // A line across all columns, before the next row.
  void add_line(std::string text);
  void add_headings();
  void print(Output& out) const;

 private:
  struct Line {
    std::vector<std::string> cells;
    Style style = Style::kPlain;
    bool spans = false;
  };

  [[nodiscard]] std::vector<size_t> widths(size_t page_width) const;

  std::vector<std::string> headings_;
  size_t text_columns_;
  bool whole_names_;
  std::vector<Line> lines_;
};

}  // namespace sonde::report
