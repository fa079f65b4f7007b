// JSON and CSV, written as they go, since a document may be larger than memory.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "report/output.h"

namespace sonde::report {

// Takes the flat part of a list of records, so that each list names its fields once.
class Fields {
 public:
  virtual ~Fields() = default;

  virtual void begin_record() = 0;
  virtual void end_record() = 0;
  virtual void number(std::string_view key, std::optional<uint64_t> value) = 0;
  virtual void text(std::string_view key, std::string_view value) = 0;
  // JSON leaves these out if they have no value. They are the fields that most records lack.
  virtual void rare_number(std::string_view key, std::optional<int64_t> value) = 0;
  virtual void rare_text(std::string_view key, std::string_view value) = 0;
};

// An object, with one line for each of its members and for each element of those.
class Json final : public Fields {
 public:
  explicit Json(Output& out);

  // The key is ignored inside an array.
  void begin_object(std::string_view key = {});
  void begin_array(std::string_view key);
  void end();  // The innermost of those, or at last the document.

  void begin_record() override { begin_object(); }
  void end_record() override { end(); }
  void number(std::string_view key, std::optional<uint64_t> value) override;
  void text(std::string_view key, std::string_view value) override;
  void rare_number(std::string_view key, std::optional<int64_t> value) override;
  void rare_text(std::string_view key, std::string_view value) override;
  void real(std::string_view key, double value);
  void boolean(std::string_view key, bool value);
  // For an array so long that it pays to put its elements together by hand.
  static std::string quoted(std::string_view text);
  void verbatim(std::string_view element);

 private:
  void begin_value(std::string_view key);
  void new_line();

  Output& out_;
  std::string closers_;  // Of what is open.
  bool first_ = true;
};

// The first record gives the header, and its values are dropped.
class Csv final : public Fields {
 public:
  explicit Csv(Output& out) : out_(out) {}

  void begin_record() override { first_ = true; }
  void end_record() override;
  void number(std::string_view key, std::optional<uint64_t> value) override;
  void text(std::string_view key, std::string_view value) override;
  void rare_number(std::string_view key, std::optional<int64_t> value) override;
  void rare_text(std::string_view key, std::string_view value) override { text(key, value); }

 private:
  void cell(std::string_view key, std::string_view value);

  Output& out_;
  bool in_header_ = true;
  bool first_ = true;
};

}  // namespace sonde::report
