#include "target/recording.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "trace/chunk.h"

namespace sonde::target {
namespace {

using capture::Reducer;

class Recording final : public capture::Observer {
 public:
  Recording(const remote::Record& order, Host& host) : host_(host) {
    if (order.slow_rules.empty() && !order.last) {
      host.allow_backlog();
      stream_.emplace([this](Bytes bytes) { send(bytes); }, trace::Writer::Opening::kContinued);
      return;
    }
    reducer_.emplace(Reducer::Options{
        .rules = order.slow_rules,
        .last = order.last,
        .rule_of =
            [&host, has_rules = !order.slow_rules.empty()](const trace::Site& site) {
              return has_rules ? host.rule_of(site) : std::nullopt;
            },
        .store = [this](auto purpose, const auto& trace) { store(purpose, trace); }});
  }

  [[nodiscard]] bool reduces() const { return reducer_.has_value(); }
  trace::Writer& writer() { return stream_ ? *stream_ : *reducer_; }
  void finish(const trace::End& end) { stream_ ? stream_->flush() : reducer_->finish(end); }

  void started() override {
    host_.send(remote::Started{});
    if (reducer_) reducer_->start_checkpoints();
  }
  void waits_for_descendants() override { host_.send(remote::WaitsForDescendants{}); }
  void waits_for_program() override {
    writer().flush();
    host_.send(remote::WaitsForProgram{});
  }
  bool must_stop() override {
    return host_.wants_no_more() || (reducer_ && reducer_->has_failed());
  }
  bool is_backed_up() override { return stream_ ? host_.is_backed_up() : reducer_->is_behind(); }
  void stopped(const trace::End& end) override {
    // Nobody waits for the program's status, and an orderly end would leave a process that lingers.
    if (host_.is_gone()) _exit(0);
    writer().flush();
    host_.send(remote::Stopped{end});
  }
  void snapshot(Ticks now) override {
    reducer_ ? reducer_->snapshot() : host_.send(remote::Snapshot{now});
  }

 private:
  void send(Bytes bytes) { host_.send(remote::Chunks{{bytes.begin(), bytes.end()}}); }

  void store(Reducer::Purpose purpose, const Reducer::WriteTrace& write_trace) {
    host_.send(remote::ReducedBegins{purpose});
    size_t header = sizeof(trace::FileHeader);  // The host writes its own.
    write_trace([&](Bytes bytes) { send(bytes.subspan(std::exchange(header, 0))); });
    host_.send(remote::ReducedEnds{});
  }

  Host& host_;
  std::optional<trace::Writer> stream_;
  std::optional<Reducer> reducer_;
};

}  // namespace

trace::End record(const remote::Record& order, Host& host) {
  if (order.joins_outputs) dup2(STDOUT_FILENO, STDERR_FILENO);
  for (int descriptor = 0; descriptor <= STDERR_FILENO; ++descriptor) {
    if ((order.closed_streams >> descriptor & 1) != 0) fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  }
  Recording recording(order, host);
  capture::Options options = order.options;
  options.spares_memory = recording.reduces();
  const trace::End end = capture::capture(options, host, recording.writer(), recording);
  // The program has ended, and a second Ctrl-C must not cost its trace.
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2}) {
    signal(number, SIG_IGN);
  }
  host.send(host.link_use());
  recording.finish(end);
  return end;
}

}  // namespace sonde::target
