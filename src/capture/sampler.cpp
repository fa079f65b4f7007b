#include "capture/sampler.h"

#include <algorithm>
#include <array>

#include "base/error.h"

namespace sonde::capture {
namespace {

using trace::Timing;

// docs/timing.md states these.
constexpr uint32_t kHotCalls = 512;
constexpr double kHotWithinNs = 50e6;
constexpr double kTinyNs = 1000;
constexpr uint32_t kSampleSize = 128;
// To change a site costs the recorder as much as the clock costs this many calls.
constexpr uint32_t kCallsBeforeCounting = 64;

}  // namespace

void Sampler::open(const Rules& rules, Catalog& catalog, const inject::Memory& memory,
                   abi::Mailbox& mailbox) {
  const Timing timing = rules.clock->timing();
  if (timing == Timing::kEvery) return;
  rules_ = rules;
  catalog_ = &catalog;
  memory_ = &memory;
  batch_ = timing == Timing::kAdaptive ? kHotCalls : kCallsBeforeCounting;
  // One time now and then keeps the thread's place in a bounded recording.
  mailbox.sample_size = timing == Timing::kAdaptive ? kSampleSize : 1;
}

Sampler Sampler::first(size_t count) const {
  Sampler child = *this;
  child.catalog_ = nullptr;
  child.uses_.resize(std::min(count, uses_.size()));
  for (auto& [leader, sites] : child.tail_calls_) {
    std::erase_if(sites, [&](uint32_t site) { return site >= count; });
  }
  // The parent's may have changed since the fork.
  for (Use& use : child.uses_) {
    if (use.state == State::kBare) use.state = State::kUnsure;
  }
  return child;
}

void Sampler::allow(abi::Probes probes) { ability_ = probes; }

void Sampler::give_up(bool has_tracepoints) {
  rules_.has_kernel_events = rules_.has_kernel_events || has_tracepoints;
  if (!is_open() || !rules_.has_kernel_events || std::exchange(has_given_up_, true)) return;
  for (uint32_t site = 0; site < uses_.size(); ++site) tell_agent(site, State::kTimed);
}

void Sampler::define(uint32_t site, FunctionId function, RunAddress claim,
                     std::optional<uint32_t> jumper) {
  if (!is_open()) return;
  if (site >= uses_.size()) uses_.resize(site + 1);
  uses_[site] = {.function = function, .claim = claim, .leader = site};
  if (jumper && *jumper < uses_.size() && uses_[*jumper].function != 0) {
    uses_[site].leader = *jumper;
    tail_calls_[*jumper].push_back(site);
    if (function >= tail_times_.size()) tail_times_.resize(function + 1);
    // The agent has made it timed, unless we came between.
    if (Use& leader = uses_[*jumper]; leader.state == State::kBare) leader.state = State::kUnsure;
  }
  if (catalog_->must_time(function)) keep_timed(site);
}

void Sampler::keep_timed(uint32_t site) {
  if (site >= uses_.size()) return;
  const uint32_t leader = std::min<uint32_t>(uses_[site].leader, uses_.size() - 1);
  if (!std::exchange(uses_[leader].stays_timed, true)) set(leader, State::kTimed);
}

void Sampler::judge(uint32_t site, Ticks now) {
  Use& use = uses_[site];
  const double ns_per_tick = rules_.clock->ns_per_tick();
  const double tiny =
      std::max(kTinyNs / ns_per_tick, 2 * abi::kLeisurelyPace * catalog_->probe_costs().call);
  const double mean = static_cast<double>(use.ticks) / use.calls;
  const bool is_hot = static_cast<double>(now - use.since) * ns_per_tick < kHotWithinNs;
  use.calls = 0;
  use.ticks = 0;
  if (use.stays_timed) return;
  // The margin keeps one that is near the limit from changing all the time.
  const bool is_wanted = rules_.clock->timing() == Timing::kNone ||
                         ((use.state == State::kTimed ? is_hot && mean < tiny : mean < 2 * tiny) &&
                          !jumps_to_slow(site, tiny));
  const State state = is_wanted && may_go_bare() ? State::kBare : State::kTimed;
  if (state != use.state) set(site, state);
}

bool Sampler::jumps_to_slow(uint32_t leader, double tiny_ticks) const {
  constexpr double kColdCall = 10;  // A function that has run only once or twice takes longer.
  const auto found = tail_calls_.find(leader);
  return found != tail_calls_.end() && std::ranges::any_of(found->second, [&](uint32_t site) {
           if (uses_[site].function >= tail_times_.size()) return false;
           const Times& times = tail_times_[uses_[site].function];
           return static_cast<double>(times.ticks) >
                  kColdCall * tiny_ticks * static_cast<double>(times.calls);
         });
}

bool Sampler::may_go_bare() {
  const auto refuse = [&](std::string reason, std::string remedy) {
    catalog_->note({trace::Note::Weight::kAside,
                    "--timing did not spare the clock in every process", std::move(reason),
                    std::move(remedy)});
    return false;
  };
  if (!ability_)
    return refuse("this CPU reads its counter in one instruction, so there is nothing to gain", "");
  if (!rules_.has_kernel_events) return true;
  const std::string remedy = "record with --layers user,library,syscall";
  if (ability_ != abi::Probes::kMarkedCalls) {
    return refuse("on this CPU only the clock can put the kernel's events under the right call",
                  remedy);
  }
  return !has_given_up_ || refuse(
                               "it makes system calls that have no probe, and only the clock can "
                               "put those under the right call",
                               "");
}

void Sampler::set(uint32_t leader, State state) {
  if (const auto found = tail_calls_.find(leader); found != tail_calls_.end()) {
    for (const uint32_t site : found->second) tell_agent(site, state);
  }
  tell_agent(leader, state);
}

void Sampler::tell_agent(uint32_t site, State state) try {
  Use& use = uses_[site];
  if (std::exchange(use.state, state) == state || use.function == 0) return;
  const bool is_bare = state == State::kBare;
  if (is_bare && rules_.clock->timing() == Timing::kAdaptive) catalog_->sampled(use.function);
  const uint64_t claim = abi::make_claim(is_bare ? abi::Kind::kBareEnter : abi::Kind::kEnter, site);
  memory_->write(use.claim, std::array{static_cast<uint8_t>(claim)});
} catch (const Error&) {  // It has ended.
}

}  // namespace sonde::capture
