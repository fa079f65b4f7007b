// Decides which instructions move into the area, and how control gets to them there.
//
// A probe can only go before an instruction that has moved, and its jump must fit somewhere. Rather
// than treat each awkward case apart, the layout keeps one rule: *every way into a moved
// instruction leads to its copy*. A direct branch is retargeted. For any other way in (falling
// through, a return, a pointer) a *door* is written at the old address: a jump to the copy. Where
// there is room for only a short jump, or a branch is itself short, it goes by an *island*: a jump
// in padding or in the bytes that a move has vacated. A move that cannot keep the rule is undone.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "code/code_map.h"

namespace sonde::patch {

// The sizes of the branches that a CPU offers.
struct JumpForms {
  unsigned near_size = 0;
  unsigned short_size = 0;
  unsigned call_size = 0;   // Of the smallest call that clobbers no register.
  uint64_t reach_back = 0;  // Of a short jump, from its end.
  uint64_t reach_forward = 0;
  uint8_t near_opcode = 0;  // The first byte of each jump.
  uint8_t short_opcode = 0;
  Bytes idle_prefixes;  // Bytes that may go before a near jump, to no effect.
  // Where they depend on the code, these tell: the forms for the instruction that starts at an
  // address, and the addresses that a short branch can reach.
  const JumpForms& (*at)(const code::CodeMap& map, LinkAddress start) = nullptr;
  LinkRange (*reach_of)(const code::CodeMap& map, const code::Instruction& branch) = nullptr;
};

// A place in the copy of an instruction.
struct Label {
  enum class Side : uint8_t {
    kOuter,  // Before the probe of a function's entry.
    kInner,  // Past it, for a loop.
    kAfter,  // Where a system call that stayed in place comes back.
  };
  LinkAddress address;
  Side side = Side::kOuter;

  bool operator==(const Label&) const = default;
};

// A near jump into the area: a door or an island.
struct NearJump {
  LinkAddress address;
  Label label;
};

// A short jump to an island: a door, or a branch that was there before.
struct ShortJump {
  LinkAddress address;
  LinkAddress island;
  unsigned door_size = 0;  // The bytes to write; 0 for a branch.
};

// A byte that goes before the near door at an address, for the sake of a door that overlaps it.
struct DoorPrefix {
  LinkAddress address;
  uint8_t byte = 0;
};

// How much a move may disturb. Each allows what those before it do.
enum class Effort : uint8_t {
  kClosed,    // It needs no islands.
  kIslands,   // It may use bytes that are free.
  kMakeRoom,  // It may move other code to free some.
  kOverlap,   // A door of one byte may take the byte after it, whatever that is, for its distance.
};

struct Move {
  LinkRange range;
  Effort effort = Effort::kClosed;
  std::optional<LinkAddress> staying;  // A system call that is probed, but runs where it is.
  bool comes_back = false;             // That one has a probe after it.
  bool short_door = false;             // Leave as many bytes vacant as can be.
  bool no_door = false;                // Only direct branches lead to the start.
  uint8_t prefix = 0;  // For the door that its own door overlaps, which gives another distance.
};

class Layout {
 public:
  // Whether a jump goes from within a function to its probe, which it must not pass again.
  using IsLoop = std::function<bool(const code::Instruction& jump)>;

  Layout(const code::CodeMap& map, JumpForms forms, IsLoop is_loop);

  // Comes before the first move.
  void freeze(LinkRange range) { frozen_.add(range); }

  // Either does all of it or changes nothing.
  bool move(const Move& move);

  [[nodiscard]] const code::CodeMap& map() const { return map_; }
  [[nodiscard]] const JumpForms& forms(LinkAddress start) const {
    return forms_.at != nullptr ? forms_.at(map_, start) : forms_;
  }
  [[nodiscard]] const code::AddressSet& moved() const { return moved_; }
  [[nodiscard]] const code::AddressSet& frozen() const { return frozen_; }
  [[nodiscard]] bool is_entry(LinkAddress address) const;  // Of a body.
  [[nodiscard]] bool has_door(LinkAddress address) const { return doors_.has(address); }
  // A function that moved, and that only retargeted instructions reach.
  [[nodiscard]] bool is_doorless(LinkAddress address) const {
    return moved_.has(address) && !has_door(address) && is_entry(address);
  }
  [[nodiscard]] bool stays(LinkAddress address) const { return staying_.has(address); }
  [[nodiscard]] bool is_vacant(LinkRange range) const;
  [[nodiscard]] const std::vector<NearJump>& near_jumps() const { return near_jumps_; }
  [[nodiscard]] const std::vector<ShortJump>& short_jumps() const { return short_jumps_; }
  [[nodiscard]] const std::vector<DoorPrefix>& prefixes() const { return prefixes_; }

  // Where a direct branch to a moved instruction must arrive, and whether the door there leads to
  // it.
  [[nodiscard]] Label label_for(const code::Instruction& branch) const;
  [[nodiscard]] bool door_serves(const code::Instruction& branch) const;

 private:
  struct Change {
    code::AddressSet* set = nullptr;
    LinkRange range;
  };
  struct Checkpoint {
    size_t changes = 0;
    size_t near_jumps = 0;
    size_t short_jumps = 0;
    size_t prefixes = 0;
  };
  // A short jump that has no island yet.
  struct Stranded {
    LinkAddress address;
    unsigned door_size = 0;
    Label label;
    LinkRange window;  // Where the island may start.
  };

  bool attempt(const Move& move);
  bool lift(const Move& move, std::vector<code::Instruction>& lifted);
  bool open_doors(const Move& move, const std::vector<code::Instruction>& lifted,
                  std::vector<Stranded>& stranded);
  bool reroute_branches(const Move& move, const std::vector<code::Instruction>& lifted,
                        std::vector<Stranded>& stranded);
  [[nodiscard]] LinkRange reach_from(LinkAddress start, unsigned size) const;
  std::optional<LinkRange> overlap(LinkAddress next, uint8_t prefix);
  void write_near(LinkAddress address, Label label);
  void change(code::AddressSet& set, LinkRange range);
  [[nodiscard]] Checkpoint checkpoint() const;
  void undo(Checkpoint to);

  // islands.cpp
  bool connect(const Stranded& jump, Effort effort, size_t first_shared);
  bool connect_by_step(const Stranded& jump, Effort effort, size_t first_shared);
  [[nodiscard]] std::optional<LinkAddress> find_island(LinkRange window, LinkAddress user) const;
  bool make_room(LinkRange window, LinkAddress user);
  bool make_room_from(LinkAddress begin, LinkRange window, LinkAddress user);

  const code::CodeMap& map_;
  JumpForms forms_;
  IsLoop is_loop_;

  code::AddressSet frozen_;  // Bytes that must be left as they are.
  code::AddressSet slack_;   // Bytes between sections, which belong to nothing.
  code::AddressSet moved_;   // Bytes of instructions that have a copy.
  code::AddressSet taken_;   // Bytes, moved or of padding, that are in use again.
  code::AddressSet doors_;   // Those that lead to the outer side of their own instruction.
  code::AddressSet short_doors_;
  code::AddressSet staying_;  // Starts of system calls that run where they are.
  std::vector<NearJump> near_jumps_;
  std::vector<ShortJump> short_jumps_;
  std::vector<DoorPrefix> prefixes_;
  std::vector<Change> changes_;
  mutable const binary::Body* last_body_ = nullptr;  // Most questions are about the same one.
};

}  // namespace sonde::patch
