#include "record/board.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstring>

#include "base/text.h"
#include "record/bootstrap.h"
#include "record/standard_streams.h"
#include "remote/content.h"

namespace sonde::record {
namespace {

using remote::Notice;
using remote::Stream;

constexpr std::chrono::seconds kLongWait{3};

int signal_pipe = -1;

// Turns signals into bytes, for a poll().
class Signals {
 public:
  Signals() {
    remote::make_nonblocking(pipe_.reader);
    remote::make_nonblocking(pipe_.writer);
    signal_pipe = pipe_.writer.get();
    for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGTSTP}) {
      const auto old = old_.emplace_back(number, signal(number, note)).second;
      if (number == SIGHUP && old == SIG_IGN) signal(number, old);  // Under nohup.
    }
    old_.emplace_back(SIGPIPE, signal(SIGPIPE, SIG_IGN));
    signal(SIGXFSZ, SIG_IGN);  // For good: the trace is closed after us.
  }
  ~Signals() {
    for (const auto& [number, handler] : old_) signal(number, handler);
  }
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;

  [[nodiscard]] const Descriptor& bytes() const { return pipe_.reader; }

  static void note(int number) {
    const int error = errno;
    const auto byte = static_cast<char>(number);
    [[maybe_unused]] const ssize_t size = write(signal_pipe, &byte, 1);
    errno = error;
  }

  static void suffer(int number) {
    signal(number, SIG_DFL);
    raise(number);
    signal(number, note);
  }

 private:
  remote::Pipe pipe_;
  std::vector<std::pair<int, sighandler_t>> old_;
};

}  // namespace

struct Board::State {
  State(const Target& chosen, Tell teller) : target(chosen), tell(std::move(teller)), rsh(chosen) {}

  void serve_link(const std::stop_token& stop) {
    const std::stop_callback wake(stop, [] { Signals::note(0); });
    set_patience(true);
    while (!stop.stop_requested() &&
           !(mux->has_received_all() && (has_ended() || !mux->loss().empty()))) {
      std::array<pollfd, 2> others = {{{signals.bytes().get(), POLLIN}, {rsh.errors(), POLLIN}}};
      mux->turn(others);
      char number = 0;
      if (others[0].revents != 0 && read(others[0].fd, &number, 1) == 1 && number != 0) {
        pass_on(number);
      }
      if (others[1].revents != 0) rsh.hear();
      if (status && WIFSTOPPED(*status)) stop_with_recorder();
    }
    loss = mux->loss();
    lacks_output = mux->was_cut_off(Stream::kOutput) || mux->was_cut_off(Stream::kErrors);
    mux.reset();
  }

  void pass_on(int number) {
    if (is_closing) return Signals::suffer(number);
    mux->notify(Notice::kSignal, number);
    // The program cannot end while the link is stuck, so the user needs another way out.
    if (number != SIGINT || !(is_fetching_slowly || mux->silence() > kLongWait)) return;
    if (std::exchange(has_offered_way_out, true)) return mux->lose("Ctrl-C gave it up");
    tell(fmt::format("still waiting for {}; another Ctrl-C gives it up", target.host));
  }

  void watch_fetching(const remote::ToHost& message) {
    const auto now = std::chrono::steady_clock::now();
    if (std::holds_alternative<remote::PlanWanted>(message)) {
      fetch_start = now;
    } else if (const auto* piece = std::get_if<remote::FilePiece>(&message)) {
      is_fetching_slowly = !piece->packed.empty() && now - fetch_start > kLongWait;
    }
  }

  void set_patience(bool is_limited) {
    const Nanos patience = target.link_timeout.value_or(remote::Mux::kUsualPatience);
    mux->set_patience(patience);
    const int64_t milliseconds = std::min<int64_t>(patience.count() / 1'000'000, UINT32_MAX);
    mux->notify(Notice::kPatience, is_limited ? static_cast<uint32_t>(milliseconds) : 0);
  }

  // The recorder stops when the program does, as after Ctrl-Z, and our shell must see that.
  void stop_with_recorder() {
    status.reset();
    set_patience(false);
    while (!mux->has_sent_all()) mux->turn();
    Signals::suffer(SIGTSTP);
    set_patience(true);
    mux->notify(Notice::kSignal, SIGCONT);
  }

  [[nodiscard]] bool has_ended() const { return status && !WIFSTOPPED(*status); }

  const Target& target;
  Tell tell;
  Signals signals;
  Rsh rsh;
  Descriptor to_board;
  Descriptor from_board;
  std::vector<std::jthread> copiers;
  std::atomic<bool> is_closing = false;
  std::chrono::steady_clock::time_point fetch_start;
  std::atomic<bool> is_fetching_slowly = false;

  // The link thread's, until it has ended.
  std::optional<remote::Mux> mux;
  std::optional<int> status;  // The recorder's.
  std::string loss;
  bool lacks_output = false;
  bool has_offered_way_out = false;
  std::jthread link;
};

Board::Board(const Target& target, Streams streams, const Tell& tell)
    : state_(std::make_unique<State>(target, tell)) {
  State& state = *state_;
  start_recorder(target, state.rsh, state.signals.bytes(), tell);
  remote::Mux& mux = state.mux.emplace(std::move(state.rsh.output), std::move(state.rsh.input),
                                       [&state](Notice notice, uint32_t value) {
                                         if (notice == Notice::kStatus) state.status = value;
                                       });
  remote::Pipe orders;
  remote::Pipe reports;
  mux.send(Stream::kToBoard, std::move(orders.reader));
  mux.receive(Stream::kToHost, std::move(reports.writer));
  state.to_board = std::move(orders.writer);
  state.from_board = std::move(reports.reader);
  if (streams == Streams::kPassed) {
    state.copiers = connect_standard_streams(mux, tell);
  } else {
    mux.send(Stream::kInput, remote::Pipe().reader);
    for (const Stream stream : {Stream::kOutput, Stream::kErrors}) {
      mux.receive(stream, remote::Pipe().writer);
    }
  }
  state.link = std::jthread([&state](const std::stop_token& stop) { state.serve_link(stop); });
}

Board::~Board() = default;

void Board::send(const remote::ToBoard& message) {
  std::string bytes;
  remote::encode(message, bytes);
  try {
    write_all(state_->to_board.get(), remote::bytes_of(bytes), "to the board");
  } catch (const Error&) {  // receive() knows more.
  }
}

void Board::stop_sending() { state_->to_board = {}; }

remote::ToHost Board::receive() {
  State& state = *state_;
  const std::string& host = state.target.host;
  std::optional<remote::ToHost> message = remote::read_from_board(state.from_board);
  if (!message) {
    close();
    if (!state.has_ended()) {
      fail("the link to {} was lost: {}{}", host, state.loss, state.rsh.take_words());
    }
    if (!WIFSIGNALED(*state.status)) fail("the recorder on {} ended early", host);
    const int number = WTERMSIG(*state.status);
    fail("the recorder on {} was ended by a signal: {}{}", host, strsignal(number),
         number == SIGKILL ? ". The board may be out of memory" : "");
  }
  if (const auto* failure = std::get_if<remote::Failure>(&*message)) {
    close();
    constexpr size_t kMostText = 2000;
    const std::string text = fmt::format("on {}: {}", host, failure->text.substr(0, kMostText));
    const int status = failure->launch_status.value_or(0);
    if (status == 126 || status == 127) throw NotRun(text, status);
    throw Error(text);
  }
  state.watch_fetching(*message);
  return std::move(*message);
}

void Board::close() {
  State& state = *state_;
  state.is_closing = true;
  state.from_board = {};
  if (state.link.joinable()) state.link.join();
  state.copiers.clear();
  state.rsh.end();
}

void Board::check_output() const {
  if (!state_->lacks_output) return;
  fail(
      "the link to {} was lost: {}\nThe trace is whole, but the program's output may lack its end.",
      state_->target.host, state_->loss);
}

capture::Diagnosis diagnose(const Target& target, const Tell& tell) {
  Board board(target, Board::Streams::kKept, tell);
  board.send(remote::Diagnose{});
  remote::ToHost answer = board.receive();
  board.close();
  auto* diagnosis = std::get_if<capture::Diagnosis>(&answer);
  if (diagnosis == nullptr ||
      !std::ranges::equal(diagnosis->layers, kLayers, {}, &trace::LayerState::layer) ||
      std::ranges::any_of(diagnosis->checks, [](const capture::Check& check) {
        return check.state > capture::Check::State::kMissing;
      })) {
    fail("the recorder on {} gave no diagnosis", target.host);
  }
  const auto make_printable = [](auto&... texts) { ((texts = printable(texts)), ...); };
  for (trace::LayerState& layer : diagnosis->layers) make_printable(layer.reason, layer.remedy);
  for (capture::Check& check : diagnosis->checks) {
    make_printable(check.name, check.found, check.remedy);
  }
  return std::move(*diagnosis);
}

}  // namespace sonde::record
