#include "callgraph/indirect.h"

#include "code/value_flow.h"

namespace sonde::callgraph {
namespace {

using code::Effects;
using code::Instruction;

constexpr size_t kNearSteps = 16;
constexpr size_t kFarSteps = 1024;

struct Step {
  Instruction in;
  Effects effects;
};

class Examiner {
 public:
  Examiner(const code::CodeMap& map, const Words& words, const Instruction& branch)
      : map_(map), words_(words), branch_{branch, map.effects(branch)} {}

  Indirect run(bool far) {
    const code::Register holder = branch_.effects.source;
    if (far && holder != code::kNoRegister) {
      if (const std::optional<Target> target = always_from_slot(holder)) {
        return {Indirect::Kind::kKnown, *target};
      }
    }
    const std::optional<Step> fetch =
        holder != code::kNoRegister ? writer(branch_, holder) : branch_;
    if (!branch_.in.is_call() && stays_inside(fetch)) return {Indirect::Kind::kJumpTable};
    const std::optional<uint32_t> slot = fetch ? table_slot(*fetch) : std::nullopt;
    return slot ? Indirect{.kind = Indirect::Kind::kSlot, .slot = *slot} : Indirect();
  }

 private:
  // The first that is found, of several.
  [[nodiscard]] std::optional<Step> writer(const Step& user, code::Register holder) const {
    std::optional<Step> found;
    each_writer(map_, user.in.address, holder, kNearSteps,
                [&](const Instruction& in, const Effects& effects) {
                  found = {in, effects};
                  return false;
                });
    return found;
  }

  // A compiler that calls an import many times may keep its address in a register.
  [[nodiscard]] std::optional<Target> always_from_slot(code::Register holder) const {
    std::optional<Target> target;
    const auto agrees = [&](const Instruction& in, const Effects&) {
      std::optional<Target> loaded;
      if (in.operand == code::Operand::kLoad) loaded = words_.in_slot(in.target);
      // A linker turns the load into this where it knows the address.
      if (in.operand == code::Operand::kAddress) loaded = Target{in.target};
      if (!loaded || (target && target != loaded)) return false;
      target = loaded;
      return true;
    };
    return each_writer(map_, branch_.in.address, holder, kFarSteps, agrees) ? target : std::nullopt;
  }

  [[nodiscard]] bool stays_inside(const std::optional<Step>& fetch) const {
    const binary::FunctionList& list = map_.functions();
    const binary::Body* body = list.body_at(branch_.in.address);
    if (body == nullptr) return false;
    // Nothing points into it, so there is nowhere to go.
    if (!map_.pinned().any_in({body->range.begin + 1, body->range.end}) &&
        !map_.irregular().has(branch_.in.address)) {
      return false;
    }
    // ARM's switches take their target from no one register, but compute it as they jump.
    if (map_.survey() != nullptr && branch_.effects.source == code::kNoRegister &&
        (!branch_.effects.loads || branch_.effects.loads->indexed)) {
      return true;
    }
    if (fetch && fetch->effects.loads && fetch->effects.loads->indexed) {
      const code::Indirection from = *fetch->effects.loads;
      LinkAddress table{static_cast<uint64_t>(from.offset)};
      if (from.base != code::kNoRegister) {
        const std::optional<Step> base = writer(*fetch, from.base);
        table = base && base->in.operand == code::Operand::kAddress ? base->in.target + table.value
                                                                    : LinkAddress();
      }
      if (table != LinkAddress()) {
        const LinkAddress first = words_.at(table).address;
        const binary::Function* function = list.function_at(first);
        if (function != nullptr) return function->range.begin != first;
      }
    } else if (fetch && fetch->in.flow == code::Flow::kPlain && !fetch->in.refers_to_data() &&
               fetch->effects.destination == code::kNoRegister) {
      return true;  // It is computed: the table holds offsets.
    }
    // A tail call leaves the stack as it found it.
    return body->frame != nullptr &&
           !list.frames.as_called(list.frames.row_at(*body->frame, branch_.in.address));
  }

  // Knows `(*object)[slot]`, also with the offset added apart.
  [[nodiscard]] std::optional<uint32_t> table_slot(const Step& fetch) const {
    constexpr int64_t kLargestTable = 1 << 16;
    const auto is_plain_load = [&](const Step& step) {
      const std::optional<code::Indirection>& from = step.effects.loads;
      return from && !from->indexed && from->base != code::kNoRegister &&
             from->base != map_.cpu().conventions().stack_pointer;
    };
    if (!is_plain_load(fetch)) return std::nullopt;
    int64_t offset = fetch.effects.loads->offset;
    std::optional<Step> table = writer(fetch, fetch.effects.loads->base);
    if (table && table->effects.adds) {
      offset += *table->effects.adds;
      table = writer(*table, static_cast<code::Register>(std::countr_zero(table->effects.writes)));
    }
    const int64_t word = map_.module().word_size();
    if (!table || !is_plain_load(*table) || table->effects.loads->offset != 0 || offset < 0 ||
        offset >= kLargestTable || offset % word != 0) {
      return std::nullopt;
    }
    return static_cast<uint32_t>(offset / word);
  }

  const code::CodeMap& map_;
  const Words& words_;
  Step branch_;
};

}  // namespace

Indirect examine_indirect(const code::CodeMap& map, const Words& words, const Instruction& branch,
                          bool far) {
  if (!branch.refers_to_data()) return Examiner(map, words, branch).run(far);
  if (branch.operand == code::Operand::kAddress) return {Indirect::Kind::kKnown, {branch.target}};
  const std::optional<Target> target = words.in_slot(branch.target);
  return target ? Indirect{Indirect::Kind::kKnown, *target} : Indirect();
}

}  // namespace sonde::callgraph
