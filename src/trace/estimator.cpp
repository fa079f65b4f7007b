#include "trace/estimator.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <utility>

namespace sonde::trace {
namespace {

constexpr float kMostStretch = 1.5;  // Of the calls inside a gap, against their means.
constexpr size_t kMostSites = size_t{1} << 20;

// 0 for an event that is neither an entry nor the exit of a known one.
using Key = uint32_t;
constexpr Key entry_key(SiteId site) { return 2 * site + 2; }  // That of its exit comes next.

// Calls `visit(index, key, change of depth, delta)`. The delta of a bare event means nothing.
template <typename Visit>
[[gnu::always_inline]] inline void walk(const Columns& columns, Visit visit) {
  thread_local std::vector<Key> stack;
  if (stack.size() <= columns.count) stack.resize(columns.count + 1);
  Key* const exits = stack.data();
  ptrdiff_t top = 0;
  const uint16_t* const ops = columns.ops.data();
  const uint16_t* const deltas = columns.deltas.data();
  EventCursor cursor(columns);
  const uint64_t* longs = cursor.longs;
  for (size_t index = 0, count = columns.count; index < count; ++index) {
    uint32_t op = ops[index];
    SiteId site = op - kFirstSiteOp;
    if (op - 1 < kFirstSiteOp - 1) [[unlikely]] {
      cursor.index = index;
      cursor.longs = longs;
      const Event event = cursor.next();
      if (event.op == Op::kDetail || event.op == Op::kMark) {
        visit(index, Key{0}, 0, read_delta(deltas[index], longs));
        continue;
      }
      op = event.op == Op::kEnterWide || event.op == Op::kResume ? kFirstSiteOp : 0;
      site = std::min<SiteId>(event.site, kMostSites);
    }
    // Without a branch, since entries and exits come in no order that a CPU could learn here.
    const bool enters = op != 0;
    const Key entry = entry_key(site);
    const Key key = enters ? entry : exits[top];
    exits[top + 1] = entry + 1;
    top = std::max<ptrdiff_t>(top + (enters ? 1 : -1), 0);
    visit(index, key, enters ? 1 : -1, read_delta(deltas[index], longs));
  }
}

float ticks_of(double ns, const Clock& clock) { return static_cast<float>(ns / clock.ns_per_tick); }

// A step of this length varies too much to be predicted, and a longer sample counts as twice that.
float long_step_of(const Clock& clock) {
  return ticks_of(std::max(2000.0, 200 * clock.probe_ns), clock);
}

}  // namespace

// The steps to its bare events, and to the timed one that ends it.
struct Estimator::Gap {
  struct Step {
    float ticks;
    int32_t depth;  // Of the call whose time it is.
  };
  size_t first = 0;
  std::span<const Step> steps;
  uint64_t ticks = 0;
  int32_t least_depth = 0;
  float outer = 0;         // The sum of the steps at that depth,
  float inner = 0;         // and of the others.
  bool is_regular = true;  // No outer step is long or unknown.
};

void Estimator::Mean::add(float sample) {
  constexpr uint32_t kMostSamples = 1 << 16;  // Beyond this a float would stand still.
  samples = std::min(samples + 1, kMostSamples);
  ticks += (sample - ticks) / static_cast<float>(samples);
}

void Estimator::add(const Site& site) {
  if (site.function || site.layer < Layer::kKernel || site.id >= kMostSites) return;
  const Key entry = entry_key(site.id);
  if (entry >= steps_.size()) steps_.resize(entry + 2);
  steps_[entry].is_kernels = steps_[entry + 1].is_kernels = true;
}

// The step after the kernel's event is always timed, and the way out of the kernel is in it. So it
// is no sample of anything. The way in belongs to the kernel's event, whatever came before.
void Estimator::learn(Columns& columns, const Clock& clock) {
  if (!columns.has_bare || clock.timing == Timing::kNone) return;
  const float long_step = long_step_of(clock);
  const uint8_t* const bare = columns.bare.data();
  struct Sample {
    Key from;
    Key to;
    float ticks;
  };
  std::array<Sample, 128> run{};
  size_t count = 0;
  float sum = 0;
  // A thread that is leisurely is timed throughout, and says nothing of what happens in a gap.
  const auto end_run = [&] {
    const bool is_leisurely =
        count > run.size() / 2 && sum > long_step / 4 * static_cast<float>(count);
    for (const Sample& sample : std::span(run).first(is_leisurely ? 0 : count)) {
      steps_[sample.to].before.add(sample.ticks);
      if (!steps_[sample.to].is_kernels) steps_[sample.from].after.add(sample.ticks);
    }
    count = 0;
    sum = 0;
  };
  Key before = 0;
  walk(columns, [&](size_t index, Key key, int /*depth*/, uint64_t delta) {
    if (key >= steps_.size()) [[unlikely]] {
      steps_.resize(key + 2);
    }
    if (bare[index] != 0) {
      if (count > 0) end_run();
    } else if (before != 0 && bare[index - 1] == 0 && !steps_[before].is_kernels) {
      run[count] = {before, key, std::min(static_cast<float>(delta), 2 * long_step)};
      sum += run[count].ticks;
      if (++count == run.size()) end_run();
    }
    before = key;
  });
  end_run();
}

// A timed event that is no sample has other neighbours when it is not next to a bare one. So a
// step's mean is always that of a bare event: the one that it leads to, or else comes from.
template <typename Use>
[[gnu::flatten]] void Estimator::for_each_gap(Columns& columns, const Clock& clock, float saving,
                                              Use use) const {
  thread_local std::vector<Gap::Step> room;
  if (room.size() < columns.count) room.resize(columns.count);
  Gap::Step* const steps = room.data();
  const uint8_t* const bare = columns.bare.data();
  const float long_step = long_step_of(clock);
  const float unknown_step = ticks_of(clock.bare_probe_ns, clock) + 1;
  const std::span known(steps_);
  const Steps unknown;
  size_t count = 0;
  int32_t depth = 0;
  Key before = 0;
  Gap gap;
  const auto add = [&](float mean, float saved) {
    const float ticks = mean < 0 ? unknown_step : std::max(mean - saved, mean / 8);
    if (depth < gap.least_depth) [[unlikely]] {
      gap.least_depth = depth;
      gap.inner += std::exchange(gap.outer, 0);
      gap.is_regular = true;
    }
    if (mean < 0 || mean >= long_step) [[unlikely]] {
      gap.is_regular = gap.is_regular && depth != gap.least_depth;
    }
    const float outer = depth == gap.least_depth ? ticks : 0;
    gap.outer += outer;
    gap.inner += ticks - outer;
    steps[count++] = {ticks, depth};
  };
  const auto steps_of = [&](Key key) -> const Steps& {
    return key < known.size() ? known[key] : unknown;
  };
  walk(columns, [&](size_t index, Key key, int change, uint64_t delta) {
    if (bare[index] != 0) {
      add(steps_of(key).before.ticks, count == 0 ? saving / 2 : saving);
      depth += change;
      before = key;
      return;
    }
    if (count > 0) {
      const Steps& end = steps_of(key);
      add(end.is_kernels ? end.before.ticks : steps_of(before).after.ticks, saving / 2);
    }
    gap.first = index + 1 - std::max<size_t>(count, 1);
    gap.steps = {steps, count};
    gap.ticks = delta;
    use(gap);
    gap = {};
    count = 0;
    depth = 0;
  });
}

void Estimator::fit(Columns& columns, const Clock& clock) {
  if (!columns.has_bare || clock.timing == Timing::kNone) return;
  for_each_gap(columns, clock, 0, [&](const Gap& gap) {
    const double predicted = gap.outer + gap.inner;
    const auto ticks = static_cast<double>(gap.ticks);
    if (gap.steps.empty() || !gap.is_regular || ticks > 2 * predicted) return;
    saved_ticks_ += predicted - ticks;
    saved_events_ += static_cast<double>(gap.steps.size() - 1);
  });
}

// For each bare event, in ticks. Until the gaps outweigh it, the agent's own measurement holds.
float Estimator::saving(const Clock& clock) const {
  constexpr double kWeightOfMeasurement = 4096;
  const double measured = ticks_of(clock.probe_ns - clock.bare_probe_ns, clock);
  const double fitted =
      (saved_ticks_ + measured * kWeightOfMeasurement) / (saved_events_ + kWeightOfMeasurement);
  return std::clamp(static_cast<float>(fitted), 0.0F, ticks_of(clock.probe_ns, clock));
}

void Estimator::estimate(Columns& columns, const Clock& clock) const {
  if (!columns.has_bare) return;
  const float saved = saving(clock);
  const float whole = ticks_of(clock.probe_ns, clock);
  columns.bare_cost =
      whole > 0 ? static_cast<uint32_t>(std::lround(kTimedCost * (1 - saved / whole))) : 0;
  if (clock.timing == Timing::kNone) return;

  thread_local std::vector<uint16_t> deltas;
  thread_local std::vector<uint64_t> longs;
  deltas.assign(columns.count, 0);  // Which is what those after the last timed event get.
  longs.clear();
  for_each_gap(columns, clock, saved, [&, first = deltas.data()](const Gap& gap) {
    uint16_t* next = first + gap.first;
    const auto put = [&](uint64_t ticks) { *next++ = write_delta(ticks, longs); };
    if (gap.steps.empty()) return put(gap.ticks);

    constexpr float kTiny = 1e-6F;
    const auto ticks = static_cast<float>(gap.ticks);
    const float inner = gap.is_regular
                            ? std::min(ticks / (gap.inner + gap.outer + kTiny), kMostStretch)
                            : std::min(ticks / (gap.inner + kTiny), 1.0F);
    const float scales[] = {inner, std::max(ticks - inner * gap.inner, 0.0F) / (gap.outer + kTiny)};
    // In 256ths of a tick. From a half, so that short steps are rounded both ways.
    uint64_t exact = 128;
    uint64_t given = 0;
    for (const Gap::Step& step : gap.steps.first(gap.steps.size() - 1)) {
      exact += static_cast<int64_t>(
          std::min(step.ticks * scales[step.depth == gap.least_depth] * 256, 1e18F));
      const uint64_t reached = std::clamp(exact >> 8, given, gap.ticks);
      put(reached - std::exchange(given, reached));
    }
    put(gap.ticks - given);
  });
  columns.deltas.swap(deltas);
  columns.longs.swap(longs);
}

}  // namespace sonde::trace
