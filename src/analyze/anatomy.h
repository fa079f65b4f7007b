// Takes single calls apart: the time that each spent on each path of calls below it.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "analyze/call_tree.h"
#include "analyze/tally.h"

namespace sonde::analyze {

using PathId = NodeId;
inline constexpr PathId kOwnPath = kRootNode;  // The function itself.

// The paths below one function, shared by its calls so that they can be compared. A recursion folds
// back onto its first call, or else no two calls would have a deep path in common.
class Paths {
 public:
  // `own` is by callee.
  explicit Paths(const std::vector<bool>& own) : own_(own) {}

  PathId extend(PathId path, CalleeId callee) {
    const PathId known = index_.find(path, callee);
    return known != kOwnPath ? folded_[known] : add(path, callee);
  }

  [[nodiscard]] bool is_own(CalleeId callee) const { return own_[callee]; }
  [[nodiscard]] size_t size() const { return index_.size(); }
  [[nodiscard]] PathId parent(PathId path) const { return index_[path].parent; }  // An earlier one.
  [[nodiscard]] CalleeId last(PathId path) const {
    return path == kOwnPath ? kNoCallee : index_[path].key;
  }
  // Outermost first, without the function itself.
  [[nodiscard]] std::vector<CalleeId> callees(PathId path) const;

 private:
  [[gnu::noinline]] PathId add(PathId path, CalleeId callee);

  const std::vector<bool>& own_;
  PathIndex index_;
  std::vector<PathId> folded_ = {kOwnPath};  // For each: itself, or the one that it folds onto.
};

// A system call or a kernel event.
struct Episode {
  calls::Window span;
  std::string detail;  // For trace::parse_detail().
};

// What one call did on one path.
struct Part {
  PathId path = kOwnPath;
  uint64_t calls = 0;
  uint64_t self = 0;
  uint64_t pause = 0;          // The tracer's.
  uint64_t wake_delay_ns = 0;  // The part of `self` after a wake-up.
  uint64_t major_faults = 0;
  Episode longest;
};

using Anatomy = std::vector<Part>;  // By path. With each path it has that path's parent.

// Hands over each call's index and anatomy. It leaves out a call that lies inside another.
void dissect(const Scope& scope, Paths& paths, std::span<const Call> calls,
             const std::function<void(size_t, const Anatomy&)>& use);

// The calls of one function, among those of many.
struct Dissection {
  Paths* paths = nullptr;
  std::vector<Call> calls;
  std::vector<Anatomy> anatomies;  // By call. Empty for one that lies inside another.
};

// Plays each chunk once for all. It is slower for each event than dissect().
void dissect_together(const Scope& scope, std::span<Dissection> dissections);

}  // namespace sonde::analyze
