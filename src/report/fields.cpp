#include "report/fields.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>

#include "base/text.h"

namespace sonde::report {
namespace {

constexpr size_t kLinedDepth = 2;

void write_number(Output& out, auto value) {
  char digits[32];
  out.write({digits, std::to_chars(digits, std::end(digits), value).ptr});
}

// How much of the start needs no escape, in steps of 16 bytes. A call graph has megabytes of names.
size_t plain_blocks(std::string_view text) {
  using Lanes = int8_t __attribute__((vector_size(16)));
  size_t size = 0;
  for (; size + sizeof(Lanes) <= text.size(); size += sizeof(Lanes)) {
    Lanes block;
    std::memcpy(&block, &text[size], sizeof block);
    const auto special = std::bit_cast<std::array<uint64_t, 2>>((block < ' ') | (block > '~') |
                                                                (block == '"') | (block == '\\'));
    if ((special[0] | special[1]) != 0) break;
  }
  return size;
}

// What is not UTF-8 becomes U+FFFD. Control characters are escaped, also those that JSON allows.
void write_string(auto& out, std::string_view text) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  out.write("\"");
  for (;;) {
    size_t plain = plain_blocks(text);
    while (plain < text.size() && is_plain(text[plain])) ++plain;
    out.write(text.substr(0, plain));
    text.remove_prefix(plain);
    if (text.empty()) break;
    const size_t length = utf8_length(text);
    const auto last = static_cast<uint8_t>(text[std::max<size_t>(length, 1) - 1]);
    if (length == 0) {
      out.write("\\ufffd");
    } else if (text[0] == '"' || text[0] == '\\') {
      out.write(fmt::format("\\{}", text[0]));
    } else if (length == 1 || (text[0] == '\xc2' && last < 0xa0)) {
      out.write(fmt::format("\\u{:04x}", last));
    } else {
      out.write(text.substr(0, length));
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  out.write("\"");
}

}  // namespace

Json::Json(Output& out) : out_(out), closers_("}") { out_.write("{"); }

void Json::new_line() { out_.write(std::string_view("\n    ").substr(0, 1 + 2 * closers_.size())); }

void Json::begin_value(std::string_view key) {
  const bool lined = closers_.size() <= kLinedDepth;
  if (!std::exchange(first_, false)) out_.write(lined ? "," : ", ");
  if (lined) new_line();
  if (closers_.back() == ']') return;
  out_.write("\"");
  out_.write(key);
  out_.write("\": ");
}

void Json::begin_object(std::string_view key) {
  begin_value(key);
  out_.write("{");
  closers_ += '}';
  first_ = true;
}

void Json::begin_array(std::string_view key) {
  begin_value(key);
  out_.write("[");
  closers_ += ']';
  first_ = true;
}

void Json::end() {
  const char closer = closers_.back();
  closers_.pop_back();
  if (!std::exchange(first_, false) && closers_.size() < kLinedDepth) new_line();
  out_.write({&closer, 1});
  if (closers_.empty()) out_.write("\n");
}

void Json::number(std::string_view key, std::optional<uint64_t> value) {
  begin_value(key);
  value ? write_number(out_, *value) : out_.write("null");
}

void Json::text(std::string_view key, std::string_view value) {
  begin_value(key);
  write_string(out_, value);
}

void Json::rare_number(std::string_view key, std::optional<int64_t> value) {
  if (!value) return;
  begin_value(key);
  write_number(out_, *value);
}

void Json::rare_text(std::string_view key, std::string_view value) {
  if (!value.empty()) text(key, value);
}

std::string Json::quoted(std::string_view text) {
  struct {
    std::string all;
    void write(std::string_view part) { all += part; }
  } sink;
  write_string(sink, text);
  return std::move(sink.all);
}

void Json::verbatim(std::string_view element) {
  begin_value({});
  out_.write(element);
}

void Json::real(std::string_view key, double value) {
  begin_value(key);
  write_number(out_, value);
}

void Json::boolean(std::string_view key, bool value) {
  begin_value(key);
  out_.write(value ? "true" : "false");
}

void Csv::cell(std::string_view key, std::string_view value) {
  if (!std::exchange(first_, false)) out_.write(",");
  out_.write(in_header_ ? key : value);
}

void Csv::end_record() {
  out_.write("\n");
  in_header_ = false;
}

void Csv::number(std::string_view key, std::optional<uint64_t> value) {
  cell(key, value ? std::to_string(*value) : "");
}

void Csv::rare_number(std::string_view key, std::optional<int64_t> value) {
  cell(key, value ? std::to_string(*value) : "");
}

void Csv::text(std::string_view key, std::string_view value) {
  std::string safe = printable(value);
  // A spreadsheet would run such a cell as a formula.
  if (safe.find_first_of("=+-@") == 0) safe.insert(0, 1, '\'');
  if (safe.find_first_of(",\"") == std::string::npos) return cell(key, safe);
  std::string quoted = "\"";
  for (const char c : safe) quoted.append(c == '"' ? 2 : 1, c);
  cell(key, quoted + '"');
}

}  // namespace sonde::report
