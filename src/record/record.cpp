#include "record/record.h"

#include "base/error.h"
#include "base/text.h"
#include "capture/capture.h"
#include "record/module_planner.h"
#include "record/output.h"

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
    if (!job_->slow_rules.empty()) when_to_doubt_names_ = steady_clock::now() + kPatienceWithNames;
  }

  void waits_for_descendants() override {
    job_->tell(
        "the program has ended; waiting for the processes that it left. Ctrl-C ends the recording "
        "and leaves them running");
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

}  // namespace

Outcome record(const Job& job) {
  SlowNames names(job.slow_rules);
  const std::unique_ptr<Output> output = make_output(job, names);
  trace::Writer& writer = output->writer();
  ModulePlanner planner(job.selection, writer, &names);
  Progress progress(job, *output, names);
  const trace::End end =
      capture::capture({job.command, job.selection.layers, job.layers_are_required, job.events,
                        job.version, job.kernel_clock},
                       planner, writer, progress);
  PlanningSummary planning = planner.finish();
  const bool is_whole = output->finish(end);
  return {end.wait_status.value_or(0), is_whole, output->is_regular(),
          std::move(planning.warnings)};
}

}  // namespace sonde::record
