#include "code/code_map.h"

#include <algorithm>

#include "base/error.h"

namespace sonde::code {

// Tables are sized by the span of the text, which a few bytes of a header could make huge.
LinkRange text_bounds(const binary::Module& module) {
  constexpr uint64_t kHoles = 64 << 20;
  const LinkRange bounds{module.text().front().begin, module.text().back().end};
  if (bounds.size() > std::min<uint64_t>(module.file().size() + kHoles, INT32_MAX)) {
    fail("{} spreads its code over {} bytes, which is more than a branch or the file can span",
         module.name(), bounds.size());
  }
  return bounds;
}

CodeMap::CodeMap(const binary::Module& module, const binary::FunctionList& functions, Cpu& cpu)
    : module_(module),
      functions_(functions),
      cpu_(cpu),
      bounds_(text_bounds(module)),
      relocations_(module.relocations()),
      scanned_(functions.bodies.size()),
      starts_(bounds_),
      code_(bounds_),
      jumped_to_(bounds_),
      called_(bounds_),
      pinned_(bounds_),
      padding_(bounds_),
      irregular_(bounds_),
      last_jump_(bounds_.size() / kBucket + 1),
      last_resolved_(bounds_.size() / kBucket + 1) {
  cpu.study(*this);
}

void CodeMap::scan_bodies(std::span<const binary::Body> bodies, Listener listener) {
  listener_ = std::move(listener);
  jumps_.reserve(bounds_.size() / 20);
  calls_.reserve(bounds_.size() / 32);
  for (const binary::Body& body : bodies) scan_body(body);
}

void CodeMap::absorb(const CodeMap& other) {
  for (size_t i = 0; i < scanned_.size(); ++i) scanned_[i] = scanned_[i] || other.scanned_[i];
  for (const auto set : {&CodeMap::starts_, &CodeMap::code_, &CodeMap::jumped_to_,
                         &CodeMap::called_, &CodeMap::pinned_, &CodeMap::irregular_}) {
    (this->*set).add(other.*set);
  }
  for (const Jump& jump : other.jumps_) add_jump(jump.from, jump.to);
  for (const Resolved& each : other.resolved_) add_resolved(each);
  const auto append = [](auto& to, const auto& from) {
    to.insert(to.end(), from.begin(), from.end());
  };
  append(calls_, other.calls_);
  append(fill_, other.fill_);
  append(tables_, other.tables_);
  append(tiny_pointers_, other.tiny_pointers_);
  append(slot_uses_, other.slot_uses_);
  call_count_ += other.call_count_;
}

void CodeMap::scan_all(Listener listener) {
  if (all_scanned_) return;
  all_scanned_ = true;
  if (cpu_.conventions().needs_survey) take_survey();
  scan_bodies(functions_.bodies, std::move(listener));
  auto body = functions_.bodies.begin();
  for (const LinkRange text : module_.text()) {
    LinkAddress at = text.begin;
    for (; body != functions_.bodies.end() && body->range.begin < text.end; ++body) {
      if (at < body->range.begin) scan_gap({at, body->range.begin});
      at = body->range.end;
    }
    if (at < text.end) scan_gap({at, text.end});
  }
}

LinkRange CodeMap::scan_around(LinkAddress address) {
  if (cpu_.conventions().needs_survey) scan_all();
  const std::vector<binary::Body>& bodies = functions_.bodies;
  const auto next = std::ranges::upper_bound(
      bodies, address, {}, [](const binary::Body& body) { return body.range.begin; });
  const auto text = std::ranges::upper_bound(module_.text(), address, {}, &LinkRange::end);
  if (text == module_.text().end() || !text->contains(address)) return {address, address};
  LinkRange gap = *text;
  if (next != bodies.begin() && next[-1].range.begin >= gap.begin) {
    scan_body(next[-1]);  // Also before a gap, which it may run into.
    if (next[-1].range.contains(address)) return next[-1].range;
    gap.begin = next[-1].range.end;
  }
  if (next != bodies.end()) gap.end = std::min(gap.end, next->range.begin);
  if (!all_scanned_ && gaps_scanned_.insert(gap.begin.value).second) scan_gap(gap);
  return gap;
}

void CodeMap::finish() {
  pin_pointers();
  pin_tables();
  pin_tiny_functions();
  for (LinkRange fill : fill_) {
    for (const AddressSet* reached : {&jumped_to_, &called_, &pinned_}) {
      fill.end = reached->first_in(fill);
    }
    padding_.add(fill);
  }
  fill_ = decltype(fill_)();
  batch_ = decltype(batch_)();
}

std::optional<Instruction> CodeMap::at(LinkAddress address) const {
  if (!starts_.has(address)) return std::nullopt;
  return with_operand(cpu_.decode(module_.bytes_at(address), address));
}

Instruction CodeMap::with_operand(Instruction in) const {
  if (resolved_.empty() || !bounds_.contains(in.address)) return in;
  const uint32_t at = offset_of(in.address);
  for (uint32_t i = last_resolved_[at / kBucket]; i != 0; i = resolved_[i - 1].earlier) {
    if (resolved_[i - 1].at != at) continue;
    in.target = resolved_[i - 1].target;
    in.operand = resolved_[i - 1].operand;
    in.resolved = true;
    break;
  }
  return in;
}

std::optional<Instruction> CodeMap::falling_into(LinkAddress address) const {
  if (!code_.has(address - 1) || padding_.has(address - 1)) return std::nullopt;
  for (unsigned back = 1; back <= cpu_.conventions().longest_instruction; ++back) {
    if (const std::optional<Instruction> in = at(address - back)) {
      return in->end() == address && in->falls_through() ? in : std::nullopt;
    }
  }
  return std::nullopt;
}

Effects CodeMap::effects(const Instruction& instruction) const {
  return cpu_.effects(module_.bytes_in(instruction.range()));
}

const binary::ImportSlot* CodeMap::import_at(LinkAddress slot) const {
  const std::vector<binary::ImportSlot>& slots = relocations_.imports;
  if (slots.empty() || slot < slots.front().slot || slot > slots.back().slot) return nullptr;
  const auto found = std::ranges::lower_bound(slots, slot, {}, &binary::ImportSlot::slot);
  return found->slot == slot ? &*found : nullptr;
}

}  // namespace sonde::code
