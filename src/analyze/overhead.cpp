#include "analyze/overhead.h"

#include <algorithm>
#include <map>
#include <span>
#include <thread>

#include "symbols/name_pattern.h"
#include "symbols/names.h"

namespace sonde::analyze {
namespace {

constexpr size_t kSampledChunks = 16;
constexpr size_t kMostNames = 3;

double probes_ns(const trace::EventChunk& chunk, const trace::Clock& clock) {
  return (chunk.count - chunk.bare) * clock.probe_ns + chunk.bare * clock.bare_probe_ns;
}

std::vector<uint64_t> calls_by_site(const trace::Reader& reader) {
  const trace::Contents& contents = reader.contents();
  std::vector<uint64_t> calls(std::max<size_t>(contents.sites.size(), trace::kNarrowSites));
  if (contents.reduced) {
    for (const trace::PathTotals& path : contents.reduced->paths) calls[path.site] += path.calls;
    return calls;
  }
  uint64_t events = 0;
  for (const trace::ThreadEvents& thread : contents.threads) {
    for (const trace::EventChunk& chunk : thread.chunks) events += chunk.count;
  }
  // Each chunk weighs as much as the evenly spaced points that fall into it.
  const uint64_t spacing = events / kSampledChunks + 1;
  uint64_t passed = spacing / 2;
  trace::Columns columns;
  for (const trace::ThreadEvents& thread : contents.threads) {
    for (const trace::EventChunk& chunk : thread.chunks) {
      const uint64_t points = (passed + chunk.count) / spacing - passed / spacing;
      passed += chunk.count;
      if (points == 0) continue;
      reader.load(chunk, trace::Reader::Need::kOps, columns);
      const uint64_t weight = points * spacing * 16 / chunk.count;
      for (const uint16_t op : std::span(columns.ops).first(columns.count)) {
        if (op >= trace::kFirstSiteOp) calls[op - trace::kFirstSiteOp] += weight;
      }
    }
  }
  return calls;
}

}  // namespace

double share_of_probes(const trace::Contents& contents) {
  const trace::Clock& clock = contents.clock;
  std::map<trace::ThreadId, double> ns;
  Range<Ticks> run{Ticks{UINT64_MAX}, Ticks{}};
  for (const trace::ThreadEvents& thread : contents.threads) {
    run = {std::min(run.begin, thread.start()), std::max(run.end, thread.last())};
    if (contents.reduced) continue;
    for (const trace::EventChunk& chunk : thread.chunks) {
      ns[thread.id] += probes_ns(chunk, clock);
    }
  }
  if (contents.reduced) {
    for (const trace::ThreadTotals& totals : contents.reduced->threads) {
      ns[totals.thread] += static_cast<double>(totals.probes) * clock.ns_per_tick;
    }
  }
  double all = 0;
  double most = 0;
  for (const auto& [id, own] : ns) {
    all += own;
    if (id != trace::kThreadPool) most = std::max(most, own);
  }
  if (run.end <= run.begin) return 0;
  most = std::max(most, all / std::max(std::thread::hardware_concurrency(), 1U));
  return std::min(most / (static_cast<double>(run.size()) * clock.ns_per_tick), 1.0);
}

double mean_probe_ns(const trace::Contents& contents) {
  double ns = contents.clock.probe_ns;
  double events = 1;
  for (const trace::ThreadEvents& thread : contents.threads) {
    for (const trace::EventChunk& chunk : thread.chunks) {
      ns += probes_ns(chunk, contents.clock);
      events += chunk.count;
    }
  }
  return ns / events;
}

BusiestFunctions busiest_functions(const trace::Reader& reader) {
  const trace::Contents& contents = reader.contents();
  const std::vector<uint64_t> calls = calls_by_site(reader);
  std::map<std::string_view, uint64_t> by_symbol;
  uint64_t all = 0;
  for (const trace::Site& site : contents.sites) {
    if (!site.function || calls[site.id] == 0) continue;
    all += calls[site.id];
    by_symbol[contents.function(*site.function).symbol] += calls[site.id];
  }
  std::map<std::string, uint64_t> by_name;
  for (const auto& [symbol, count] : by_symbol) {
    if (symbol.empty() || count < all / 1000) continue;
    const std::string name = symbols::readable_name(symbol);
    by_name[symbols::without_template_arguments(symbols::bare_name(name))] += count;
  }

  BusiestFunctions busiest;
  while (!by_name.empty() && busiest.names.size() < kMostNames && busiest.share < 0.9) {
    const auto most =
        std::ranges::max_element(by_name, {}, [](const auto& each) { return each.second; });
    if (most->second < all / 20) break;
    busiest.names.push_back(most->first);
    busiest.share += static_cast<double>(most->second) / static_cast<double>(all);
    by_name.erase(most);
  }
  return busiest;
}

}  // namespace sonde::analyze
