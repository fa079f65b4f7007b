#include "capture/reducer.h"

#include <sys/wait.h>

#include <algorithm>
#include <array>

#include "capture/excerpt_writer.h"
#include "capture/worker.h"

namespace sonde::capture {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

constexpr Nanos kCheckpointPeriod = 1s;
constexpr int kWorkPerCheckpoint = 20;       // They take this fraction of the time at most,
constexpr Nanos kTimePerStoredByte = 500ns;  // and 2 MB a second of the disk.
constexpr size_t kMostProcessEnds = 4096;

}  // namespace

struct Reducer::State {
  explicit State(Options chosen)
      : options(std::move(chosen)),
        history(options.most_recent_bytes),
        slow_calls(options.rules, history, options.most_kept_bytes),
        statistics(options.limits, slow_calls) {}

  [[nodiscard]] Ticks before(Ticks time, Nanos span) const {
    const double ticks = static_cast<double>(span.count()) / clock.ns_per_tick;
    return ticks < static_cast<double>(time.value) ? time - static_cast<uint64_t>(ticks) : Ticks{};
  }
  // Even without --last, the end is kept, which shows what led to a crash. It is the program's end,
  // however late the recorder learns of it.
  [[nodiscard]] Ticks start_of_last() const {
    return before(history.all_have_ended() ? history.latest() : now,
                  options.last.value_or(SlowCalls::kLeadIn));
  }

  void add(const trace::EventBuffer& events) {
    Statistics::Outcome outcome = statistics.add(events);
    if (outcome.is_named) named[events.thread()] = history.life(events.thread());
    history.add(events, std::move(outcome.calls), std::move(outcome.stack));
  }

  void add(const trace::ProcessEnd& end) {
    if (process_ends.size() == kMostProcessEnds) {
      if (!end.wait_status || !WIFSIGNALED(*end.wait_status)) return;
      process_ends.erase(process_ends.begin());
    }
    process_ends[end.pid] = end;
  }

  void reach(Ticks time) {
    now = time;
    const Ticks needed = std::min(slow_calls.reach(now), statistics.watched_since().value_or(now));
    history.forget_before(std::min(before(needed, SlowCalls::kLeadIn), start_of_last()));

    const auto start = steady_clock::now();
    if (!next_checkpoint || start < *next_checkpoint) return;
    const size_t bytes = store(Purpose::kCheckpoint, std::nullopt);
    next_checkpoint = start + std::max<Nanos>({kCheckpointPeriod,
                                               (steady_clock::now() - start) * kWorkPerCheckpoint,
                                               kTimePerStoredByte * static_cast<int64_t>(bytes)});
  }

  size_t store(Purpose purpose, const std::optional<trace::End>& end) {
    now = std::max({now, history.latest(), end ? end->time : now});
    size_t size = 0;
    options.store(purpose, [&](const Sink& sink) {
      const auto counting = [&](Bytes bytes) {
        size += bytes.size();
        sink(bytes);
      };
      flush_lasting();
      std::unique_lock lock(mutex);
      const std::vector<uint8_t> opening = lasting;
      lock.unlock();
      counting(opening);
      trace::Writer writer(counting, Opening::kContinued);
      write_state(writer);
      if (purpose == Purpose::kSnapshot) writer.add(trace::snapshot_note());
      end ? writer.finish(*end) : writer.flush();
    });
    return size;
  }

  void write_state(trace::Writer& writer) {
    // First, so that even a trace that is cut short says that it is reduced.
    writer.add(trace::Reduction{});
    writer.add(clock);
    for (const auto& [pid, end] : process_ends) writer.add(end);
    for (const trace::Loss& loss : losses) {
      if (loss.events > 0) writer.add(loss);
    }
    SlowCalls::Choice choice = slow_calls.choice(now, statistics.write(now, writer));
    writer.add(trace::Reduction{choice.rules,
                                static_cast<uint64_t>(options.last.value_or(0ns).count()),
                                statistics.pooled_threads()});

    const Excerpt last = history.excerpt({start_of_last(), now + 1});
    choice.excerpts.push_back(&last);
    write_excerpts(choice.excerpts, named, now, statistics.roles(), writer);
    if (statistics.pooled_threads() == 0) return;
    writer.add(trace::Thread{.id = trace::kThreadPool, .name = "pooled threads"});
    trace::EventBuffer events(trace::kThreadPool, now);
    events.put(trace::Op::kMark, now);
    writer.write(events);
  }

  // The file's header, and the records that grow with the program's code and not with time.
  std::mutex mutex;
  std::vector<uint8_t> lasting;
  std::function<void()> flush_lasting;

  // The rest is the worker's.
  Options options;
  History history;
  SlowCalls slow_calls;
  Statistics statistics;
  Lives named;
  trace::Clock clock;
  Ticks now;
  std::map<uint32_t, trace::ProcessEnd> process_ends;
  std::array<trace::Loss, kLayers.size()> losses;
  std::optional<steady_clock::time_point> next_checkpoint;
  Worker worker;  // Ends first.
};

Reducer::Reducer(Options options) : Reducer(std::make_unique<State>(std::move(options))) {}

Reducer::Reducer(std::unique_ptr<State> state)
    : Writer([&state = *state](Bytes bytes) {
        const std::scoped_lock lock(state.mutex);
        state.lasting.insert(state.lasting.end(), bytes.begin(), bytes.end());
      }),
      state_(std::move(state)) {
  state_->flush_lasting = [this] { flush(); };
}

Reducer::~Reducer() = default;

void Reducer::add(const trace::Clock& record) {
  state_->worker.post([&state = *state_, record] {
    state.clock = record;
    state.statistics.set_clock(record);
    state.slow_calls.set_clock(record);
  });
}

void Reducer::add(const trace::Site& record) {
  Writer::add(record);
  state_->worker.post(
      [&state = *state_, record] { state.statistics.add(record, state.options.rule_of(record)); });
}

void Reducer::add(const trace::Thread& record) {
  state_->worker.post([&state = *state_, record] { state.history.describe(record); });
}

void Reducer::add(const trace::ProcessEnd& record) {
  state_->worker.post([&state = *state_, record] { state.add(record); });
}

void Reducer::add(const trace::Loss& record) {
  state_->worker.post([&state = *state_, record] {
    trace::Loss& sum = state.losses[static_cast<size_t>(std::min(record.layer, Layer::kKernel))];
    sum = {record.layer, sum.events + record.events, record.time};
  });
}

void Reducer::write(trace::EventBuffer& events) {
  if (events.size() == 0) return;
  state_->worker.post([&state = *state_, copy = events.compact()] { state.add(copy); },
                      events.bytes());
  events.clear();
}

void Reducer::end_thread(trace::ThreadId thread) {
  state_->worker.post([&state = *state_, thread] {
    state.statistics.end_thread(thread);
    state.history.end_thread(thread);
  });
}

void Reducer::reach(Ticks time) {
  state_->worker.post([&state = *state_, time] { state.reach(time); });
}

void Reducer::start_checkpoints() {
  state_->worker.post([&state = *state_] { state.next_checkpoint = steady_clock::now(); });
}

void Reducer::snapshot() {
  state_->worker.post(
      [&state = *state_] { state.store(Purpose::kSnapshot, trace::End{state.now}); });
}

void Reducer::finish(const trace::End& record) {
  state_->worker.post([&state = *state_, record] { state.store(Purpose::kFinal, record); });
  state_->worker.wait();
}

bool Reducer::has_failed() const { return state_->worker.has_failed(); }
bool Reducer::is_behind() const { return state_->worker.is_behind(); }

}  // namespace sonde::capture
