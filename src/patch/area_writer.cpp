#include "patch/area_writer.h"

#include <algorithm>
#include <cassert>
#include <functional>

namespace sonde::patch {
namespace {

using code::Flow;
using code::Instruction;

// Steps through a list that is sorted by address, as the addresses asked for rise.
template <typename Item, typename AddressOf>
const Item* seek(const std::vector<Item>& items, size_t& next, LinkAddress wanted,
                 AddressOf address_of) {
  while (next < items.size() && std::invoke(address_of, items[next]) < wanted) ++next;
  return next < items.size() && std::invoke(address_of, items[next]) == wanted ? &items[next]
                                                                               : nullptr;
}

}  // namespace

void AreaWriter::write_all() {
  area_.bytes.reserve(96 * (probes_.entries.size() + probes_.imports.size()));
  area_.bytes.resize(size_t{abi::kEntrances} * abi::kEntranceSize);
  copies_.reserve(4 * probes_.entries.size());
  call_probes_.reserve(probes_.entries.size() + probes_.imports.size());
  write_imports();
  const LinkRange bounds = layout_.map().bounds();
  for (LinkAddress at = bounds.begin;
       (at = layout_.moved().first_in({at, bounds.end})) != bounds.end;) {
    const Instruction in = layout_.map().at(at).value_or(Instruction{at});
    assert(in.flow != Flow::kInvalid);
    write_moved(in);
    at = in.end();
  }
  for (const Reference& reference : references_) {
    link(reference.field, offset_of(reference.label));
  }
}

void AreaWriter::move_into(abi::Plan& plan) {
  if (probes_.self_contained) {
    plan.copies.reserve(copies_.size());
    for (const Copy& copy : copies_) {
      using Way = abi::Copy::Way;
      const Way way = layout_.stays(copy.original)      ? Way::kStays
                      : layout_.has_door(copy.original) ? Way::kDoor
                                                        : Way::kNone;
      plan.copies.push_back({copy.original.value, pointer_to(copy.inner), copy.size, way});
    }
  }
  plan.unwind_index = append_unwind_tables();
  plan.area = std::move(area_.bytes);
  plan.area_fixups = std::move(area_.fixups);
  plan.probes = std::move(call_probes_);
}

uint32_t AreaWriter::offset_of(Label label) const {
  const auto copy = std::ranges::lower_bound(copies_, label.address, {}, &Copy::original);
  assert(copy != copies_.end() && copy->original == label.address);
  if (label.side == Label::Side::kAfter) return copy->after;
  return label.side == Label::Side::kOuter ? copy->outer : copy->inner;
}

void AreaWriter::write_moved(const Instruction& in) {
  const LinkAddress at = in.address;
  copies_.push_back({.original = at, .outer = area_.size(), .size = static_cast<uint8_t>(in.size)});
  if (const EntryProbe* entry = seek(probes_.entries, next_entry_, at, &EntryProbe::point)) {
    write_entry(*entry);
  }
  copies_.back().inner = area_.size();
  if (const SyscallProbe* probe = seek(probes_.syscalls, next_syscall_, at, &SyscallProbe::site)) {
    write_syscall(in, *probe);
    if (layout_.stays(at)) return;
  } else {
    write_copy(in, seek(probes_.import_uses, next_use_, at,
                        [](const ImportUse& use) { return use.instruction.address; }));
  }
  if (in.falls_through() && !in.is_call() && !layout_.moved().has(in.end())) write_way_back(in);
}

}  // namespace sonde::patch
