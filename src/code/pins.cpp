// The part of CodeMap that finds code addresses in data. One too many costs a few bytes of room;
// one too few sends a jump into the middle of a patch. So whatever looks like one counts.
#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "binary/stored_words.h"
#include "code/code_map.h"
#include "code/pointer_flow.h"

namespace sonde::code {

void CodeMap::pin_pointers() {
  pinned_.add(module_.entry());
  for (const LinkAddress pointer : relocations_.pointers) pinned_.add(pointer);
  relocations_.pointers = std::vector<LinkAddress>();
  for (const binary::Symbol& symbol : functions_.symbols) {
    if (symbol.exported || symbol.kind == binary::Symbol::Kind::kObject) {
      pinned_.add(symbol.address);
    }
  }

  const std::optional<LinkAddress> origin = cpu_.table_origin();
  binary::each_stored_word(module_, origin.has_value(), [&](LinkAddress word, bool absolute) {
    if (absolute) pinned_.add(word);
    if (origin) pinned_.add(LinkAddress{static_cast<uint32_t>(origin->value + word.value)});
  });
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
