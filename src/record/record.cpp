#include "record/record.h"

#include <algorithm>
#include <iterator>

#include "base/duration.h"
#include "base/error.h"
#include "base/text.h"
#include "capture/capture.h"
#include "inject/launch.h"
#include "record/board.h"
#include "record/board_capture.h"
#include "record/caller.h"
#include "record/module_planner.h"
#include "record/output.h"
#include "record/standard_streams.h"
#include "symbols/board_cache.h"

namespace sonde::record {
namespace {

using std::chrono::steady_clock;

constexpr std::chrono::seconds kPatienceWithNames{2};

class Progress final : public capture::Observer {
 public:
  Progress(const Job& job, Output& output, const SlowNames& names)
      : job_(&job), output_(&output), names_(&names) {}

  void started() override {
    output_->started();
    if (job_->pid != 0) {
      job_->tell(fmt::format(
          "recording process {} {}", job_->pid,
          job_->duration ? "for " + format_duration(job_->duration->count()) : "until Ctrl-C"));
    }
    if (!job_->slow_rules.empty()) when_to_doubt_names_ = steady_clock::now() + kPatienceWithNames;
  }

  void waits_for_descendants() override {
    job_->tell(
        "the program has ended; waiting for the processes that it left. Ctrl-C ends the recording "
        "and leaves them running");
  }

  void waits_for_program() override {
    job_->tell("the recording has ended; waiting for the program, which runs on untraced");
  }

  bool must_stop() override {
    if (when_to_doubt_names_ && steady_clock::now() > *when_to_doubt_names_) doubt_names();
    return output_->must_stop();
  }
  void stopped(const trace::End& end) override { output_->stopped(end); }
  void snapshot(Ticks now) override { output_->snapshot(now); }

 private:
  // A library may still bring the name, but nobody should learn of a typo only after hours.
  void doubt_names() {
    when_to_doubt_names_.reset();
    for (const SelectionMatcher::Pattern& pattern : names_->unknown()) {
      const std::string& near = pattern.near.best();
      job_->tell(fmt::format("--keep-slow {} matches nothing so far{}",
                             shell_word(pattern.name.text()),
                             near.empty() ? "" : fmt::format(". Did you mean `{}`?", near)));
    }
    for (const trace::Note& note : names_->untraced_notes()) {
      job_->tell(fmt::format("{}: {}", note.what, note.reason));
    }
  }

  const Job* job_;
  Output* output_;
  const SlowNames* names_;
  std::optional<steady_clock::time_point> when_to_doubt_names_;
};

capture::Options options_of(const Job& job) {
  return {job.command, job.selection.layers, job.layers_are_required, job.events, job.version,
          job.kernel_clock, job.selection.syscall_tracepoints, job.pid, job.duration,
          job.as_caller ? caller() : std::nullopt,
          // The functions that --only names are always timed, and it leaves no others.
          job.timing == trace::Timing::kAdaptive && !job.selection.only.empty()
              ? trace::Timing::kEvery
              : job.timing};
}

// Gives no end if the recording broke off, and has then told why.
std::optional<trace::End> follow(const Job& job, Board& board, const BoardCapture::Parts& parts,
                                 std::vector<trace::Note>& warnings) {
  BoardCapture capture(parts);
  try {
    while (!capture.end()) {
      capture.take(board.receive());
      if (parts.observer.must_stop()) board.stop_sending();
    }
  } catch (const Error& error) {
    if (!capture.has_started()) throw;
    for (const std::string_view line : split(error.what(), '\n')) job.tell(std::string(line));
    job.tell(fmt::format("the trace so far is in {}. The program is left running, untraced",
                         job.output));
    parts.output.writer().add(trace::Note{trace::Note::Weight::kGap, "the rest of the run",
                                          std::string(split(error.what(), '\n')[0])});
  }
  if (const auto& note = capture.link_note())
    parts.output.writer().add(warnings.emplace_back(*note));
  return capture.end();
}

}  // namespace

Outcome record(const Job& job) try {
  SlowNames names(job.slow_rules);
  const std::unique_ptr<Output> output = make_output(job, names);
  trace::Writer& writer = output->writer();
  ModulePlanner planner(job.selection, writer, &names, symbols::cache_folder("plans"));
  Progress progress(job, *output, names);
  std::vector<trace::Note> warnings;
  std::optional<Board> board;
  std::optional<trace::End> end;
  if (job.target.host.empty()) {
    end = capture::capture(options_of(job), planner, writer, progress);
  } else {
    BoardFiles files(job.target.host, job.selection.symbols);
    const remote::Record order{options_of(job), job.slow_rules, job.last, are_outputs_joined(),
                               closed_streams()};
    board.emplace(job.target, Board::Streams::kPassed, job.tell).send(order);
    end = follow(job, *board,
                 {planner, names, *output, progress, files,
                  [&](const remote::ToBoard& answer) { board->send(answer); }},
                 warnings);
  }
  std::ranges::move(planner.finish().warnings, std::back_inserter(warnings));
  const bool is_whole = output->finish(end) && end;
  if (board && end) {
    board->close();
    board->check_output();
  }
  return {end ? end->wait_status.value_or(0) : 0, is_whole, output->is_regular(),
          std::move(warnings)};
} catch (const inject::LaunchError& error) {
  throw NotRun(error.what(), error.status);
}

}  // namespace sonde::record
