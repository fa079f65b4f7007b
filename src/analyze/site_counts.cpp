#include "analyze/site_counts.h"

#include <unordered_map>

namespace sonde::analyze {
namespace {

using NodeId = uint32_t;
constexpr uint32_t kNone = UINT32_MAX;

class Counter : public calls::Visitor {
 public:
  struct Data {
    NodeId node_plus_one;
    uint32_t tally;
  };

  explicit Counter(const std::vector<NodeId>& node_of_site)
      : node_of_site_(node_of_site), last_(node_of_site.size(), kNone) {}

  void enter(Data& call, const Data& parent, const calls::Entry& entry) {
    call = {node_of_site_[entry.site] + 1, find(entry.site, parent.node_plus_one - 1)};
    tallies[call.tally].calls += entry.calls();
    ++open_[pair_of_[call.tally]];
  }

  void leave(const Data& call, const Data& /*parent*/, const calls::Exit& exit) {
    SiteCount& tally = tallies[call.tally];
    if (--open_[pair_of_[call.tally]] == 0) tally.ticks += exit.ticks;
    tally.timed = tally.timed || exit.ending != calls::Ending::kUntimed;
  }

  uint32_t find(SiteId site, NodeId parent) {
    uint32_t& last = last_[site];
    return last != kNone && tallies[last].parent == parent ? last : last = search(site, parent);
  }

  std::vector<SiteCount> tallies;

 private:
  [[gnu::noinline]] uint32_t search(SiteId site, NodeId parent) {
    const auto [known, is_new] = by_key_.try_emplace(pair_key(site, parent), tallies.size());
    if (is_new) {
      const auto pair = pairs_.try_emplace(pair_key(node_of_site_[site], parent), pairs_.size());
      tallies.push_back({site, parent});
      pair_of_.push_back(pair.first->second);
      open_.resize(pairs_.size());
    }
    return known->second;
  }

  const std::vector<NodeId>& node_of_site_;
  std::vector<uint32_t> last_;
  std::vector<uint32_t> pair_of_;  // Shared by all tallies between the same two functions.
  std::vector<uint32_t> open_;
  std::unordered_map<uint64_t, uint32_t> by_key_;
  std::unordered_map<uint64_t, uint32_t> pairs_;
};

}  // namespace

std::vector<SiteCount> count_sites(const Scope& scope, const std::vector<uint32_t>& node_of_site) {
  Counter counter(node_of_site);
  scope.sum_groups(counter, [](const calls::Threads&, const calls::ThreadTimes&) {});
  return std::move(counter.tallies);
}

}  // namespace sonde::analyze
