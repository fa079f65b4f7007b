// The rule that tells change from noise. docs/diff.md states it. Times are in nanoseconds.
#pragma once

#include <string_view>
#include <vector>

#include "analyze/diff_samples.h"

namespace sonde::analyze {

// Between two figures that differ by more than noise explains.
struct Change {
  std::string_view measure;  // Such as "typical" or "p99".
  Both<double> values{};

  [[nodiscard]] double growth() const { return values[kNew] - values[kOld]; }
};

inline constexpr uint64_t kFewestForSpread = 5;

struct Noise {
  Both<double> probe{};     // What to take out of the samples for one; 0 for raw times.
  double drift = 1;         // How much longer the same work took in the new trace.
  double scatter = 0;       // How far single functions stray from that, as a share.
  double clock = 0;         // What the clock and the probes can get wrong in one call.
  double stall = 0;         // The longest that a call may have been held up without a trace of it.
  double interference = 0;  // In all, in the trace with more of it.
  double run = 0;           // The time of all calls, in the trace with less of it.
  bool sees_preemption = false;  // In both traces.
};

// Of one match.
struct Evidence {
  Layer layer;
  Both<const Samples*> samples;
};

Noise measure_noise(Both<const Model*> models, const Matching& matching,
                    const Both<std::vector<Samples>>& samples, bool raw);

// Of one call: its own time, its whole time, and the whole time of the slowest ones.
std::optional<Change> judge_own(const Noise& noise, const Evidence& evidence);
std::optional<Change> judge_whole(const Noise& noise, const Evidence& evidence);
std::optional<Change> judge_tail(const Noise& noise, const Evidence& evidence);

// The share by which a function of the program has to change, beyond the drift.
double least_share(const Noise& noise);
bool count_changed(Layer layer, Both<uint64_t> calls);
// Whether a sum of times that are known to have changed is worth telling.
bool matters(double growth, double whole);

}  // namespace sonde::analyze
