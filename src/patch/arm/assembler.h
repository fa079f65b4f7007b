// Writes instructions in either state, and switches between the two.
//
// Beyond raw copies, all that it writes needs ARM or Thumb-2, and changes no flags. So on ARMv5 the
// probes of Thumb code are ARM code.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "code/arm/op.h"
#include "patch/buffer.h"

namespace sonde::patch::arm {

class Assembler {
 public:
  using Base = abi::Fixup::Base;

  explicit Assembler(Buffer& out) : out_(out) {}

  [[nodiscard]] bool thumb() const { return thumb_; }
  // The offset with the low bit of its state.
  [[nodiscard]] uint32_t pointer_to(uint32_t offset) const;

  // Goes on in a state. Where control can get here, that may take instructions.
  void use(bool thumb);
  // Says that control does not get here from above, and writes the literals so far.
  void end_run();
  [[nodiscard]] bool literals_are_due() const;  // Their loads could not reach much farther.
  void jump_over_literals();

  void put16(uint32_t bits);
  void put_wide(uint32_t bits);  // Of Thumb's halfwords, the first is on top.
  void put(uint32_t arm, uint32_t thumb) { put_wide(thumb_ ? thumb : arm); }
  void copy(const code::arm::Op& op);

  // Of two registers or more.
  void push(uint32_t registers) { put_wide(0xe92d0000 | registers); }
  void pop(uint32_t registers) { put_wide(0xe8bd0000 | registers); }
  void move(unsigned to, unsigned from) {
    put(0xe1a00000 | to << 12 | from, 0xea4f0000 | to << 8 | from);
  }
  void load(unsigned to, unsigned base, uint32_t offset = 0) {
    const uint32_t operands = base << 16 | to << 12 | offset;
    put(0xe5900000 | operands, 0xf8d00000 | operands);
  }
  void store(unsigned from, unsigned base, uint32_t offset) {
    const uint32_t operands = base << 16 | from << 12 | offset;
    put(0xe5800000 | operands, 0xf8c00000 | operands);
  }
  void load_constant(unsigned to, uint32_t value, std::optional<Base> base = std::nullopt);
  void load_from_area(unsigned to, uint32_t offset);  // Of a word that lies shortly before.
  void jump_to_next_word();                           // To where the word that is put next points.

  void jump(uint32_t offset);  // These two stay in the area, and in the state.
  void call(uint32_t offset);
  void aim(uint32_t jump, uint32_t offset);  // Gives the jump at one offset another for its target.
  void jump_to_module(uint32_t pointer, bool is_near);

  // Each leaves a gap that the next function closes, with the place that has been come to by then.
  uint32_t skip_unless(const code::arm::Op& op);
  void land(uint32_t skip);
  uint32_t load_address_ahead(unsigned to);
  void arrive(uint32_t load);

 private:
  struct Literal {
    uint32_t load = 0;
    bool thumb = false;
    uint32_t value = 0;
    std::optional<Base> base;
  };

  void align();
  void set_distance(uint32_t load, bool thumb, uint32_t target);

  Buffer& out_;
  bool thumb_ = false;
  bool reached_ = false;
  std::vector<uint32_t> switches_;  // The offsets at which the state changes, first to Thumb.
  std::vector<Literal> literals_;
};

}  // namespace sonde::patch::arm
