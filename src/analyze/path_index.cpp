#include "analyze/path_index.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace sonde::analyze {
namespace {

constexpr size_t kLongestList = 6;
constexpr size_t kFirstSlots = 64;

}  // namespace

NodeId PathIndex::add(NodeId parent, uint32_t key) {
  const auto id = static_cast<NodeId>(links_.size());
  make_room(links_);
  links_.push_back({.parent = parent, .key = key});
  NodeId& first = links_[parent].first_child;
  if (first == kMany) {
    put_in_table(id);
    return id;
  }
  links_[id].next_sibling = std::exchange(first, id);
  size_t length = 0;
  for (NodeId each = id; each != kRootNode; each = links_[each].next_sibling) ++length;
  if (length <= kLongestList) return id;
  for (NodeId each = id; each != kRootNode; each = links_[each].next_sibling) put_in_table(each);
  first = kMany;
  return id;
}

void PathIndex::put_in_table(NodeId id) {
  if (++used_slots_ * 2 > slots_.size()) {
    const size_t size = std::max(slots_.size() * 2, kFirstSlots);
    shift_ = 32 - static_cast<unsigned>(std::countr_zero(size));
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(size))) {
      if (slot.node != kRootNode) slots_[place_of(slot.parent, slot.key)] = slot;
    }
  }
  const Link& link = links_[id];
  slots_[place_of(link.parent, link.key)] = {link.parent, link.key, id};
}

}  // namespace sonde::analyze
