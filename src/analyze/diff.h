// What changed between two traces, and which function is to blame. Times are in nanoseconds.
#pragma once

#include <optional>
#include <vector>

#include "analyze/diff_noise.h"
#include "analyze/diff_paths.h"
#include "analyze/profile.h"

namespace sonde::analyze {

enum class Presence : uint8_t { kBoth, kCame, kWent, kUnknown };

// As `report` has them, with a function's clones added up.
struct Figures {
  uint64_t calls = 0;
  uint64_t total = 0;
  uint64_t self = 0;
  std::optional<uint64_t> mean, p99, max;
  uint64_t untimed_calls = 0;
  // Without interference, or what the kernel did inside it:
  uint64_t net_calls = 0;
  double net_total = 0;
};

struct DiffRow {
  MatchId match = kNoMatch;
  Presence presence = Presence::kBoth;
  std::string unknown;  // Why it cannot be compared.
  bool is_target = false;
  Both<Figures> figures;

  bool has_times = true;  // Such as can be compared.
  bool calls_changed = false;
  std::optional<Change> own;    // In one call,
  std::optional<Change> whole;  // and with its callees.
  std::optional<Change> tail;
  std::optional<Change> total;
  double effect = 0;  // The part of the run's growth that it is to blame for.
  // If it is to blame for `whole` although its own time is the same: the callee that grew most.
  MatchId whole_in = kNoMatch;
  // The callees that are most to blame for `total` and `tail`, unless it is itself.
  MatchId total_through = kNoMatch;
  MatchId tail_through = kNoMatch;

  [[nodiscard]] bool time_changed() const { return own || whole || tail || total; }
};

// A call that one trace makes and the other does not, although both reach its caller.
struct PathChange {
  Side side = kNew;
  std::vector<MatchId> path;  // From the outermost call, or else the last part of a very long one.
  size_t depth = 0;
  uint64_t paths = 0;  // That end in this caller and callee. `path` is the heaviest of them.
  uint64_t calls = 0;
  double total = 0;
};

struct LayerChange {
  Both<double> self{};  // Without interference.
  bool compared = false;
  double growth = 0;  // 0 for noise.
};

struct Diff {
  Both<const Model*> models{};
  std::vector<Match> matches;
  Noise noise;
  std::array<LayerChange, kLayers.size()> layers;
  Both<double> interference{};
  std::vector<DiffRow> rows;  // Those to blame, then their callers, then the rest.
  std::vector<JointNode> nodes;
  std::vector<PathChange> paths;  // Longest first.

  bool from_statistics = false;  // A bounded trace has no single calls to judge by.
  bool has_all_paths = true;
  size_t compared_rows = 0;
  size_t counted_rows =
      0;  // Those that both have, apart from them: only their calls can be compared.
  size_t noise_rows = 0;  // Of those, the ones with no change in time.

  [[nodiscard]] const Callee& callee(MatchId id) const { return matches[id].callee; }
};

// The filter's function and threads need only be in one of the traces. A row's mean, p99 and max
// take a third pass over each, and no verdict rests on them.
Diff compare(Both<const Model*> models, const Filter& filter, bool with_distributions);

}  // namespace sonde::analyze
