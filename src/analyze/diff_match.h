// Which callees of two traces are the same function, although the program was built again.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "analyze/model.h"

namespace sonde::analyze {

enum Side : uint8_t { kOld, kNew };
inline constexpr std::array kSides = {kOld, kNew};
constexpr Side other(Side side) { return side == kOld ? kNew : kOld; }
template <typename T>
using Both = std::array<T, 2>;

using MatchId = uint32_t;
inline constexpr MatchId kNoMatch = 0;

struct Match {
  // How the rows are named. It has no clone suffix, and a place only if the name is not enough.
  Callee callee;
  Both<std::vector<CalleeId>> members;  // A function and its clones. One side may have none.
  // Why the side without members could not have seen it, as "not traced in NEW". Then it neither
  // came nor went, and in the other trace its time has to count as its caller's too.
  std::string unseen;
  bool not_in_build = false;  // The side without members has no such function at all.
  bool wait = false;          // Time off the CPU, asleep.
  bool interference = false;  // An interrupt or a preemption, which the program did not ask for.
};

struct Matching {
  std::vector<Match> matches;
  Both<std::vector<MatchId>> of_callee;
};

Matching match_callees(Both<const Model*> models);

// Of two members of a match: whether a call from `caller` only goes on with the same call, as from
// `f` to `f.part.0`. The other way round is a recursion.
inline bool is_part_of(const Callee& callee, const Callee& caller) {
  return callee.name.size() > caller.name.size();
}

}  // namespace sonde::analyze
