// The part of CodeMap that finds code addresses in data. One too many costs a few bytes of room;
// one too few sends a jump into the middle of a patch. So whatever looks like one counts.
#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "code/code_map.h"
#include "code/pointer_flow.h"

namespace sonde::code {

void CodeMap::pin_pointers() {
  constexpr size_t kMuchData = 1 << 20;
  pinned_.add(module_.entry());
  for (const LinkAddress pointer : relocations_.pointers) pinned_.add(pointer);
  relocations_.pointers = std::vector<LinkAddress>();
  for (const binary::Symbol& symbol : functions_.symbols) {
    if (symbol.exported || symbol.kind == binary::Symbol::Kind::kObject) {
      pinned_.add(symbol.address);
    }
  }

  // Packed relocations leave their addends in place, and a fixed program needs none at all.
  const std::optional<LinkAddress> origin = cpu_.table_origin();
  const auto pin_words = [&](LinkRange range) {
    const binary::Segment* segment = module_.segment_at(range.begin);
    if (segment == nullptr) return;
    const bool absolute = !module_.position_independent() || segment->writable;
    if (!absolute && !origin) return;
    const Bytes bytes = module_.bytes_in(range);
    const unsigned size = module_.word_size();
    for (size_t at = (0 - range.begin.value) % size; at + size <= bytes.size(); at += size) {
      LinkAddress word;
      size == 8 ? std::memcpy(&word.value, &bytes[at], 8) : std::memcpy(&word.value, &bytes[at], 4);
      if (absolute) pinned_.add(word);
      if (origin) pinned_.add(LinkAddress{static_cast<uint32_t>(origin->value + word.value)});
    }
    if (bytes.size() > kMuchData) module_.release(bytes);
  };
  if (module_.sections().empty()) {
    for (const binary::Segment& segment : module_.segments()) pin_words(segment.range);
    return;
  }
  for (const binary::Section& section : module_.sections()) {
    if (section.holds_data()) pin_words(section.range);
  }
}

// Position-independent code keeps a jump table as offsets from the table's own start.
void CodeMap::pin_tables() {
  std::ranges::sort(tables_);
  tables_.erase(std::unique(tables_.begin(), tables_.end()), tables_.end());
  uint64_t allowance = 16 * module_.file().size();
  for (const LinkAddress table : tables_) {
    const Bytes bytes = module_.bytes_at(table);
    for (size_t at = 0; at + sizeof(int32_t) <= bytes.size(); at += sizeof(int32_t)) {
      int32_t offset = 0;
      std::memcpy(&offset, &bytes[at], sizeof offset);
      const LinkAddress target = table + static_cast<uint64_t>(offset);
      // An entry for a case that cannot occur may point at the very end of a function.
      if (target < bounds_.begin || target > bounds_.end || starts_.has(table) ||
          (code_.has(target) && !starts_.has(target))) {
        break;
      }
      if (allowance-- == 0) fail("{} has jump tables that overlap without end", module_.name());
      pinned_.add(target);
    }
  }
  tables_ = std::vector<LinkAddress>();
}

// Such a function may have no room for a jump, so it is worth proving that a pointer is only
// called.
void CodeMap::pin_tiny_functions() {
  for (const Instruction& in : tiny_pointers_) {
    if (all_scanned_ && is_only_called(*this, in)) {
      called_.add(in.target);
      calls_.push_back({offset_of(in.address), offset_of(in.target)});
    } else {
      pinned_.add(in.target);
    }
  }
}

}  // namespace sonde::code
