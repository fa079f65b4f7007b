#include "report/summary.h"

#include <sys/wait.h>

#include <set>

#include "analyze/coverage.h"
#include "analyze/overhead.h"
#include "base/duration.h"
#include "base/text.h"
#include "report/caveats.h"
#include "report/layout.h"

namespace sonde::report {

void print_summary(Output& out, const trace::Contents& contents, const std::string& path) {
  uint64_t events = 0;
  Ticks first{UINT64_MAX};
  Ticks last;
  std::set<uint32_t> processes;
  for (const trace::ThreadEvents& thread : contents.threads) {
    for (const trace::EventChunk& chunk : thread.chunks) events += chunk.count;
    first = std::min(first, thread.start());
    last = std::max(last, thread.last());
    if (thread.id != trace::kThreadPool) processes.insert(thread.pid);
  }
  const double ns =
      last > first ? static_cast<double>(last - first) * contents.clock.ns_per_tick : 0;
  std::string line = fmt::format(
      "{} {} in {}, from {}", contents.reduced ? "kept" : "recorded", count_of(events, "event"),
      format_duration(static_cast<uint64_t>(ns)), count_of(contents.thread_count(), "thread"));
  if (processes.size() > 1) line += fmt::format(" in {} processes", with_commas(processes.size()));
  out.print("sonde: {}, to {} ({})\n", line, printable(path), count_of(contents.file_size, "byte"));

  const analyze::FunctionCounts functions = analyze::coverage_of(contents).functions;
  if (functions.found > 0 && contents.layers[static_cast<size_t>(Layer::kUser)].recorded) {
    out.print("       traced {} of {}; {} skipped{}\n", with_commas(functions.traced),
              count_of(functions.found, "function"), with_commas(functions.skipped.size()),
              functions.excluded == 0
                  ? ""
                  : fmt::format(", {} left out as asked", with_commas(functions.excluded)));
  }
  if (const auto status = contents.end ? contents.end->wait_status : std::nullopt;
      status && WIFSIGNALED(*status)) {
    out.print("       the program was killed by {}; the report shows where\n",
              signal_name(WTERMSIG(*status)));
  }
  print_caveats(out, Format::kText, contents);
}

void print_overhead(Output& out, const trace::Reader& reader) {
  const trace::Clock& clock = reader.contents().clock;
  const double share = analyze::share_of_probes(reader.contents());
  if (share <= 1.0 / 3) return;
  out.print("sonde: its probes took about {:.0f}% of the run. To make that less:\n", 100 * share);
  if (clock.timing == trace::Timing::kEvery)
    out.write(
        "       --timing adaptive  times hot and tiny functions only on a sample of their calls\n");
  const analyze::BusiestFunctions busiest = analyze::busiest_functions(reader);
  std::string skips;
  for (const std::string& name : busiest.names)
    skips += fmt::format("--skip {} ", printable(shell_word(name)));
  if (!skips.empty()) {
    out.print("       {} leaves out {:.0f}% of the calls\n", skips, 100 * busiest.share);
  } else {
    out.write("       --only GLOB  traces only the functions that matter to you\n");
  }
}

}  // namespace sonde::report
