// Finds the child of a tree's node by its key, in trees of millions of nodes.
//
// A hash table of all of them would miss the cache on each search. But most nodes have few
// children, which were made at about the same time as they and so lie near them. These are a list,
// and only the children of the other nodes are in a table.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace sonde::analyze {

using NodeId = uint32_t;
inline constexpr NodeId kRootNode = 0;  // It is no call. Its children are the bottoms of stacks.

// Makes room for one more. Large steps spare the copying, and what is not used takes no memory.
template <typename T>
void make_room(std::vector<T>& nodes) {
  constexpr size_t kFew = 50'000;
  constexpr size_t kLargeStep = 4'200'000;
  if (nodes.size() < nodes.capacity()) return;
  nodes.reserve(nodes.size() < kFew ? 4 * nodes.size() : nodes.size() + kLargeStep);
}

class PathIndex {
 public:
  struct Link {
    NodeId parent = kRootNode;
    uint32_t key = UINT32_MAX;
    // Left to the user, who can keep its guesses here: the node that will be wanted after this one
    // is entered, and after it is left.
    NodeId guesses[2] = {kRootNode, kRootNode};
    NodeId first_child = kRootNode;  // kMany if they are in the table.
    NodeId next_sibling = kRootNode;
  };

  // kRootNode if there is none.
  [[nodiscard]] NodeId find(NodeId parent, uint32_t key) const {
    NodeId id = links_[parent].first_child;
    if (id == kMany) return slots_[place_of(parent, key)].node;
    while (id != kRootNode && links_[id].key != key) id = links_[id].next_sibling;
    return id;
  }
  // It must be new. Nodes are numbered from 1, in the order in which they are added.
  NodeId add(NodeId parent, uint32_t key);

  [[nodiscard]] size_t size() const { return links_.size(); }
  Link& operator[](NodeId id) { return links_[id]; }
  const Link& operator[](NodeId id) const { return links_[id]; }

 private:
  static constexpr NodeId kMany = UINT32_MAX;

  struct Slot {
    NodeId parent = kRootNode;
    uint32_t key = 0;
    NodeId node = kRootNode;  // Marks it as free.
  };

  [[nodiscard]] size_t place_of(NodeId parent, uint32_t key) const {
    for (size_t at = (parent * 0x9e37'79b1U + key * 0x85eb'ca6bU) >> shift_;;
         at = (at + 1) & (slots_.size() - 1)) {
      const Slot& slot = slots_[at];
      if (slot.node == kRootNode || (slot.parent == parent && slot.key == key)) return at;
    }
  }
  void put_in_table(NodeId id);

  std::vector<Link> links_ = {{}};
  std::vector<Slot> slots_;
  size_t used_slots_ = 0;
  unsigned shift_ = 0;
};

}  // namespace sonde::analyze
