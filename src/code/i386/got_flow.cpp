// Tells `call *puts@GOT(%eax)` from `call *144(%eax)`, which have the same bytes, by following the
// GOT pointer through a function. Compilers keep it in any register, and spill it.
//
// No call may be missed, so an operand counts as a slot if its register *may* hold the pointer; the
// planner's thunk checks that when it runs. A load can only be changed if the register *must*.
#include <algorithm>

#include "code/i386/cpu.h"

namespace sonde::code::i386 {
namespace {

constexpr Registers kGeneral = 0xff;

struct Holders {
  Registers may = 0;
  Registers must = 0;
  bool reached = false;
};

class GotFlow {
 public:
  GotFlow(const Cpu& cpu, const binary::Module& module, const binary::FunctionList& list,
          std::span<const Instruction> body)
      : cpu_(cpu), module_(module), body_(body), holders_(body.size()) {
    const LinkAddress start = body.front().address;
    const binary::Function* function = list.function_at(start);
    // A cold part finds the frame that its function made.
    spilled_anywhere_ = function == nullptr || function->range.begin != start;
    if (const binary::Frame* frame = list.frames.at(start)) list.frames.read_rows(*frame, rows_);
    spread(0, {.may = kGeneral});
    // Only tables and exceptions lead to the rest.
    for (size_t i = 0; i < body.size(); ++i) {
      if (!holders_[i].reached && body[i].flow != Flow::kFill) spread(i, {.may = ever_});
    }
  }

  [[nodiscard]] Holders before(size_t index) const { return holders_[index]; }

 private:
  // A word of the frame: its base register, and its offset from where that register started.
  using Spill = std::pair<Register, int64_t>;

  void spread(size_t start, Holders first) {
    std::vector<size_t> pending;
    const auto reach = [&](size_t index, Holders from) {
      Holders& to = holders_[index];
      const Holders joined{to.may | from.may, to.reached ? to.must & from.must : from.must, true};
      if (!to.reached || joined.may != to.may || joined.must != to.must) pending.push_back(index);
      to = joined;
    };
    for (reach(start, first); !pending.empty();) {
      const size_t index = pending.back();
      pending.pop_back();
      const Instruction& in = body_[index];
      const Holders after = step(in, holders_[index]);
      if (in.is_call() || in.is_indirect()) ever_ |= after.may;
      if (in.is_jump()) {
        const auto goal = std::ranges::lower_bound(body_, in.target, {}, &Instruction::address);
        if (goal != body_.end() && goal->address == in.target) reach(goal - body_.begin(), after);
      }
      if (in.falls_through() && index + 1 < body_.size()) reach(index + 1, after);
    }
  }

  Holders step(const Instruction& in, Holders old) {
    if (in.flow == Flow::kFill || in.is_jump()) return old;
    if (in.is_call()) {
      // A caller that knows its callee may keep a value in any register but the result's.
      const Registers preserved = cpu_.conventions().preserved;
      return {old.may & (in.flow == Flow::kCall ? ~only(kEax) : preserved), old.must & preserved};
    }
    const Bytes bytes = module_.bytes_in(in.range());
    const Effects effects = cpu_.effects(bytes);
    const Registers written = effects.writes & kGeneral;
    Holders now{old.may & ~written, old.must & ~written};
    if (in.operand == Operand::kAddress && in.target == cpu_.table_origin()) {
      now = {now.may | written, now.must | written};
    } else if (effects.whole && effects.source != kNoRegister && written != 0) {
      if (has(old.may, effects.source)) now.may |= written;
      if (has(old.must, effects.source)) now.must |= written;
    } else if (effects.whole && has(old.may & own_, effects.source)) {
      note_spill(in, bytes);
    } else if (effects.whole && effects.loads && may_be_spill(in, *effects.loads)) {
      now.may |= written;
    }
    own_ |= now.may & written;
    return now;
  }

  void note_spill(const Instruction& in, Bytes store) {
    std::vector<uint8_t> load(store.begin(), store.end());
    load[0] = 0x8b;  // The same operand, in the other direction.
    const std::optional<Indirection> place = cpu_.effects(load).loads;
    if (!place || !in_frame(*place)) return;
    if (const std::optional<Spill> spill = spill_at(in, *place)) {
      if (std::ranges::find(spills_, spill) == spills_.end()) spills_.push_back(*spill);
    } else {
      spilled_anywhere_ = true;
    }
  }

  [[nodiscard]] bool may_be_spill(const Instruction& in, Indirection place) const {
    if (!in_frame(place)) return false;
    const std::optional<Spill> spill = spill_at(in, place);
    return spilled_anywhere_ ||
           (spill ? std::ranges::find(spills_, spill) != spills_.end() : !spills_.empty());
  }

  // A frame that is realigned and also grows is reached from esi.
  static bool in_frame(Indirection place) {
    return !place.indexed && place.base >= kEsp && place.base <= kEbp + 1;
  }

  // Nothing if the depth of the stack is not known.
  [[nodiscard]] std::optional<Spill> spill_at(const Instruction& in, Indirection place) const {
    if (place.base != kEsp) return Spill(place.base, place.offset);
    const auto next = std::ranges::upper_bound(rows_, in.address, {}, &binary::FrameRow::begin);
    if (next == rows_.begin() || next[-1].base != kEsp) return std::nullopt;
    return Spill(kEsp, place.offset - next[-1].offset);
  }

  const Cpu& cpu_;
  const binary::Module& module_;
  std::span<const Instruction> body_;
  std::vector<Holders> holders_;  // Before each instruction.
  std::vector<binary::FrameRow> rows_;
  std::vector<Spill> spills_;
  bool spilled_anywhere_ = false;
  Registers own_ = 0;   // Those that the function itself has put the pointer in.
  Registers ever_ = 0;  // Those that may hold it where control leaves for places unknown.
};

// As Cpu::refine_memory() leaves what may use a slot.
bool is_in_doubt(const Instruction& in) {
  return in.operand == Operand::kNone && in.target != LinkAddress() && in.flow != Flow::kSyscall;
}

}  // namespace

void Cpu::resolve(const binary::Module& module, std::span<Instruction> body,
                  std::vector<LinkAddress>& /*cases*/) {
  if (slots_.empty() || std::ranges::none_of(body, is_in_doubt)) return;
  const GotFlow flow(*this, module, *functions_, body);
  for (size_t i = 0; i < body.size(); ++i) {
    Instruction& in = body[i];
    if (!is_in_doubt(in)) continue;
    const Bytes bytes = module.bytes_in(in.range());
    const Register base = bytes[in.field - 1] & 7U;
    if (!has(flow.before(i).may, base)) continue;
    const bool loads = bytes[0] == 0x8b && has(flow.before(i).must, base);
    in.operand = loads ? Operand::kLoad : Operand::kMemory;
    in.resolved = true;
  }
}

}  // namespace sonde::code::i386
