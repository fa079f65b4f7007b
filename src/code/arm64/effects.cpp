// Which general registers an instruction uses. Where a class is not known in detail, every field
// that could name one counts as read, and the first as partly written.
#include "code/arm64/cpu.h"

namespace sonde::code::arm64 {
namespace {

// For a field in which 31 is the zero register.
constexpr Registers data(Register field) { return field == kStackPointer ? 0 : only(field); }

void replace(Effects& effects, Registers set) {
  effects.writes |= set;
  effects.replaces |= set;
}

// `field` is the destination, and 31 there is the stack pointer unless the flags are set.
Registers destination_or_flags(Register field, bool sets_flags) {
  return sets_flags ? data(field) : only(field);
}

void add_constant(Word word, Effects& effects) {
  const int32_t amount = static_cast<int32_t>(word.bits(10, 12) << (word.bit(22) ? 12 : 0));
  const int32_t added = word.bit(30) ? -amount : amount;
  effects.reads = only(word.rn());
  replace(effects, destination_or_flags(word.rd(), word.bit(29)));
  if (effects.writes == 0) return;
  if (word.rd() == word.rn()) effects.adds = added;
  if (word.rn() != kStackPointer) return;
  if (word.rd() == kStackPointer) {
    effects.pushes = -added;
  } else if (word.rd() == kFramePointer) {  // Its record may be anywhere in the frame.
    effects.destination = kFramePointer;
    effects.source = kStackPointer;
  }
}

void with_immediate(Word word, Effects& effects) {
  const bool is_or = word.bits(29, 2) == 1;
  switch (word.bits(23, 3)) {
    case 0:
    case 1:  // adr, adrp
      effects.destination = word.rd();
      break;
    case 2:
      return add_constant(word, effects);
    case 3:  // addg, smax
      effects.reads = only(word.rn());
      return replace(effects, only(word.rd()));
    case 4:  // and, orr, eor
      effects.reads = data(word.rn());
      return replace(effects, destination_or_flags(word.rd(), word.bits(29, 2) == 3));
    case 5:
      if (word.bits(29, 2) == 3) effects.reads = data(word.rd());  // movk
      effects.constant = word.constant();
      effects.destination = word.rd();
      break;
    case 6:  // Of the moves of bit fields, bfm keeps the other bits.
      effects.reads = data(word.rn()) | (is_or ? data(word.rd()) : 0);
      break;
    default:  // extr
      effects.reads = data(word.rn()) | data(word.rm());
  }
  replace(effects, data(word.rd()));
}

void with_registers(Word word, Effects& effects) {
  effects.reads = data(word.rn()) | data(word.rm());
  if (word.is(0x1f200000, 0x0b200000)) {  // add and sub, extended
    effects.reads |= only(word.rn());
    return replace(effects, destination_or_flags(word.rd(), word.bit(29)));
  }
  if (word.is(0x1fe00000, 0x1a400000)) {  // ccmp
    if (word.bit(11)) effects.reads = data(word.rn());
    return;
  }
  if (word.is(0x5fe00000, 0x5ac00000)) {  // One source; pacia and its kin change their first.
    effects.reads = data(word.rn()) | (word.bit(16) ? data(word.rd()) : 0);
  } else if (word.is(0x1f000000, 0x1b000000)) {  // madd
    effects.reads |= data(word.ra());
  } else if (word.is(0x1fe00000, 0x1a800000)) {  // csel
    effects.destination = word.rd();
  } else if (word.is(0x7fe0ffe0, 0x2a0003e0)) {  // mov
    effects.destination = word.rd();
    effects.whole = word.bit(31);
    if (word.rm() == kStackPointer) {
      effects.constant = 0;
    } else {
      effects.source = word.rm();
    }
  }
  replace(effects, data(word.rd()));
}

struct Access {
  Registers data = 0;
  bool loads = false;
  bool whole = false;  // Each register has 64 bits.
  int64_t offset = 0;
  bool moves_base = false;  // By the offset.
  bool moves_after = false;
  bool indexed = false;
};

void apply(Word word, const Access& access, Effects& effects) {
  effects.reads |= only(word.rn());
  access.loads ? replace(effects, access.data) : void(effects.reads |= access.data);
  if (access.loads && access.data != 0) effects.destination = word.rd();
  if (access.moves_base) effects.writes |= only(word.rn());
  const int64_t offset = access.moves_after ? 0 : access.offset;
  if (access.loads && access.whole && access.data == only(word.rd())) {
    effects.whole = true;
    effects.loads = {word.rn(), offset, access.indexed};
  }
  if (word.rn() != kStackPointer || access.indexed) return;
  if (access.moves_base) effects.pushes = static_cast<int32_t>(-access.offset);
  if (access.whole && has(access.data, kLink)) {
    effects.link_slot = static_cast<int32_t>(offset + (word.rd() == kLink ? 0 : 8));
  }
}

Access pair_access(Word word) {
  const unsigned size = word.bits(30, 2);
  const bool tags = size == 1 && !word.bit(22);  // stgp
  const unsigned scale = word.is_vector_access() ? 2 + size : tags ? 4 : 2 + size / 2;
  return {.data = word.is_vector_access() ? 0 : data(word.rd()) | data(word.ra()),
          .loads = word.bit(22),
          .whole = size == 2,
          .offset = word.signed_bits(15, 7) * (1 << scale),
          .moves_base = word.bit(23),
          .moves_after = word.bits(23, 2) == 1};
}

Access single_access(Word word) {
  const bool prefetches = word.is(0xc4c00000, 0xc0800000);
  Access access{.data = word.is_vector_access() || prefetches ? 0 : data(word.rd()),
                .loads = word.bits(22, 2) != 0,
                .whole = word.bits(30, 2) == 3};
  if (word.has_scaled_offset()) {
    access.offset = static_cast<int64_t>(word.scaled_offset());
  } else if (word.bit(21)) {
    access.indexed = true;
  } else {
    access.offset = word.signed_bits(12, 9);
    access.moves_base = word.bit(10);
    access.moves_after = word.bits(10, 2) == 1;
  }
  return access;
}

void with_memory(Word word, Effects& effects) {
  if (word.is_literal_load()) {
    if (word.is_vector_access() || word.bits(30, 2) == 3) return;
    effects.destination = word.rd();
    replace(effects, data(word.rd()));
  } else if (word.is(0x38000000, 0x28000000)) {
    apply(word, pair_access(word), effects);
  } else if (word.has_scaled_offset() || word.is(0x3b200000, 0x38000000) ||
             word.is(0x3b200c00, 0x38200800)) {
    const Access access = single_access(word);
    if (access.indexed) effects.reads = data(word.rm());
    apply(word, access, effects);
  } else if (word.is_vector_access()) {  // ld1 and its kin
    effects.reads = only(word.rn());
    if (!word.is(0xbe800000, 0x0c800000)) return;
    effects.reads |= data(word.rm());
    effects.writes = only(word.rn());
  } else {  // Exclusive, ordered and atomic accesses, tags, and whatever is newer.
    effects.writes = data(word.rd()) | data(word.rm());
    if (word.is(0xbfa00000, 0x88200000)) effects.writes |= data(word.ra());  // ldxp, stxp
    effects.reads = effects.writes | only(word.rn());
    if (word.is(0xff200400, 0xd9200400)) effects.writes |= only(word.rn());  // stg, moving its base
  }
}

void with_vectors(Word word, Effects& effects) {
  bool reads = false;
  if (word.is(0x5f20fc00, 0x1e200000) || word.is(0x5f200000, 0x1e000000)) {
    reads = word.bits(17, 2) == 1 || word.bits(16, 3) == 7;  // scvtf, fmov
  } else if (word.is(0xbfe08400, 0x0e000400) && word.bits(11, 4) != 0) {
    reads = word.bits(11, 4) < 4;  // dup and ins, and not smov and umov
  } else {
    return;
  }
  reads ? void(effects.reads = data(word.rn())) : replace(effects, data(word.rd()));
}

void with_control(Word word, Effects& effects) {
  constexpr Registers kSyscallInputs = 0x13f;  // x0-x5, x8
  const Instruction in = decode(word, {});
  if (in.is_call()) replace(effects, only(kLink));
  if (in.is_indirect() || in.flow == Flow::kReturn) {
    effects.source = word.rn() == kStackPointer ? kLink : word.rn();  // retaa has no field.
    effects.reads = only(effects.source) | (word.bit(24) ? only(word.rd()) : 0);
  } else if (in.flow == Flow::kSyscall) {
    effects.reads = kSyscallInputs;
    effects.writes = only(0);
  } else if (in.flow == Flow::kBranch) {
    if (word.bit(29)) effects.reads = data(word.rd());
    if (word.condition_width() == 9 && !word.bit(24)) effects.reads |= data(word.rm());
  } else if (word.value == kStripLink) {
    effects.reads = effects.writes = only(kLink);
  } else if (word.is(0xffc00000, 0xd5000000)) {  // mrs, or msr; a hint names no register.
    word.bit(21) ? replace(effects, data(word.rd())) : void(effects.reads = data(word.rd()));
  }
}

// SVE and SME. Most fields name vectors, so that 30 or 31 in one means nothing.
void with_scalable_vectors(Word word, Effects& effects) {
  constexpr Registers kBelowLink = only(kLink) - 1;
  effects.reads = (only(word.rd()) | only(word.rn()) | only(word.rm())) & kBelowLink;
  effects.writes = only(word.rd()) & kBelowLink;
  if (word.is(0xffa0f01f, 0x0420501f)) effects.writes = only(kStackPointer);  // addvl sp
}

}  // namespace

Effects effects_of(Word word) {
  Effects effects;
  effects.pushes = std::nullopt;
  if (word.is(0x1c000000, 0x10000000)) {
    with_immediate(word, effects);
  } else if (word.is(0x1c000000, 0x14000000)) {
    with_control(word, effects);
  } else if (word.is(0x0a000000, 0x08000000)) {
    with_memory(word, effects);
  } else if (word.is(0x0e000000, 0x0a000000)) {
    with_registers(word, effects);
  } else if (word.is(0x0e000000, 0x0e000000)) {
    with_vectors(word, effects);
  } else {
    with_scalable_vectors(word, effects);
  }
  if (!has(effects.writes, kStackPointer)) effects.pushes = 0;
  return effects;
}

}  // namespace sonde::code::arm64
