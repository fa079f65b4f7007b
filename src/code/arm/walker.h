// Follows control from places that are known to be code, and marks all that it passes.
#pragma once

#include <array>
#include <vector>

#include "code/arm/text.h"
#include "code/arm/trial.h"
#include "code/survey.h"

namespace sonde::code::arm {

// The address that a unit completes, or that it loads a word from.
struct Reference {
  uint32_t unit = 0;
  uint32_t target = 0;
  bool loads = false;
};

// push {..., lr}
constexpr bool is_arm_prologue(uint32_t word) {
  return (word & 0xffff4000) == 0xe92d4000 || word == 0xe52de004;
}

class Walker {
 public:
  struct Jump {
    uint32_t from = 0;
    Place to;
    bool conditional = false;
  };

  Walker(Text& text, Survey& survey) : text_(text), survey_(survey) {}

  // Walks a function, or else the rest of one, and then every function that it calls.
  void walk(Place start, bool is_entry);

  std::vector<Place> called;
  std::vector<Jump> bare_jumps;  // With nothing on the stack, as a tail call is made.
  std::vector<Reference> references;
  std::vector<uint32_t> pointers;  // Addresses in the text that code computes.
  std::vector<Op> exclusives;
  bool saw_thumb2 = false;

 private:
  struct Value {
    enum Form : uint8_t {
      kNumber,
      kSmall,    // A number on this path, but as likely an index that varies, and so of little use.
      kEntry,    // number + (an entry of the table << shift)
      kOnwards,  // number + something unknown
    };
    uint32_t number = 0;
    Form form = kNumber;
    uint8_t width = 0;
    uint8_t shift = 0;
    uint32_t table = 0;

    static Value entry(uint32_t table, uint8_t width, uint32_t base = 0, uint8_t shift = 0) {
      return {base, kEntry, width, shift, table};
    }
  };
  struct Path {
    Place place;
    Frame frame;
    bool after_call = false;  // So there may be no code here at all.
    uint16_t known = 0;       // A bit for each of the values.
    std::array<Value, 16> values;
    std::optional<uint32_t> compared;  // The constant of the last comparison.
    uint32_t cases = 0;                // How many values a test has just let pass; 0 if unknown.
    uint32_t cases_age = 0;
  };
  struct Waiting {
    uint64_t turn = 0;
    uint32_t path = 0;
    bool operator<(const Waiting& other) const { return turn > other.turn; }
  };

  void add(const Path& path, Place place, bool after_call = false);
  void follow(Path& path);
  [[nodiscard]] bool is_sound_run(const Path& path);
  bool pass(Path& path, const Unit& unit);
  void branch(Path& path, const Op& op);
  bool call(Path& path, const Op& op);

  // values.cpp
  [[nodiscard]] static std::optional<Value> value_of(const Path& path, const Op& op, unsigned one);
  std::optional<Value> result_of(const Path& path, const Op& op, uint32_t unit);
  void refer(uint32_t unit, uint32_t target, bool loads);
  void jump_to_computed(Path& path, const Op& op, std::optional<Value> value);
  void follow_table(const Path& path, const Op& jump, Value entry, bool is_signed = false);
  void follow_branches(const Path& path, Place first);
  bool follow_switch_helper(const Path& path, const Op& call);
  void add_case(const Path& path, Place place);

  Text& text_;
  Survey& survey_;
  std::vector<Place> callees_;  // That are yet to be walked.
  std::vector<Path> paths_;
  std::vector<uint32_t> free_paths_;
  std::vector<Waiting> waiting_;  // A heap.
  Unit unit_;
  uint64_t table_allowance_ = 4 * text_.module().file().size();
};

}  // namespace sonde::code::arm
