#include "record/output.h"

#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "capture/worker.h"
#include "record/trace_file.h"
#include "remote/content.h"

namespace sonde::record {
namespace {

using capture::Reducer;

// trace.1.sonde, trace.2.sonde, and so on. It never replaces a file.
std::string name_snapshot(const std::string& output, bool is_regular) {
  constexpr std::string_view kSuffix = ".sonde";
  std::string_view stem = is_regular ? std::string_view(output) : "trace";
  if (stem.ends_with(kSuffix)) stem.remove_suffix(kSuffix.size());
  for (size_t number = 1;; ++number) {
    std::string name = fmt::format("{}.{}{}", stem, number, kSuffix);
    if (access(name.c_str(), F_OK) != 0) return name;
  }
}

// The file appears whole or not at all.
void save(const std::string& path, const Reducer::WriteTrace& write_trace, bool spares_disk) {
  TraceFile file(path);
  write_trace([&](Bytes bytes) {
    if (!spares_disk || !file.is_short_of_space()) file.write(bytes);
  });
  if (spares_disk && file.is_short_of_space()) fail("the disk that holds {} is nearly full", path);
  file.take_name();
  if (file.has_failed()) throw Error(file.failure());
}

void save_snapshot(const Job& job, bool is_regular, const Reducer::WriteTrace& write_trace) {
  const std::string name = name_snapshot(job.output, is_regular);
  try {
    save(name, write_trace, true);
    job.tell(fmt::format("saved a snapshot to {}", name));
  } catch (const Error& error) {
    job.tell(fmt::format("no snapshot was saved: {}", error.what()));
  }
}

class FullOutput final : public Output {
 public:
  explicit FullOutput(const Job& job)
      : job_(job), file_(job.output), writer_([this](Bytes bytes) { file_.write(bytes); }) {
    writer_.flush();
    if (file_.has_failed()) fail("{}\nChoose another file with -o.", file_.failure());
  }

  trace::Writer& writer() override { return writer_; }
  void started() override { file_.take_name(); }
  [[nodiscard]] bool is_regular() const override { return file_.is_regular(); }

  void snapshot(Ticks now) override {
    if (!is_regular()) {
      return job_.tell(
          "no snapshot was saved: the trace goes to a pipe or a device, which cannot be read back. "
          "Record to a file, or with --last");
    }
    copier_.post([this, now, size = file_.size()] {
      save_snapshot(job_, true, [&](const trace::Writer::Sink& sink) {
        file_.read_back(size, sink);
        trace::Writer ending(sink, trace::Writer::Opening::kContinued);
        ending.add(trace::snapshot_note());
        ending.finish({now});
      });
    });
  }

  bool must_stop() override {
    if (file_.has_failed() && !std::exchange(told_of_failure_, true)) {
      job_.tell(fmt::format(
          "{}. The recording stops here, and what was written can be read. The program is not "
          "affected. Make room, choose another file with -o, or trace less with --only or --skip",
          file_.failure()));
    }
    return told_of_failure_ || file_.is_short_of_space();
  }

  // The trace gets an end at once, since the program may run for days.
  void stopped(const trace::End& end) override {
    if (file_.has_failed()) return;
    const std::string remedy = "make room, or record with --keep-slow or --last, which are bounded";
    job_.tell(fmt::format(
        "the disk that holds {} is nearly full, so the recording ends here. The program runs on, "
        "untraced. For all of the run, {}",
        job_.output, remedy));
    writer_.add(trace::Note{trace::Note::Weight::kGap, "the rest of the run",
                            "the recording ended because the disk was nearly full", remedy});
    writer_.finish(end);
  }

  void append(std::string_view chunks) override {
    writer_.flush();
    file_.write(remote::bytes_of(chunks));
  }

  bool finish(const std::optional<trace::End>& end) override {
    end ? writer_.finish(*end) : writer_.flush();
    copier_.wait();
    must_stop();
    return !file_.has_failed();
  }

 private:
  const Job& job_;
  TraceFile file_;
  trace::Writer writer_;
  bool told_of_failure_ = false;
  capture::Worker copier_;
};

// A reduced trace replaces the one before it.
class ReducedFile {
 public:
  explicit ReducedFile(const Job& job) : job_(job), stream_(std::in_place, job.output) {
    if (stream_->is_regular()) stream_.reset();
  }

  [[nodiscard]] bool is_regular() const { return !stream_; }

  void store(Reducer::Purpose purpose, const Reducer::WriteTrace& write_trace) {
    if (purpose == Reducer::Purpose::kSnapshot) {
      return save_snapshot(job_, is_regular(), write_trace);
    }
    if (stream_) {
      write_trace([&](Bytes bytes) { stream_->write(bytes); });
      if (stream_->has_failed()) throw Error(stream_->failure());
      return;
    }
    if (purpose == Reducer::Purpose::kFinal) return save(job_.output, write_trace, false);
    try {
      save(job_.output, write_trace, true);
    } catch (const Error& error) {
      if (std::exchange(told_of_failure_, true)) return;
      job_.tell(fmt::format("{}. The recording goes on in memory; make room before it ends",
                            error.what()));
    }
  }

 private:
  const Job& job_;
  std::optional<TraceFile> stream_;  // A pipe or a device, which gets only the final trace.
  bool told_of_failure_ = false;
};

class BoundedOutput : public Output {
 public:
  explicit BoundedOutput(const Job& job) : job_(job), file_(job) {}

  [[nodiscard]] bool is_regular() const final { return file_.is_regular(); }
  void stopped(const trace::End& /*end*/) final {
    job_.tell("the recording has failed. The program runs on, untraced");
  }

 protected:
  const Job& job_;
  ReducedFile file_;
};

class ReducedHere final : public BoundedOutput {
 public:
  ReducedHere(const Job& job, SlowNames& names)
      : BoundedOutput(job),
        reducer_(
            {.rules = job.slow_rules,
             .last = job.last,
             .rule_of = [&names](const trace::Site& site) { return names.rule_of(site); },
             .store = [this](auto purpose, const auto& trace) { file_.store(purpose, trace); }}) {}

  trace::Writer& writer() override { return reducer_; }
  void started() override {
    if (is_regular()) reducer_.start_checkpoints();
  }
  void snapshot(Ticks /*now*/) override { reducer_.snapshot(); }
  bool must_stop() override { return reducer_.has_failed(); }

  bool finish(const std::optional<trace::End>& end) override {
    reducer_.finish(end.value());
    return true;
  }

 private:
  Reducer reducer_;
};

// Each trace is the host's own records, of modules and source lines, and then the board's chunks.
class ReducedOnBoard final : public BoundedOutput {
 public:
  using BoundedOutput::BoundedOutput;

  trace::Writer& writer() override { return writer_; }
  void started() override {}
  void snapshot(Ticks /*now*/) override {}
  bool must_stop() override { return false; }

  void replace(Reducer::Purpose purpose, std::string&& chunks) override {
    if (purpose == Reducer::Purpose::kSnapshot) return store(purpose, chunks);
    latest_ = std::move(chunks);
    if (purpose == Reducer::Purpose::kCheckpoint && is_regular()) store(purpose, latest_);
  }

  bool finish(const std::optional<trace::End>& /*end*/) override {
    store(Reducer::Purpose::kFinal, latest_);
    return true;
  }

 private:
  void store(Reducer::Purpose purpose, std::string_view chunks) {
    writer_.flush();
    file_.store(purpose, [&](const trace::Writer::Sink& sink) {
      sink(own_);
      sink(remote::bytes_of(chunks));
    });
  }

  std::vector<uint8_t> own_;
  std::string latest_;
  trace::Writer writer_{
      [this](Bytes bytes) { own_.insert(own_.end(), bytes.begin(), bytes.end()); }};
};

}  // namespace

void Output::append(std::string_view /*chunks*/) {
  fail("the board sent a trace that is not reduced");
}

void Output::replace(Reducer::Purpose /*purpose*/, std::string&& /*chunks*/) {
  fail("the board sent a trace that is reduced");
}

std::unique_ptr<Output> make_output(const Job& job, SlowNames& names) {
  if (job.slow_rules.empty() && !job.last) return std::make_unique<FullOutput>(job);
  if (job.target.host.empty()) return std::make_unique<ReducedHere>(job, names);
  return std::make_unique<ReducedOnBoard>(job);
}

}  // namespace sonde::record
