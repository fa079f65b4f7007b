#include "record/record.h"

#include "base/error.h"
#include "capture/capture.h"
#include "record/module_planner.h"
#include "record/trace_file.h"

namespace sonde::record {
namespace {

class Progress final : public capture::Observer {
 public:
  Progress(const Job& job, TraceFile& file) : job_(&job), file_(&file) {}

  void started() override { file_->take_name(); }

  void waits_for_descendants() override {
    job_->tell(
        "the program has ended; waiting for the processes that it left. Ctrl-C ends the recording "
        "and leaves them running");
  }

  bool must_stop() override {
    if (file_->has_failed() && !std::exchange(told_, true)) {
      job_->tell(fmt::format(
          "{}. The recording stops here, and what was written can be read. The program is not "
          "affected. Make room, choose another file with -o, or trace less with --only or --skip",
          file_->failure()));
    }
    return told_;
  }

 private:
  const Job* job_;
  TraceFile* file_;
  bool told_ = false;
};

}  // namespace

Outcome record(const Job& job) {
  TraceFile file(job.output);
  trace::Writer writer([&](Bytes bytes) { file.write(bytes); });
  ModulePlanner planner(job.selection, writer);
  writer.flush();
  if (file.has_failed()) fail("{}\nChoose another file with -o.", file.failure());

  Progress progress(job, file);
  const trace::End end = capture::capture(
      {job.command, job.selection.layers, job.layers_are_required, job.events, job.version},
      planner, writer, progress);
  PlanningSummary planning = planner.finish();
  writer.finish(end);
  return {end.wait_status.value_or(0), !progress.must_stop(), file.is_regular(),
          std::move(planning.warnings)};
}

}  // namespace sonde::record
