#include "callgraph/words.h"

#include <elf.h>

#include <algorithm>
#include <cstring>

#include "binary/stored_words.h"

namespace sonde::callgraph {
namespace {

Target target_of(const binary::Fixup& fixup) {
  return fixup.symbol != 0 ? Target{.symbol = fixup.symbol} : Target{fixup.target};
}

bool is_slot_table(const binary::Section& section) { return section.name.starts_with(".got"); }

}  // namespace

Words::Words(const Image& image) : image_(image), size_(image.module.word_size()) {
  const auto add = [&](LinkRange range) {
    slots_ = {std::min(slots_.begin, range.begin), std::max(slots_.end, range.end)};
  };
  for (const binary::Fixup& fixup : image.linkage.fixups) {
    if (fixup.is_slot) add({fixup.place, fixup.place + size_});
  }
  for (const binary::Section& section : image.module.sections()) {
    if (is_slot_table(section)) add(section.range);
  }
}

const binary::Fixup* Words::fixup_at(LinkAddress place) const {
  const std::vector<binary::Fixup>& fixups = image_.linkage.fixups;
  const auto found = std::ranges::lower_bound(fixups, place, {}, &binary::Fixup::place);
  return found != fixups.end() && found->place == place ? &*found : nullptr;
}

uint64_t Words::stored_at(LinkAddress place) const {
  uint64_t word = 0;
  const Bytes bytes = image_.module.bytes_at(place);
  if (bytes.size() >= size_) std::memcpy(&word, bytes.data(), size_);
  return word;
}

Target Words::at(LinkAddress place) const {
  const binary::Fixup* fixup = fixup_at(place);
  return fixup != nullptr ? target_of(*fixup)
                          : Target{image_.module.code_address({stored_at(place)})};
}

std::optional<Target> Words::in_slot(LinkAddress place) const {
  if (!may_be_slot(place)) return std::nullopt;
  const binary::Fixup* fixup = fixup_at(place);
  const bool is_slot =
      (fixup != nullptr && fixup->is_slot) ||
      std::ranges::any_of(image_.module.sections(), [&](const binary::Section& section) {
        return section.range.contains(place) && is_slot_table(section);
      });
  return is_slot ? std::optional(at(place)) : std::nullopt;
}

// Packed relocations leave their addends in place, and a fixed program needs none at all.
void Words::each_stored(const auto& use) const {
  const binary::Module& module = image_.module;
  std::vector<LinkRange> ranges;
  for (const binary::Section& section : module.sections()) {
    if (section.holds_data() && !is_slot_table(section)) ranges.push_back(section.range);
  }
  for (const binary::Segment& segment : module.segments()) {
    if (module.sections().empty() && !segment.executable) ranges.push_back(segment.range);
  }
  const LinkRange loaded{module.segments().front().range.begin + 1,
                         module.segments().back().range.end};
  for (const LinkRange range : ranges) {
    const binary::Segment* segment = module.segment_at(range.begin);
    if (segment == nullptr || (module.position_independent() && !segment->writable)) continue;
    binary::each_word_in(module, range, [&](LinkAddress place, LinkAddress word) {
      if (loaded.contains(word)) use(place, Target{module.code_address(word)});
    });
  }
}

void Words::each_pointer(const std::function<void(Target)>& use) const {
  for (const binary::Fixup& fixup : image_.linkage.fixups) {
    if (!in_slot(fixup.place)) use(target_of(fixup));
  }
  each_stored([&](LinkAddress, Target target) { use(target); });
}

// It opens with a pointer to its own vtable, and then one to a mangled name.
bool Words::is_type_info(Target target) const {
  if (target.symbol != 0) return image_.linkage.symbols[target.symbol].name.starts_with("_ZTI");
  const binary::Segment* segment = image_.module.segment_at(target.address);
  if (segment == nullptr || at(target.address) == Target()) {
    return false;
  }
  const Target name = at(target.address + size_);
  if (name.symbol != 0) return image_.linkage.symbols[name.symbol].name.starts_with("_ZTS");
  const Bytes bytes = image_.module.bytes_in({name.address, name.address + 3});
  if (name.address.value == 0 || bytes.size() < 3) return false;
  const auto is_digit = [](uint8_t c) { return c >= '0' && c <= '9'; };
  const uint8_t first = bytes[bytes[0] == '*' ? 1 : 0];
  const uint8_t second = bytes[bytes[0] == '*' ? 2 : 1];
  if (is_digit(first)) return second >= '0' && second <= 'z';
  if (first == 'S') return second == 't' || second == 'i' || second == 'o' || second == 'd';
  return (first == 'N' || first == 'Z') && (is_digit(second) || second == 'S' || second == 'N');
}

// In the Itanium ABI, the functions follow an offset that is not positive and a pointer to type
// information. Without RTTI that pointer is null, and only a symbol tells where to look.
std::vector<LinkRange> Words::find_vtables() const {
  constexpr uint64_t kLargestObject = uint64_t{1} << 24;
  const auto is_offset = [&](LinkAddress place) {
    const uint64_t negated = (0 - stored_at(place)) & UINT64_MAX >> (64 - 8 * size_);
    return negated < kLargestObject && fixup_at(place) == nullptr;
  };
  std::vector<LinkRange> tables;
  const LinkRange text{image_.module.text().front().begin, image_.module.text().back().end};
  const auto consider = [&](LinkAddress place, Target target) {
    if (!text.contains(target.address) && target.address.value % size_ == 0 &&
        is_offset(place - size_) && is_type_info(target)) {
      tables.push_back({place + size_, {UINT64_MAX}});
    }
  };
  for (const binary::Fixup& fixup : image_.linkage.fixups) consider(fixup.place, target_of(fixup));
  each_stored(consider);

  const auto add_named = [&](const std::vector<binary::Symbol>& symbols) {
    for (const binary::Symbol& symbol : symbols) {
      if (!symbol.name.starts_with("_ZTV")) continue;
      const LinkAddress end =
          symbol.address +
          image_.module.bytes_in({symbol.address, symbol.address + symbol.size}).size();
      for (LinkAddress place = symbol.address; place + size_ + size_ < end; place = place + size_) {
        if (is_offset(place) && at(place + size_) == Target() &&
            (place == symbol.address || stored_at(place) != 0)) {
          tables.push_back({place + size_ + size_, end});
        }
      }
    }
  };
  add_named(image_.module.symbols());
  add_named(image_.debug->extra_symbols());
  std::ranges::sort(tables, {}, &LinkRange::begin);
  const auto same = [](LinkRange a, LinkRange b) { return a.begin == b.begin; };
  tables.erase(std::unique(tables.begin(), tables.end(), same), tables.end());
  for (size_t i = 1; i < tables.size(); ++i) {
    tables[i - 1].end = std::min(tables[i - 1].end, tables[i].begin);
  }
  return tables;
}

}  // namespace sonde::callgraph
