// The statistics of every call, kept while recording, from which all tables and trees can be made.
//
// It is a visitor of the stack machine, one machine to a thread. An entry does one lookup, by its
// site and its parent's context, which finds a Path; that points to all else that a call touches.
// A context is a chain of functions, not of sites, or two sites in a recursion would double the
// tree at each level. Histograms are large, so all paths with one site and caller share theirs.
//
// Memory is bounded in two ways, and neither loses a call. When the paths run out, a call's context
// is only its caller. When there are too many threads, the rest share one set of tables.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

#include "base/thrift.h"
#include "calls/durations.h"
#include "calls/machine.h"
#include "calls/starts.h"
#include "capture/slow_calls.h"
#include "trace/estimator.h"
#include "trace/writer.h"

namespace sonde::capture {

class Statistics : public calls::Visitor {
  struct Path;

 public:
  struct Limits {
    size_t paths = on_host_or_board(1 << 19, 1 << 14);
    // Beyond this, only the first few threads get more.
    size_t histograms = on_host_or_board(1 << 15, 1 << 11);
    size_t threads = 1024;
  };

  Statistics(Limits limits, SlowCalls& slow_calls);

  void set_clock(const trace::Clock& clock);
  // `rule` is the one of --keep-slow that names it.
  void add(const trace::Site& site, std::optional<size_t> rule);

  struct Outcome {
    std::vector<trace::SiteCount> calls;
    std::vector<trace::SiteId> stack;
    bool is_named = false;  // The thread is new, and write() may name it.
  };
  Outcome add(const trace::EventBuffer& events);
  void end_thread(trace::ThreadId thread);

  // When the oldest call that a rule names began, if one is open.
  [[nodiscard]] std::optional<Ticks> watched_since() const;
  [[nodiscard]] const calls::SiteRoles& roles() const { return roles_; }
  [[nodiscard]] uint64_t pooled_threads() const { return pooled_threads_; }

  // As if all threads ended now. Returns the open calls that a rule names.
  std::vector<WatchedCall> write(Ticks now, trace::Writer& writer);

  // For the machine.
  struct Data {
    Path* path;  // Null at the bottom.
    uint32_t context;
    uint64_t probes_of_children;
    Ticks start;
  };
  void enter(Data& call, const Data& parent, const calls::Entry& entry);
  void leave(const Data& call, Data& parent, const calls::Exit& exit);

 private:
  using Caller = std::optional<trace::SiteId>;
  static constexpr uint32_t kNoRule = UINT32_MAX;

  struct Lengths {
    calls::Durations corrected;
    calls::Durations raw;
    uint64_t pauses = 0;
    calls::Durations with_pauses;
    calls::Durations stalled;

    void add_paused(uint64_t ticks, uint64_t pause);
    [[nodiscard]] trace::CallLengths record(trace::ThreadId thread, Caller caller,
                                            trace::SiteId site) const {
      return {thread,
              caller,
              site,
              corrected.spread(),
              raw.spread(),
              pauses,
              with_pauses.spread(),
              stalled.spread()};
    }
  };
  struct Starts {
    calls::Starts times;
    uint64_t pauses = UINT64_MAX;  // Of its thread, up to the latest.
    uint64_t longest_pause = 0;
  };
  struct Tables {
    trace::ThreadId thread = trace::kThreadPool;
    uint32_t root = 0;    // The context at the bottom of its stacks.
    bool is_few = false;  // One of the first, which are never pooled.
    calls::ThreadTimes times;
    std::map<std::pair<Caller, trace::SiteId>, Lengths> lengths;
    std::map<trace::SiteId, Starts> starts;
    std::map<trace::SiteId, uint32_t> loose_contexts;  // For calls whose path is not known.
  };
  struct Context {
    Tables* tables = nullptr;
    Caller function;  // None at a root.
    bool is_loose = false;
  };
  struct Path {
    uint64_t calls = 0;
    trace::CallTimes corrected;
    trace::CallTimes probes;
    Lengths* lengths = nullptr;
    Starts* starts = nullptr;
    uint64_t untimed_calls = 0;
    trace::SiteId function = 0;  // Its first site.
    uint32_t rule = kNoRule;
    uint32_t context = 0;
    uint32_t parent = 0;
    trace::SiteId site = 0;
  };
  struct Slot {
    uint64_t key = 0;  // 0 if free.
    Path* path = nullptr;
  };
  struct SiteState {
    uint32_t calls = 0;  // In the present chunk.
    uint32_t open = 0;   // Of a function, in the present thread.
    trace::SiteId function = 0;
    uint32_t rule = kNoRule;
    calls::Probing probing = calls::Probing::kNone;
  };
  struct Thread {
    Thread(Statistics& visitor, Tables& own)
        : machine(visitor.roles_, visitor, visitor.accounts_), tables(&own) {}

    calls::Machine<Statistics> machine;
    Tables* tables;
    size_t watched = 0;   // Its open calls that a rule names,
    Ticks watched_since;  // and when the first began.
  };

  Tables& tables_for_new(trace::ThreadId thread);
  void estimate();
  void switch_to(Thread& thread);
  [[nodiscard]] size_t first_slot(uint64_t key) const;
  Slot& slot_for(uint64_t key);
  Path& find_or_add(uint32_t parent, trace::SiteId site);
  Tables& tables_to_grow(Tables& tables);
  uint32_t loose_context(Tables& tables, trace::SiteId function);
  uint32_t add_context(Context context);
  void leave_watched(const Data& call, Ticks end, std::optional<uint64_t> ticks);
  void write(const Path& path, trace::Writer& writer) const;

  Limits limits_;
  SlowCalls& slow_calls_;
  trace::Clock clock_;
  calls::SiteRoles roles_;
  std::vector<calls::ProbeAccount> accounts_;
  std::vector<SiteState> sites_;
  std::map<std::tuple<std::optional<trace::FunctionRef>, Layer, std::string>, trace::SiteId>
      functions_;

  std::deque<Tables> tables_;  // The first is the pool.
  std::vector<Context> contexts_{1};
  std::unordered_map<uint64_t, uint32_t> context_ids_;  // By parent and function.
  std::deque<Path> paths_;
  std::vector<Slot> slots_;
  unsigned shift_ = 0;
  size_t histograms_ = 0;
  uint64_t pooled_threads_ = 0;

  std::unordered_map<trace::ThreadId, Thread> threads_;
  Thread* thread_ = nullptr;
  trace::ThreadId thread_id_ = 0;
  uint32_t root_ = 0;
  std::vector<trace::SiteId> called_;
  trace::Columns columns_;
  trace::Estimator estimator_;
  uint64_t bare_chunks_ = 0;

  struct Preview {
    trace::Writer& writer;
    std::vector<WatchedCall> open;
  };
  Preview* preview_ = nullptr;
};

}  // namespace sonde::capture
