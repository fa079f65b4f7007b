// What one pass over a module's instructions finds: which bytes are code, and every way by which
// control can reach them.
//
// Bytes are *code* only if we are sure enough to rewrite them. The rest of the text may be data, or
// code that nothing visibly reaches; it is still decoded, but only to learn where it might jump.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <unordered_set>
#include <vector>

#include "binary/functions.h"
#include "binary/module.h"
#include "code/address_set.h"
#include "code/cpu.h"
#include "code/survey.h"

namespace sonde::code {

class CodeMap {
 public:
  // The module must have text. Nothing is decoded yet.
  CodeMap(const binary::Module& module, const binary::FunctionList& functions, Cpu& cpu);

  // Hears of the instructions as they are decoded, and whether they are surely code. With one, the
  // map is only for reading: return_readers() and undescribed() stay empty.
  using Listener = std::function<void(std::span<const Instruction>, bool sure)>;

  void scan_all(Listener listener = {});  // Before any scan_around().
  // For two threads to share the work before scan_all(): each scans some bodies into a map of its
  // own, with a listener, and then one map takes in the other.
  void scan_bodies(std::span<const binary::Body> bodies, Listener listener);
  void absorb(const CodeMap& other);
  // Scans just the body that holds an address, or else the gap between two. Gives its range.
  LinkRange scan_around(LinkAddress address);
  // After the last scan: follows pointers and jump tables, and settles what is padding.
  void finish();

  [[nodiscard]] const binary::Module& module() const { return module_; }
  [[nodiscard]] const binary::FunctionList& functions() const { return functions_; }
  [[nodiscard]] const Cpu& cpu() const { return cpu_; }
  [[nodiscard]] const Survey* survey() const { return survey_; }  // If there has been one.
  [[nodiscard]] LinkRange bounds() const { return bounds_; }
  [[nodiscard]] const std::vector<binary::ImportSlot>& imports() const {
    return relocations_.imports;
  }

  // The instruction of code that starts there, or that falls through to there.
  [[nodiscard]] std::optional<Instruction> at(LinkAddress address) const;
  [[nodiscard]] std::optional<Instruction> falling_into(LinkAddress address) const;
  [[nodiscard]] Effects effects(const Instruction& instruction) const;
  // A freshly decoded instruction, with what the scan has learnt of its operand.
  [[nodiscard]] Instruction with_operand(Instruction in) const;

  [[nodiscard]] const AddressSet& starts() const { return starts_; }  // Of instructions of code.
  [[nodiscard]] const AddressSet& code() const { return code_; }      // Their bytes, and fill.
  // Reached by a direct jump or call, which can be rewritten.
  [[nodiscard]] const AddressSet& jumped_to() const { return jumped_to_; }
  [[nodiscard]] const AddressSet& called() const { return called_; }
  // May be reached in a way that cannot be rewritten: by a pointer, a table or an exception.
  [[nodiscard]] const AddressSet& pinned() const { return pinned_; }
  // Fill that nothing reaches.
  [[nodiscard]] const AddressSet& padding() const { return padding_; }
  // It may hold data or compute addresses in itself, so the pins in it may not be all.
  [[nodiscard]] const AddressSet& irregular() const { return irregular_; }

  // Visits the address of each direct jump, conditional or not, to `target`.
  template <typename Visit>
  void each_jump_to(LinkAddress target, Visit visit) const {
    if (!jumped_to_.has(target)) return;
    const uint32_t to = offset_of(target);
    for (uint32_t i = last_jump_[to / kBucket]; i != 0; i = jumps_[i - 1].earlier) {
      if (jumps_[i - 1].to == to) visit(bounds_.begin + jumps_[i - 1].from);
    }
  }

  // Visits the address and the target of each direct branch, and whether it is a call. To compute
  // a pointer that is only called may count as a call.
  template <typename Visit>
  void each_branch(Visit visit) const {
    for (const Jump& jump : jumps_)
      visit(bounds_.begin + jump.from, bounds_.begin + jump.to, false);
    for (const Call& call : calls_) visit(bounds_.begin + call.from, bounds_.begin + call.to, true);
  }

  [[nodiscard]] size_t call_count() const { return call_count_; }  // Indirect ones too.
  // Instructions that refer to an import's slot, also where we are not sure that they are code.
  [[nodiscard]] const std::vector<Instruction>& slot_uses() const { return slot_uses_; }
  [[nodiscard]] const binary::ImportSlot* import_at(LinkAddress slot) const;
  // Instructions that use the word that holds their function's return address.
  [[nodiscard]] const std::vector<LinkAddress>& return_readers() const { return return_readers_; }
  // Bodies whose use of the stack, or of the link register, no unwind table describes.
  [[nodiscard]] const std::vector<const binary::Body*>& undescribed() const { return undescribed_; }

 private:
  static constexpr uint32_t kBucket =
      64;  // Jumps are chained by their target, this many bytes each.
  struct Jump {
    uint32_t from = 0;
    uint32_t to = 0;
    uint32_t earlier = 0;  // In its chain: an index plus 1.
  };
  struct Call {
    uint32_t from = 0;
    uint32_t to = 0;
  };

  struct Resolved {
    LinkAddress target;
    uint32_t at = 0;
    uint32_t earlier = 0;  // Chained like jumps, by `at`.
    Operand operand = Operand::kNone;
  };

  [[nodiscard]] uint32_t offset_of(LinkAddress address) const {
    return static_cast<uint32_t>(address - bounds_.begin);
  }

  void add_jump(uint32_t from, uint32_t to) {
    uint32_t& last = last_jump_[to / kBucket];
    jumps_.push_back({from, to, last});
    last = static_cast<uint32_t>(jumps_.size());
  }

  void add_resolved(Resolved each) {
    uint32_t& last = last_resolved_[each.at / kBucket];
    each.earlier = last;
    resolved_.push_back(each);
    last = static_cast<uint32_t>(resolved_.size());
  }

  void add_branch(const Instruction& in) {
    if (in.flow == Flow::kCall) {
      called_.add(in.target);
      calls_.push_back({offset_of(in.address), offset_of(in.target)});
    } else {
      jumped_to_.add(in.target);
      add_jump(offset_of(in.address), offset_of(in.target));
    }
  }

  void add_fill(LinkRange fill) {
    if (fill_.empty() || fill_.back().end != fill.begin) fill_.push_back(fill);
    fill_.back().end = fill.end;
  }

  // survey.cpp
  void take_survey();
  void tell_surveyed(LinkRange range);

  // scanner.cpp
  void scan_body(const binary::Body& body);
  void scan_gap(LinkRange gap);
  bool sweep(LinkRange range, bool many, bool live);
  void descend(LinkRange range, std::vector<LinkAddress> roots);
  void sweep_doubtful(LinkRange range);
  void record(const Instruction& in, Bytes bytes, LinkRange rewritable);
  void note_operand(const Instruction& in, Bytes bytes);
  void keep_resolved();
  [[nodiscard]] LinkAddress first_data_in(LinkRange range) const;
  void check_stack(const binary::Body& body);
  [[nodiscard]] bool runs_into(LinkAddress address) const;

  // pins.cpp
  void pin_pointers();
  void pin_tables();
  void pin_tiny_functions();

  const binary::Module& module_;
  const binary::FunctionList& functions_;
  Cpu& cpu_;
  LinkRange bounds_;
  binary::Relocations relocations_;

  std::vector<bool> scanned_;                  // For each body.
  std::unordered_set<uint64_t> gaps_scanned_;  // By their starts; only if they are taken singly.
  bool all_scanned_ = false;
  const Survey* survey_ = nullptr;
  Listener listener_;
  AddressSet starts_;
  AddressSet code_;
  AddressSet jumped_to_;
  AddressSet called_;
  AddressSet pinned_;
  AddressSet padding_;
  AddressSet irregular_;

  std::vector<Jump> jumps_;
  LazyArray<uint32_t> last_jump_;
  std::vector<Resolved> resolved_;
  LazyArray<uint32_t> last_resolved_;
  std::vector<Call> calls_;
  size_t call_count_ = 0;
  std::vector<LinkRange> fill_;             // Padding, unless it turns out to be reached.
  std::vector<LinkAddress> tables_;         // Any address that code computes may be a jump table's.
  std::vector<Instruction> tiny_pointers_;  // They compute the address of a function of one byte.
  std::vector<Instruction> slot_uses_;
  std::vector<LinkAddress> return_readers_;
  std::vector<const binary::Body*> undescribed_;

  std::vector<Instruction> batch_;  // The instructions of the body in hand.
  std::vector<LinkAddress> cases_;  // Of its jump tables.
  std::vector<binary::FrameRow> rows_;
};

}  // namespace sonde::code
