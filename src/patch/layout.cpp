#include "patch/layout.h"

#include <algorithm>
#include <utility>

namespace sonde::patch {
namespace {

using code::Instruction;

// Whether bytes between two sections of code only align the second.
bool is_slack(const code::CodeMap& map, LinkRange range) {
  constexpr uint64_t kLargestAlignment = 4096;
  const binary::Module& module = map.module();
  const std::optional<Instruction> last = map.falling_into(range.begin);
  return range.size() < kLargestAlignment && (!last || last->is_call()) &&
         module.segment_at(range.begin) == module.segment_at(range.end) &&
         std::ranges::none_of(module.sections(), [&](const binary::Section& section) {
           return section.range.overlaps(range);
         });
}

}  // namespace

Layout::Layout(const code::CodeMap& map, JumpForms forms, IsLoop is_loop)
    : map_(map),
      forms_(forms),
      is_loop_(std::move(is_loop)),
      frozen_(map.bounds()),
      slack_(map.bounds()),
      moved_(map.bounds()),
      taken_(map.bounds()),
      doors_(map.bounds()),
      short_doors_(map.bounds()),
      staying_(map.bounds()) {
  if (map.survey() != nullptr) {
    for (const LinkRange range : map.survey()->immovable) frozen_.add(range);
  }
  const std::vector<LinkRange>& text = map.module().text();
  for (size_t i = 1; i < text.size(); ++i) {
    const LinkRange between{text[i - 1].end, text[i].begin};
    if (is_slack(map, between)) slack_.add(between);
  }
}

bool Layout::is_entry(LinkAddress address) const {
  if (last_body_ == nullptr || !last_body_->range.contains(address)) {
    last_body_ = map_.functions().body_at(address);
  }
  return last_body_ != nullptr && last_body_->range.begin == address;
}

bool Layout::move(const Move& move) {
  changes_.clear();
  return attempt(move);
}

bool Layout::attempt(const Move& move) {
  const Checkpoint before = checkpoint();
  std::vector<Instruction> lifted;
  lifted.reserve(8);
  std::vector<Stranded> stranded;
  // Doors must be at their own addresses, so islands get only what they leave.
  bool done = lift(move, lifted) && open_doors(move, lifted, stranded) &&
              reroute_branches(move, lifted, stranded);
  for (const Stranded& jump : stranded) {
    done = done && connect(jump, move.effort, before.near_jumps);
  }
  if (!done) undo(before);
  return done;
}

bool Layout::lift(const Move& move, std::vector<Instruction>& lifted) {
  if (frozen_.any_in(move.range)) return false;
  for (LinkAddress at = move.range.begin; at < move.range.end;) {
    if (moved_.has(at) || map_.padding().has(at)) {
      at = at + 1;
      continue;
    }
    const std::optional<Instruction> in = map_.at(at);
    if (!in || frozen_.any_in(in->range())) return false;
    // An indirect branch may have to land on its mark.
    if (in->flow == code::Flow::kLandingMark && map_.pinned().has(at)) return false;
    // A branch may skip a prefix.
    const LinkRange inside{at + 1, in->end()};
    if (map_.jumped_to().any_in(inside) || map_.called().any_in(inside)) return false;
    change(moved_, in->range());
    if (at == move.staying) {
      change(staying_, {at, at + 1});
      change(taken_, in->range());
    }
    lifted.push_back(*in);
    at = in->end();
  }
  return true;
}

bool Layout::open_doors(const Move& move, const std::vector<Instruction>& lifted,
                        std::vector<Stranded>& stranded) {
  LinkAddress next_door{UINT64_MAX};
  for (size_t i = lifted.size(); i-- > 0;) {
    const LinkAddress at = lifted[i].address;

    const std::optional<Instruction> last =
        i > 0 && lifted[i - 1].end() == at && lifted[i - 1].falls_through() ? lifted[i - 1]
                                                                            : map_.falling_into(at);
    // What nothing is seen to reach is reached in some way that we do not see.
    const bool pinned =
        map_.pinned().has(at) || is_entry(at) || (!last && !map_.jumped_to().has(at));
    // The copy of a call returns to the original.
    const bool fallen_into =
        last && (!moved_.has(last->address) || last->is_call() || stays(last->address));
    const bool first = at == move.range.begin;
    if ((!pinned && !fallen_into) || (first && move.no_door)) {
      if (first && move.no_door) change(taken_, lifted[i].range());  // In case we are wrong.
      continue;
    }

    Label label{at};
    if (move.comes_back && last && last->address == move.staying) {
      if (pinned) return false;
      label = {last->address, Label::Side::kAfter};
    } else {
      change(doors_, {at, at + 1});
    }
    const auto fits = [&](unsigned size) {
      return size <= next_door - at && is_vacant({at, at + size});
    };
    const JumpForms& here = forms(at);
    if (fits(here.near_size) && !(first && move.short_door)) {
      write_near(at, label);
    } else {
      const unsigned size = fits(here.short_size) ? here.short_size : 1;
      if (size < map_.cpu().conventions().alignment || size == here.near_size) return false;
      if (move.effort < (size == 1 ? Effort::kOverlap : Effort::kIslands) || !fits(size))
        return false;
      const std::optional<LinkRange> window =
          size == 1 ? overlap(at + 1, first ? move.prefix : 0) : reach_from(at, size);
      if (!window) return false;
      change(taken_, {at, at + size});
      change(short_doors_, {at, at + 1});
      stranded.push_back({at, size, label, *window});
    }
    next_door = at;
  }
  return true;
}

// Near branches can reach the area, so they are left until the plan is written.
bool Layout::reroute_branches(const Move& move, const std::vector<Instruction>& lifted,
                              std::vector<Stranded>& stranded) {
  bool possible = true;
  for (const Instruction& in : lifted) {
    map_.each_jump_to(in.address, [&](LinkAddress from) {
      if (!possible || moved_.has(from)) return;
      const Instruction branch = map_.at(from).value_or(Instruction{});
      const bool is_short = branch.operand == code::Operand::kShortBranch;
      if ((!is_short && !frozen_.has(from)) || door_serves(branch)) return;
      const Label label = label_for(branch);
      const LinkRange door{in.address, in.address + forms(in.address).near_size};
      if (move.effort == Effort::kClosed) {
        possible = false;
      } else if (label.side == Label::Side::kOuter && is_vacant(door)) {
        change(doors_, {in.address, in.address + 1});
        write_near(in.address, label);
      } else {
        possible = !frozen_.has(from);
        stranded.push_back({from, 0, label,
                            forms_.reach_of != nullptr ? forms_.reach_of(map_, branch)
                                                       : reach_from(from, branch.size)});
      }
    });
  }
  return possible;
}

Label Layout::label_for(const Instruction& branch) const {
  const bool loops = branch.is_jump() && is_loop_(branch);
  return {branch.target, loops ? Label::Side::kInner : Label::Side::kOuter};
}

bool Layout::door_serves(const Instruction& branch) const {
  return doors_.has(branch.target) && label_for(branch).side == Label::Side::kOuter;
}

bool Layout::is_vacant(LinkRange range) const {
  for (LinkAddress at = range.begin; at < range.end; at = at + 1) {
    if (!moved_.has(at) && !map_.padding().has(at) && !slack_.has(at)) return false;
  }
  return !taken_.any_in(range) && !frozen_.any_in(range);
}

// Of a short jump.
LinkRange Layout::reach_from(LinkAddress start, unsigned size) const {
  const JumpForms& here = forms(start);
  const LinkAddress end = start + size;
  return {end - std::min(here.reach_back, end.value), end + here.reach_forward + 1};
}

// The one place that a short jump reaches if the byte at `next` is its distance. Keeps that byte.
std::optional<LinkRange> Layout::overlap(LinkAddress next, uint8_t prefix) {
  const Bytes original = map_.module().bytes_at(next);
  const std::optional<Instruction> in = map_.at(next);
  uint8_t distance = 0;
  if (prefix != 0) {
    const LinkRange extra{next + forms_.near_size, next + forms_.near_size + 1};
    if (!doors_.has(next) || short_doors_.has(next) || !is_vacant(extra)) return std::nullopt;
    change(taken_, extra);
    prefixes_.push_back({next, prefix});
    distance = prefix;
  } else if (doors_.has(next)) {
    distance = short_doors_.has(next) ? forms_.short_opcode : forms_.near_opcode;
  } else if (in && !moved_.has(next) && map_.import_at(in->target) == nullptr) {
    distance = original[0];
    if (!frozen_.has(next)) change(frozen_, {next, next + 1});
  } else {
    return std::nullopt;
  }
  const LinkAddress island =
      next + 1 + static_cast<uint64_t>(int64_t{static_cast<int8_t>(distance)});
  return LinkRange{island, island + 1};
}

void Layout::write_near(LinkAddress address, Label label) {
  change(taken_, {address, address + forms(label.address).near_size});
  near_jumps_.push_back({address, label});
}

// None of the range is in the set yet, so that to remove it undoes this.
void Layout::change(code::AddressSet& set, LinkRange range) {
  set.add(range);
  changes_.push_back({&set, range});
}

Layout::Checkpoint Layout::checkpoint() const {
  return {changes_.size(), near_jumps_.size(), short_jumps_.size(), prefixes_.size()};
}

void Layout::undo(Checkpoint to) {
  for (; changes_.size() > to.changes; changes_.pop_back()) {
    changes_.back().set->remove(changes_.back().range);
  }
  near_jumps_.resize(to.near_jumps);
  short_jumps_.resize(to.short_jumps);
  prefixes_.resize(to.prefixes);
}

}  // namespace sonde::patch
