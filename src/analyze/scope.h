// The filters that all readers share, and the part of a trace that they choose.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analyze/model.h"
#include "calls/replay.h"
#include "calls/sums.h"

namespace sonde::analyze {

enum class Split : uint8_t { kNone, kByThread, kByProcess };

// As the user gave them. What is empty chooses everything.
struct Filter {
  std::string function;
  LayerSet layers;
  std::vector<std::string> threads;  // Each a tid or a name.
  std::optional<Nanos> from;
  std::optional<Nanos> to;
  Split split = Split::kNone;
  bool raw = false;  // Leave the probes' cost in the times.
};

class Scope {
 public:
  // Throws, and says why, if the function or a thread is not in the trace.
  Scope(const Model& model, Filter filter);

  [[nodiscard]] const Model& model() const { return model_; }
  [[nodiscard]] const Filter& filter() const { return filter_; }
  [[nodiscard]] const calls::Threads& threads() const { return threads_; }
  [[nodiscard]] calls::Window window() const { return window_; }
  // Unlike the model's, these make the stack machine take out the probes, unless the filter is raw.
  [[nodiscard]] const calls::SiteRoles& roles() const { return roles_; }

  [[nodiscard]] Scope with_threads(const calls::Threads& some) const {
    Scope narrower = *this;
    narrower.threads_ = some;
    return narrower;
  }

  [[nodiscard]] bool has_function() const { return !filter_.function.empty(); }
  // Whether --function names it.
  [[nodiscard]] bool is_target(CalleeId id) const { return targets_[id]; }
  // Whether it is in a chosen layer, or a target.
  [[nodiscard]] bool shows(CalleeId id) const {
    return filter_.layers.has(model_.callee(id).layer) || targets_[id];
  }
  // `write` is a library call and the system call inside it. This keeps only the outer.
  void keep_outermost_layer_of_targets();
  // For when the function has sites in the trace, but no call within the filters.
  [[noreturn]] void fail_not_called() const;

  // Plays each group of threads to the visitor, and then calls `after(group, its times)`.
  template <typename V>
  void replay_groups(V& visitor, auto after) const {
    const std::vector<calls::Threads> all = groups();
    calls::Threads in_order;
    for (const calls::Threads& group : all)
      in_order.insert(in_order.end(), group.begin(), group.end());
    calls::Replay replay(model_.reader(), roles_, in_order, window_, visitor);
    for (const calls::Threads& group : all) {
      calls::ThreadTimes times;
      for (const trace::ThreadEvents* thread : group) times += replay.play(*thread);
      after(group, times);
    }
  }

  // Whether the trace is reduced, so that the events are only a part of what the scope covers.
  [[nodiscard]] bool uses_statistics() const {
    return model_.contents().reduced && !filter_.from && !filter_.to;
  }

  // Like replay_groups(), for a visitor that only adds up, and so can do with the statistics.
  template <typename V>
  void sum_groups(V& visitor, auto after,
                  calls::Sums::Shape shape = calls::Sums::Shape::kTable) const {
    if (!uses_statistics()) return replay_groups(visitor, after);
    const calls::Sums sums(*model_.contents().reduced, roles_,
                           {filter_.raw, model_.other_paths(), shape});
    for (calls::Threads& group : groups()) {
      std::erase_if(group, [&](const trace::Thread* thread) { return !sums.has(*thread); });
      if (group.empty() && filter_.split != Split::kNone) continue;
      calls::ThreadTimes times;
      for (const trace::ThreadEvents* thread : group) times += sums.play(*thread, visitor);
      after(group, times);
    }
  }

 private:
  // The threads, in the groups that are reported apart. Without a split there is always one.
  [[nodiscard]] std::vector<calls::Threads> groups() const;
  void choose_threads();
  void choose_targets();
  void keep_targets_in(LayerSet layers);

  const Model& model_;
  Filter filter_;
  calls::SiteRoles roles_;
  calls::Threads threads_;
  calls::Window window_ = calls::kAllTime;
  std::vector<bool> targets_;
};

}  // namespace sonde::analyze
