#include "kernel/session.h"

#include <algorithm>
#include <optional>

#include "base/error.h"
#include "base/kernel_version.h"
#include "base/spelling.h"
#include "base/text.h"
#include "kernel/cpu.h"
#include "kernel/event_set.h"
#include "kernel/merger.h"
#include "kernel/perf.h"

namespace sonde::kernel {
namespace {

// For all CPUs together. A megabyte holds some 12,000 wake-ups, and it is read every millisecond.
constexpr size_t kOverheardBytes = on_host_or_board(2 << 20, 256 << 10);

void append(std::string& list, std::string_view separator, std::string_view item) {
  if (item.empty() || list.find(item) != std::string::npos) return;
  if (!list.empty()) list += separator;
  list += item;
}

// The parts of a layer that are missing, grouped by cause.
class Gaps {
 public:
  void add(std::string_view what, const Obstacle& obstacle) {
    if (gaps_.empty() || gaps_.back().obstacle.reason != obstacle.reason) {
      gaps_.push_back({{}, obstacle});
    }
    append(gaps_.back().what, ", ", what);
  }

  // The parts come in the order of the privilege that they need, so the last remedy does the most.
  [[nodiscard]] Coverage coverage() const {
    Coverage coverage{.recorded = true};
    for (const auto& [what, obstacle] : gaps_) {
      append(coverage.reason, "; ", fmt::format("no {} ({})", what, obstacle.reason));
      if (!obstacle.remedy.empty()) coverage.remedy = obstacle.remedy;
    }
    return coverage;
  }

 private:
  struct Gap {
    std::string what;
    Obstacle obstacle;
  };
  std::vector<Gap> gaps_;
};

Obstacle no_locked_memory() {
  return {"the limit on locked memory leaves no room for perf's buffers",
          "sudo sysctl kernel.perf_event_mlock_kb=32768"};
}

void allow_widening(Feature& feature, size_t ring_bytes) {
  // Another process may take a million pages a second.
  constexpr size_t kRoomForOthersPages = 8 << 20;
  if (feature.sources.front().kind == Kind::kPageAlloc && ring_bytes < kRoomForOthersPages) return;
  for (Source& source : feature.sources) source.reach = Reach::kInherited;
  for (Source& source : feature.fallback) source.reach = Reach::kInherited;
}

Coverage refused(const Obstacle& obstacle) { return {false, obstacle.reason, obstacle.remedy}; }

std::string suggestion(std::string_view wanted, const std::vector<std::string>& names) {
  const auto without_group = [](std::string_view name) { return name.substr(name.find(':') + 1); };
  size_t least = wanted.size() / 2 + 1;
  std::string advice = "--event takes GROUP:NAME, as `perf list tracepoint` lists them";
  for (const std::string& name : names) {
    const size_t distance = std::min(edit_distance(wanted, name),
                                     edit_distance(without_group(wanted), without_group(name)) + 1);
    if (distance >= least) continue;
    least = distance;
    advice = fmt::format("did you mean {}?", name);
  }
  return advice;
}

}  // namespace

struct Session::State {
  State(pid_t pid, Options wanted)
      : options(std::move(wanted)),
        events(pid, decoder),
        machine(EventSet::kWholeMachine, decoder) {}
  ~State();

  std::optional<Obstacle> open_rings();
  std::optional<Obstacle> resolve(Feature& feature);
  std::optional<Obstacle> open(EventSet& set, Feature feature, int paranoid);
  Coverage add_syscalls(pid_t pid, bool from_exec);
  Coverage open_syscalls();
  Coverage open_kernel();
  Coverage open_parties();
  Source find_extra(const std::string& name);
  void consider_widening(std::span<const Event> drained, uint64_t now_ns);
  [[nodiscard]] bool wants_syscalls() const {
    return options.syscalls != Options::Syscalls::kNever;
  }

  Options options;
  std::optional<Tracefs> tracefs;
  Decoder decoder;
  EventSet events;
  EventSet machine;
  std::optional<Merger> merger;
  size_t rings = 0;
  bool sees_wakeups = false;
  InheritanceCost inheritance;
  bool has_tried_widening = false;
  uint64_t wide_since_ns = 0;  // While both kinds are open.
  Coverage syscalls{.reason = "it was not asked for"};
  Coverage kernel = syscalls;
  Coverage parties;
};

Session::State::~State() {
  Kept kept;
  for (EventSet* set : {&events, &machine}) {
    set->disable();
    set->list(kept);
  }
  keep_for_a_moment(kept);
}

std::optional<Obstacle> Session::State::open_rings() {
  if (const int error = events.open_owners(options.kernel)) {
    return explain_refusal(error, kParanoidForUserSpace);
  }
  const bool busy = wants_syscalls() || options.kernel || !options.events.empty();
  std::vector<Ring> mapped = events.map_rings(options.buffer_bytes / (busy ? 1 : 16));
  if (mapped.empty()) return no_locked_memory();
  rings = mapped.size();
  merger.emplace(std::move(mapped), decoder);
  return std::nullopt;
}

std::optional<Obstacle> Session::State::resolve(Feature& feature) {
  if (tracefs->error() != 0) return explain_refusal(*tracefs);
  const auto resolve = [&](Source& source) { return source.resolve(*tracefs); };
  const auto absent = std::ranges::find_if_not(feature.sources, resolve);
  if (absent != feature.sources.end()) {
    if (feature.fallback.empty() || !std::ranges::all_of(feature.fallback, resolve)) {
      const char* const lacking = absent->tracepoint;
      feature.sources.clear();
      if (feature.what == nullptr) return std::nullopt;
      return Obstacle{fmt::format("this kernel lacks the tracepoint {}", lacking),
                      "use a kernel built with CONFIG_FTRACE and CONFIG_FTRACE_SYSCALLS"};
    }
    feature.sources = feature.fallback;
  }
  return std::nullopt;
}

std::optional<Obstacle> Session::State::open(EventSet& set, Feature feature, int paranoid) {
  if (auto obstacle = resolve(feature)) return obstacle;
  if (const int error = set.add(feature.sources)) return explain_refusal(error, paranoid);
  return std::nullopt;
}

Coverage Session::State::open_syscalls() {
  if (const auto obstacle = open(events, syscall_feature(), kParanoidForKernel))
    return refused(*obstacle);
  open(events, clone_feature(),
       kParanoidForTracepoints);  // Without it, the usual sharing is assumed.
  return {.recorded = true};
}

Coverage Session::State::add_syscalls(pid_t pid, bool from_exec) {
  Feature feature = syscall_feature();
  if (const auto obstacle = resolve(feature)) return refused(*obstacle);
  const int error = events.add_to_process(pid, feature.sources, from_exec);
  return error != 0 ? refused(explain_refusal(error, kParanoidForKernel))
                    : Coverage{.recorded = true};
}

Coverage Session::State::open_kernel() {
  Gaps gaps;
  const Feature faults = fault_feature();
  if (const int error = events.add(faults.sources)) {
    const bool some = events.add(faults.sources, true) == 0;
    gaps.add(some ? "page faults inside system calls" : faults.what,
             explain_refusal(error, kParanoidForKernel));
  }
  for (Feature& feature : kernel_tracepoint_features()) {
    allow_widening(feature, options.buffer_bytes / rings);
    const auto obstacle = open(events, feature, kParanoidForTracepoints);
    const Source& first = feature.sources.front();
    if (first.kind == Kind::kWakeup) sees_wakeups = !obstacle;
    if (!obstacle) continue;
    if (feature.what != nullptr) {
      gaps.add(feature.what, *obstacle);
    } else if (first.name != nullptr) {
      gaps.add(first.family == Family::kFileSystem ? "file-system work" : "interrupts", *obstacle);
    }
  }
  if (sees_wakeups) parties = open_parties();
  if (!parties.recorded && !kernel_is_at_least("4.17")) {
    gaps.add("preemptions",
             {"without tracepoints, a kernel before 4.17 shows them as blocking", parties.remedy});
  }
  return gaps.coverage();
}

Coverage Session::State::open_parties() {
  if (const int error = machine.open_owners(false)) {
    return refused(explain_refusal(error, kParanoidForTracepoints));
  }
  std::vector<Ring> mapped = machine.map_rings(kOverheardBytes);
  if (mapped.size() != rings) return refused(no_locked_memory());
  if (const auto obstacle = open(machine, overheard_feature(), kParanoidForTracepoints)) {
    return refused(*obstacle);
  }
  merger->overhear(std::move(mapped));
  return {.recorded = true};
}

Source Session::State::find_extra(const std::string& name) {
  if (tracefs->error() != 0) {
    const Obstacle obstacle = explain_refusal(*tracefs);
    fail("cannot record --event {}: {}; {}", name, obstacle.reason, obstacle.remedy);
  }
  Source source{.tracepoint = name.c_str(), .name = name.c_str()};
  source.printed = tracefs->find(name);
  if (!source.printed) {
    fail("this kernel has no tracepoint '{}'; {}", printable(name),
         suggestion(name, tracefs->names()));
  }
  source.config = source.printed->id();
  return source;
}

void Session::State::consider_widening(std::span<const Event> drained, uint64_t now_ns) {
  if (wide_since_ns != 0 && now_ns > wide_since_ns + Changeover::kOverlapNs) {
    wide_since_ns = 0;
    events.close_inherited();
  }
  if (has_tried_widening || !parties.recorded) return;
  for (const Event& event : drained) {
    if (event.kind == Kind::kBirth) inheritance.add_birth(event.time_ns, events.count_inherited());
  }
  if (!inheritance.is_too_high()) return;
  has_tried_widening = true;
  wide_since_ns = events.open_wide();
  merger->change_over(wide_since_ns);
}

Session::Session(pid_t pid, const Options& options)
    : state_(std::make_unique<State>(pid, options)) {
  State& state = *state_;
  std::vector<std::string>& extras = state.options.events;
  std::ranges::sort(extras);
  extras.erase(std::unique(extras.begin(), extras.end()), extras.end());

  if (const auto obstacle = state.open_rings()) {
    if (!extras.empty()) {
      fail("cannot record --event {}: {}; {}", extras[0], obstacle->reason, obstacle->remedy);
    }
    if (state.wants_syscalls()) state.syscalls = refused(*obstacle);
    if (options.kernel) state.kernel = refused(*obstacle);
    return;
  }
  if (state.wants_syscalls() || options.kernel || !extras.empty()) state.tracefs.emplace();
  for (const std::string& name : extras) {
    if (const int error = state.events.add({state.find_extra(name)})) {
      const Obstacle obstacle = explain_refusal(error, kParanoidForTracepoints);
      fail("cannot record --event {}: {}; {}", name, obstacle.reason, obstacle.remedy);
    }
  }
  if (state.wants_syscalls())
    state.syscalls = watches_all_syscalls() ? state.open_syscalls() : Coverage{};
  if (options.kernel) state.kernel = state.open_kernel();
}

Session::~Session() = default;

void Session::prepare(pid_t pid) {
  if (state_->merger) state_->events.prepare(pid);
}

Coverage Session::start(std::span<const pid_t> threads) {
  const int error = state_->merger ? state_->events.start(threads) : 0;
  return error != 0 ? refused(explain_refusal(error, kParanoidForUserSpace))
                    : Coverage{.recorded = true};
}

const Coverage& Session::watch_syscalls(pid_t pid, bool from_exec) {
  if (state_->merger && state_->options.syscalls == Options::Syscalls::kOnDemand) {
    state_->syscalls = state_->add_syscalls(pid, from_exec);
  }
  return state_->syscalls;
}

bool Session::watches_all_syscalls() const {
  return state_->options.syscalls == Options::Syscalls::kAlways;
}

const Coverage& Session::syscalls() const { return state_->syscalls; }
const Coverage& Session::kernel() const { return state_->kernel; }
const Coverage& Session::parties() const { return state_->parties; }
bool Session::has_missed_parties() const {
  return state_->merger && state_->merger->has_missed_parties();
}
bool Session::follows_threads() const { return state_->merger.has_value(); }

uint64_t Session::drain(uint64_t until_ns, std::vector<Event>& out) {
  if (!state_->merger) return until_ns;
  const size_t first = out.size();
  const uint64_t reached = state_->merger->drain(until_ns, out);
  state_->consider_widening(std::span(out).subspan(first), until_ns);
  return reached;
}

uint64_t Session::finish() {
  if (!state_->merger) return 0;
  Merger& merger = *state_->merger;
  state_->events.disable();
  const uint64_t lost = merger.discard();
  for (size_t ring = 0; ring < state_->rings; ++ring) {
    if (merger.may_hide_loss(ring)) state_->events.nudge(ring);
  }
  return lost + merger.discard();
}

bool Session::may_have_closed(uint32_t pid, int descriptor, uint64_t since_ns) {
  return !state_->merger || state_->merger->may_have_closed(pid, descriptor, since_ns);
}

}  // namespace sonde::kernel
