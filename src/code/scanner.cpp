// The part of CodeMap that tells code from data.
//
// Following branches from the entry finds only true code, but misses what jump tables reach.
// Decoding a body from end to end misses nothing, but takes data for code. Compilers put no data
// among their code, and data seldom decodes cleanly. So a body is swept from end to end, and only
// if that shows a sign of handwork do we fall back on following its branches.
#include <algorithm>

#include "code/code_map.h"

namespace sonde::code {
namespace {

// mold pads between objects with zeros. More of them than this may be a variable.
constexpr size_t kMostZeros = 64;

// Like Cpu::decode_all(), but gives zeros between functions as fill.
void decode_over_zeros(Cpu& cpu, Bytes bytes, LinkAddress address, std::vector<Instruction>& out) {
  bool may_end = true;
  while (!bytes.empty()) {
    size_t zeros = 0;
    while (may_end && zeros < std::min(bytes.size(), kMostZeros) && bytes[zeros] == 0) ++zeros;
    zeros -= zeros % cpu.conventions().alignment;
    // After a call, one zero may as well open an instruction.
    const bool padded = zeros > 0 && zeros < kMostZeros &&
                        (zeros > 1 || out.empty() || !out.back().falls_through());
    const Instruction in = padded ? Instruction{.address = address,
                                                .size = static_cast<uint8_t>(zeros),
                                                .flow = Flow::kFill}
                                  : cpu.decode(bytes, address);
    out.push_back(in);
    if (in.flow == Flow::kInvalid) return;
    may_end = in.flow != Flow::kPlain && in.flow != Flow::kPushOrPop && in.flow != Flow::kBranch;
    bytes = bytes.subspan(in.size);
    address = in.end();
  }
}

}  // namespace

void CodeMap::scan_body(const binary::Body& body) {
  const size_t index = &body - functions_.bodies.data();
  if (scanned_[index]) return;
  scanned_[index] = true;
  if (survey_ != nullptr) {
    tell_surveyed(body.range);
    if (!body.stubs && !listener_) undescribed_.push_back(&body);
    return;
  }
  std::vector<LinkAddress> pads;
  if (body.frame != nullptr && body.frame->range.begin == body.range.begin) {
    for (const binary::Landing& landing : read_landings(module_, *body.frame)) {
      pinned_.add(landing.pad);
      pads.push_back(landing.pad);
    }
  }
  // What follows a function of unknown size is data, unless its name may have been stripped.
  const bool many = body.stubs || body.open_ended;
  if ((body.open_ended && !functions_.stripped) || first_data_in(body.range) != body.range.end ||
      !sweep(body.range, many, true)) {
    pads.push_back(body.range.begin);
    descend(body.range, std::move(pads));
  }
  if (!body.stubs && !listener_) check_stack(body);
}

void CodeMap::scan_gap(LinkRange gap) {
  if (survey_ != nullptr) return tell_surveyed(gap);
  const bool entered = runs_into(gap.begin);
  // Where symbols are stripped, whole functions may have nothing to mark them.
  if (functions_.stripped && sweep(gap, true, entered)) return;
  std::vector<LinkAddress> roots;
  if (entered) roots.push_back(gap.begin);
  if (gap.contains(module_.entry())) roots.push_back(module_.entry());
  for (const AddressSet* reached : {&jumped_to_, &called_}) {
    for (LinkAddress at = gap.begin; (at = reached->first_in({at, gap.end})) != gap.end;) {
      roots.push_back(at);
      at = at + 1;
    }
  }
  if (roots.empty()) {
    sweep_doubtful(gap);
  } else {
    descend(gap, std::move(roots));
  }
}

// A call that ends a body does not return, whatever fill follows it.
bool CodeMap::runs_into(LinkAddress address) const {
  std::optional<Instruction> last = falling_into(address);
  for (int fills = 0; last && last->flow == Flow::kFill && fills < 64; ++fills) {
    if (jumped_to_.has(last->address)) return true;
    last = falling_into(last->address);
  }
  return last && !last->is_call();
}

// Records the whole range as code, unless it shows a sign of handwork. It may hold `many`
// functions, and is `live` if control reaches its start.
bool CodeMap::sweep(LinkRange range, bool many, bool live) {
  batch_.clear();
  const Bytes bytes = module_.bytes_in(range);
  if (many) {
    decode_over_zeros(cpu_, bytes, range.begin, batch_);
  } else {
    cpu_.decode_all(bytes, range.begin, batch_);
  }
  if (batch_.empty() || batch_.back().flow == Flow::kInvalid) return false;
  cases_.clear();
  cpu_.resolve(module_, batch_, cases_);
  const LinkRange inside{range.begin + 1, range.end};
  for (const Instruction& in : batch_) {
    if (in.target - inside.begin >= inside.size()) continue;
    const bool names_function = in.flow == Flow::kCall || in.operand == Operand::kAddress;
    if (names_function ? !many : in.refers_to_data()) return false;
  }

  if (many) {
    const auto last = std::find_if(batch_.rbegin(), batch_.rend(),
                                   [](const Instruction& in) { return in.flow != Flow::kFill; });
    if (last != batch_.rend() && last->falls_through() && !last->is_call()) return false;
  }

  code_.add(range);
  bool after_break = true;
  for (const Instruction& in : batch_) {
    if (in.flow != Flow::kFill || bytes[in.address - range.begin] != 0) starts_.add(in.address);
    // A function may start here, whose callers we have not decoded.
    if (many && after_break && in.flow != Flow::kFill) pinned_.add(in.address);
    after_break = in.flow == Flow::kFill || !in.falls_through();
    if (in.flow == Flow::kFill && !live) {
      add_fill(in.range());
      continue;
    }
    live = in.falls_through();
    record(in, bytes.subspan(in.address - range.begin), many ? range : bounds_);
  }
  keep_resolved();
  if (listener_) listener_(batch_, true);
  return true;
}

void CodeMap::descend(LinkRange range, std::vector<LinkAddress> roots) {
  irregular_.add(range);
  batch_.clear();
  const Bytes bytes = module_.bytes_in(range);
  while (!roots.empty()) {
    LinkAddress at = roots.back();
    roots.pop_back();
    const LinkRange path{range.begin,
                         range.contains(at) ? first_data_in({at, range.end}) : range.end};
    while (path.contains(at)) {
      const Instruction in = cpu_.decode(bytes.subspan(at - range.begin), at);
      if (in.flow == Flow::kInvalid || code_.any_in(in.range())) break;
      starts_.add(at);
      code_.add(in.range());
      record(in, bytes.subspan(at - range.begin), bounds_);
      batch_.push_back(in);
      at = in.end();
      const bool inner_call = in.flow == Flow::kCall && in.target != range.begin;
      if ((in.is_jump() || inner_call) && range.contains(in.target)) {
        roots.push_back(in.target);
        if (inner_call) {  // It may only want the address of the data that follows.
          pinned_.add(at);
          break;
        }
      }
      if (!in.falls_through()) break;
    }
  }
  std::ranges::sort(batch_, {}, &Instruction::address);
  cases_.clear();
  cpu_.resolve(module_, batch_, cases_);
  for (const Instruction& in : batch_) {
    if (in.resolved) note_operand(in, bytes.subspan(in.address - range.begin));
  }
  keep_resolved();
  if (listener_) listener_(batch_, true);
  for (LinkAddress at = range.begin; at < range.end;) {
    const LinkAddress end = code_.first_in({at, range.end});
    if (at < end) sweep_doubtful({at, end});
    at = end + 1;
  }
}

void CodeMap::sweep_doubtful(LinkRange range) {
  const Bytes bytes = module_.bytes_in(range);
  const bool entered = runs_into(range.begin);
  bool live = entered;
  bool only_fill = true;
  const unsigned unit = cpu_.conventions().alignment;
  for (LinkAddress at = range.begin; at < range.end;) {
    if (!live && std::ranges::all_of(
                     bytes.subspan(at - range.begin, std::min<uint64_t>(unit, range.end - at)),
                     [](uint8_t byte) { return byte == 0; })) {
      only_fill = only_fill && range.size() < kMostZeros;
      at = at + unit;
      continue;
    }
    const Instruction in = cpu_.decode(bytes.subspan(at - range.begin), at);
    if (in.flow != Flow::kFill) {
      only_fill = false;
      live = in.falls_through();
    }
    if (in.is_jump() || in.flow == Flow::kCall) pinned_.add(in.target);
    if (in.is_call()) ++call_count_;
    note_operand(in, bytes.subspan(at - range.begin));
    if (listener_) listener_({&in, 1}, false);
    at = in.end();
  }
  if (only_fill && !entered) fill_.push_back(range);
  if (live) pinned_.add(range.end);
}

// `bytes` start at the instruction. A branch that leaves `rewritable` only pins its target.
[[gnu::always_inline]] inline void CodeMap::record(const Instruction& in, Bytes bytes,
                                                   LinkRange rewritable) {
  if (in.is_call()) ++call_count_;
  if (in.operand != Operand::kShortBranch && in.operand != Operand::kNearBranch) {
    note_operand(in, bytes);
  } else if (!rewritable.contains(in.target)) {
    pinned_.add(in.target);
  } else {
    add_branch(in);
  }
}

[[gnu::always_inline]] inline void CodeMap::note_operand(const Instruction& in, Bytes bytes) {
  if (in.operand == Operand::kAddress && bounds_.contains(in.target)) {
    const binary::Body* body = functions_.body_at(in.target);
    if (body != nullptr && body->range.size() == 1) {
      tiny_pointers_.push_back(in);
      return;
    }
  }
  if (in.refers_to_data()) {
    pinned_.add(in.target);
    if (in.operand == Operand::kAddress) {
      tables_.push_back(in.target);
    } else if (import_at(in.target) != nullptr) {
      slot_uses_.push_back(in);
    }
  } else if (!module_.position_independent() && in.flow != Flow::kFill && in.size > 4 &&
             in.operand != Operand::kNearBranch) {
    pinned_.add(cpu_.absolute_operand(bytes.first(in.size)));
  }
}

void CodeMap::keep_resolved() {
  for (const LinkAddress target : cases_) pinned_.add(target);
  for (const Instruction& in : batch_) {
    if (in.resolved) add_resolved({in.target, offset_of(in.address), 0, in.operand});
  }
}

// Where a mapping symbol says that data starts, or else the end.
LinkAddress CodeMap::first_data_in(LinkRange range) const {
  const std::vector<LinkAddress>& marks = functions_.data_marks;
  const auto mark = std::ranges::lower_bound(marks, range.begin);
  return mark != marks.end() ? std::min(*mark, range.end) : range.end;
}

// Looks through batch_ for uses of the return address.
void CodeMap::check_stack(const binary::Body& body) {
  if (body.frame == nullptr) {
    undescribed_.push_back(&body);
    return;
  }
  const Conventions& abi = cpu_.conventions();
  if (abi.link_register != kNoRegister) {
    if (cpu_.may_read_link(module_.bytes_in(body.range))) undescribed_.push_back(&body);
    return;
  }
  functions_.frames.read_rows(*body.frame, rows_);
  // Assembly may open an FDE and then say nothing in it.
  if (rows_.size() == 1 && functions_.frames.as_called(rows_[0]) &&
      std::ranges::find(batch_, Flow::kPushOrPop, &Instruction::flow) != batch_.end()) {
    undescribed_.push_back(&body);
    return;
  }
  size_t row = 0;
  for (const Instruction& in : batch_) {
    if (in.operand < Operand::kStack) continue;
    if (in.address < rows_[row].begin) row = 0;
    while (row + 1 < rows_.size() && rows_[row + 1].begin <= in.address) ++row;
    const binary::FrameRow& state = rows_[row];
    const bool by_frame = in.operand == Operand::kFrame;
    // A function that realigns its stack copies its return address to the usual place in its frame.
    const bool hit =
        state.base == binary::FrameRow::kComputed
            ? by_frame && in.target.value == static_cast<uint64_t>(abi.frame_return_slot)
            : state.base == (by_frame ? abi.frame_pointer : abi.stack_pointer) &&
                  in.target - abi.return_slot == LinkAddress{static_cast<uint64_t>(state.offset)};
    if (hit) return_readers_.push_back(in.address);
  }
  // One that has popped it, as vfork does.
  for (const binary::FrameRow& state : rows_) {
    if (state.base == abi.stack_pointer && state.offset < -abi.return_slot) {
      return_readers_.push_back(state.begin);
    }
  }
}

}  // namespace sonde::code
