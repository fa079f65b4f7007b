// Plays the statistics of a reduced trace to a visitor of the stack machine.
//
// All the calls along one path are shown as one call that has their sums, and says how many it
// stands for. So a visitor that only adds up needs no second way to do that. What it hears has no
// point in time, and no call is whole: a visitor that wants their lengths has lengths(), and
// perhaps starts().
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "calls/call.h"
#include "trace/contents.h"

namespace sonde::calls {

class Sums {
 public:
  // The time of calls whose path is not known is in the totals of known paths, too. A tree wants
  // every total to be the sum of what is below it, and a table wants each function's right.
  enum class Shape : uint8_t { kTable, kTree };

  struct Options {
    bool raw = false;
    SiteId other_paths = 0;  // Such calls are shown below their caller, and that below this.
    Shape shape = Shape::kTable;
  };

  Sums(const trace::Reduced& reduced, const SiteRoles& sites, Options options);

  // False if its statistics are in the pool.
  [[nodiscard]] bool has(const trace::Thread& thread) const;

  template <typename V>
  ThreadTimes play(const trace::ThreadEvents& thread, V& visitor) const {
    visitor.begin_thread(thread);
    std::vector<typename V::Data> stack(1);
    const std::vector<Step> steps = steps_of(thread.id);
    for (const Step& step : steps) {
      if (step.enters) {
        stack.emplace_back();
        visitor.enter(stack.back(), stack[stack.size() - 2],
                      Entry{step.site, {}, step.calls > 0, step.calls});
      } else {
        visitor.leave(stack.back(), stack[stack.size() - 2], exit_of(step));
        stack.pop_back();
      }
    }
    if constexpr (requires { &V::lengths; }) {
      for (const trace::CallLengths* each : of_thread(lengths_, thread.id)) {
        visitor.lengths(*each, options_.raw ? each->raw : each->corrected);
      }
    }
    if constexpr (requires { &V::starts; }) {
      for (const trace::StartTimes* each : of_thread(starts_, thread.id)) {
        visitor.starts(*each);
      }
    }
    return times_of(thread.id);
  }

 private:
  struct Step {
    bool enters = false;
    SiteId site = 0;
    uint64_t calls = 0;
    uint64_t untimed_calls = 0;
    uint64_t total = 0;
    uint64_t self = 0;
  };
  template <typename Record>
  using Index = std::vector<const Record*>;  // By thread.

  // Those whose `member`, by which they are sorted, is `key`.
  template <typename Record>
  static std::span<const Record* const> having(std::span<const Record* const> records,
                                               uint32_t Record::*member, uint32_t key) {
    return {std::ranges::lower_bound(records, key, {}, member),
            std::ranges::upper_bound(records, key, {}, member)};
  }
  template <typename Record>
  static std::span<const Record* const> of_thread(const Index<Record>& index, trace::ThreadId id) {
    return having<Record>(index, &Record::thread, id);
  }
  static Exit exit_of(const Step& step);
  [[nodiscard]] Step step_of(const trace::PathTotals& path) const;
  [[nodiscard]] std::optional<SiteId> host_of(const trace::PathTotals& path) const;
  [[nodiscard]] std::vector<Step> steps_of(trace::ThreadId thread) const;
  void add_loose(const trace::PathTotals& path, std::vector<Step>& steps) const;
  [[nodiscard]] ThreadTimes times_of(trace::ThreadId thread) const;

  const SiteRoles& sites_;
  Options options_;
  Index<trace::ThreadTotals> totals_;
  Index<trace::PathTotals> paths_;  // And then by parent.
  Index<trace::CallLengths> lengths_;
  Index<trace::StartTimes> starts_;
};

}  // namespace sonde::calls
