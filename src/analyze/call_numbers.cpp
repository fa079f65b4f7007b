// A call's number is its ordinal in its own thread, plus the other calls that began before it. To
// count those takes only a chunk's ops, unless one of the calls in question began during it.
#include "analyze/call_numbers.h"

#include <algorithm>
#include <numeric>

namespace sonde::analyze {
namespace {

// Orders calls as find_call() does. The addresses of threads are in the order of a scope's.
using Moment = std::pair<Ticks, const trace::ThreadEvents*>;

class Counter {
 public:
  Counter(const Scope& scope, const std::vector<bool>& tallied, std::vector<Moment> moments)
      : scope_(scope), moments_(std::move(moments)), before_(moments_.size() + 1) {
    for (const CalleeId id : scope.model().callee_of_site()) {
      weights_.push_back(tallied[id] ? kTallied : scope.is_target(id) ? 1 : 0);
    }
    for (SiteId site = 0; site < weights_.size(); ++site) {
      if (site < trace::kNarrowSites) {
        op_weights_[trace::kFirstSiteOp + site] = weights_[site];
      } else if (weights_[site] != 0) {
        has_wide_sites_ = true;
      }
    }
  }

  // For each moment, the calls before it that its ordinal does not count.
  std::vector<uint64_t> count() {
    std::vector<const trace::EventChunk*> chunks;
    const calls::Window window = {scope_.window().begin, moments_.back().first + 1};
    for_each_chunk(window, [&](auto*, const auto& chunk) { chunks.push_back(&chunk); });
    trace::Feed feed(scope_.model().reader(), std::move(chunks), trace::Reader::Need::kOps);
    for_each_chunk(window, [&](const trace::ThreadEvents* thread, const trace::EventChunk& chunk) {
      add_chunk(thread, chunk, feed.next());
    });
    std::partial_sum(before_.begin(), before_.end(), before_.begin());
    std::vector<uint64_t> counts;
    for (size_t index = 0; index < moments_.size(); ++index) {
      uint64_t& own = own_so_far_[moments_[index].second];
      const auto found = own_.find(index);
      own += found == own_.end() ? 0 : found->second;
      counts.push_back(before_[index] - own);
    }
    return counts;
  }

 private:
  // A weight holds two counts, of which neither can overflow in one chunk.
  static constexpr uint64_t kTallied = uint64_t{1} << 32;

  void for_each_chunk(calls::Window window, const auto& visit) const {
    for (const trace::ThreadEvents* thread : scope_.threads()) {
      for (const trace::EventChunk& chunk : calls::chunks_until(*thread, window)) {
        if (chunk.last >= window.begin) visit(thread, chunk);
      }
    }
  }

  [[nodiscard]] size_t first_after(Moment moment) const {
    return static_cast<size_t>(std::ranges::upper_bound(moments_, moment) - moments_.begin());
  }

  void add_chunk(const trace::ThreadEvents* thread, const trace::EventChunk& chunk,
                 const trace::Columns& ops) {
    uint64_t weight = 0;
    for (const uint16_t op : std::span(ops.ops).first(ops.count)) weight += op_weights_[op];
    if (weight == 0 && !has_wide_sites_) return;
    size_t next = first_after({chunk.start, thread});
    if (next == first_after({chunk.last, thread}) && chunk.start >= scope_.window().begin &&
        !has_wide_sites_) {
      return add(thread, next, weight);
    }
    scope_.model().reader().load(chunk, trace::Reader::Need::kAll, columns_);
    Ticks time = chunk.start;
    weight = 0;
    for (trace::EventCursor events(columns_); !events.done();) {
      const trace::Event event = events.next();
      time = time + event.delta;
      if (event.op != trace::Op::kEnterWide || event.site >= weights_.size()) continue;
      if (next < moments_.size() && moments_[next] <= Moment(time, thread)) {
        add(thread, next, std::exchange(weight, 0));
        next = first_after({time, thread});
      }
      if (time >= scope_.window().begin) weight += weights_[event.site];
    }
    add(thread, next, weight);
  }

  // These calls come before the moments from `first` on.
  void add(const trace::ThreadEvents* thread, size_t first, uint64_t weight) {
    if (weight == 0) return;
    before_[first] += weight / kTallied + weight % kTallied;
    while (first < moments_.size() && moments_[first].second != thread) ++first;
    own_[first] += weight / kTallied;
  }

  const Scope& scope_;
  std::vector<Moment> moments_;    // Sorted.
  std::vector<uint64_t> weights_;  // By site.
  std::vector<uint64_t> op_weights_ = std::vector<uint64_t>(size_t{UINT16_MAX} + 1);
  bool has_wide_sites_ = false;
  std::vector<uint64_t> before_;    // Since the moment before.
  std::map<size_t, uint64_t> own_;  // Tallied in a moment's thread, since that thread's last one.
  std::map<const trace::ThreadEvents*, uint64_t> own_so_far_;
  trace::Columns columns_;
};

}  // namespace

std::vector<uint64_t> call_numbers(const Scope& scope, const Tally& tally,
                                   const std::vector<bool>& tallied, std::span<const Call> calls) {
  std::vector<uint64_t> numbers;
  std::vector<Moment> moments;
  for (const Call& call : calls) {
    numbers.push_back(call.ordinal);
    moments.emplace_back(call.span.begin, call.thread);
  }
  bool has_others = !tally.in_one_thread();
  for (CalleeId id = 1; id < tallied.size(); ++id) {
    has_others = has_others || (scope.is_target(id) && !tallied[id]);
  }
  if (!has_others || calls.empty()) return numbers;

  std::vector<Moment> sorted = moments;
  std::ranges::sort(sorted);
  const std::vector<uint64_t> others = Counter(scope, tallied, sorted).count();
  for (size_t index = 0; index < calls.size(); ++index) {
    const auto at = std::ranges::lower_bound(sorted, moments[index]) - sorted.begin();
    if (numbers[index] != 0) numbers[index] += others[static_cast<size_t>(at)];
  }
  return numbers;
}

}  // namespace sonde::analyze
