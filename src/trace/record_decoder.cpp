#include "trace/record_decoder.h"

#include <algorithm>

#include "trace/compression.h"
#include "trace/schema.h"

namespace sonde::trace {
namespace {

// A few bytes can claim a table of any size, so memory is granted in step with the file. Real
// records grow some tenfold as they are unpacked.
constexpr uint64_t kFreeAllowance = uint64_t{48} << 20;
constexpr uint64_t kAllowancePerByte = 400;
constexpr uint64_t kRecordCost = 128;

struct Malformed : protozero::exception {};

void expect(const protozero::pbf_reader& message, protozero::pbf_wire_type type) {
  if (message.wire_type() != type) throw Malformed();
}

void check(const Spread& spread) {
  // Few enough that no sum of counts, even times 1,000, wraps around.
  const auto is_sane = [](uint64_t count) { return count > 0 && count < uint64_t{1} << 48; };
  if (spread.steps.size() != spread.counts.size() || spread.min > spread.max ||
      !std::ranges::all_of(spread.counts, is_sane)) {
    throw Malformed();
  }
}

bool is_shown(Layer layer) { return layer < Layer::kTracer; }

Site lost_site() { return {.layer = Layer::kUser, .name = std::string(kLostName)}; }

}  // namespace

RecordDecoder::RecordDecoder(Contents& contents) : contents_(contents), allowance_(kFreeAllowance) {
  for (const Layer layer : kLayers) {
    contents_.layers[static_cast<size_t>(layer)] = {.layer = layer,
                                                    .reason = "the trace does not mention it"};
  }
}

void RecordDecoder::spend(uint64_t bytes) {
  if (bytes > allowance_) throw Malformed();
  allowance_ -= bytes;
}

template <typename T>
T& RecordDecoder::grown_to(std::vector<T>& table, uint64_t index, const T& filler) {
  if (index >= table.size()) {
    spend((index + 1 - table.size()) * sizeof(T));
    table.resize(index + 1, filler);
  }
  return table[index];
}

template <typename T>
void RecordDecoder::decode(protozero::pbf_reader& message, T& value) {
  using protozero::pbf_wire_type;
  if constexpr (OptionalField<T>) {
    value = decoded<typename T::value_type>(message);
  } else if constexpr (RepeatedField<T>) {
    spend(sizeof(typename T::value_type));
    decode(message, value.emplace_back());
  } else if constexpr (PointField<T>) {
    decode(message, value.value);
  } else if constexpr (std::same_as<T, std::string>) {
    expect(message, pbf_wire_type::length_delimited);
    value = message.get_string();
  } else if constexpr (std::same_as<T, double>) {
    expect(message, pbf_wire_type::fixed64);
    value = message.get_double();
  } else if constexpr (Number<T>) {
    expect(message, pbf_wire_type::varint);
    value = static_cast<T>(message.get_uint64());
  } else {
    expect(message, pbf_wire_type::length_delimited);
    // What is not stored is zero, which need not be the struct's default.
    for_each_field(value, [](uint32_t, auto& member) { member = {}; });
    for (protozero::pbf_reader fields = message.get_message(); fields.next();) {
      bool known = false;
      for_each_field(value, [&, tag = fields.tag()](uint32_t number, auto& member) {
        if (number != tag) return;
        decode(fields, member);
        known = true;
      });
      if (!known) fields.skip();
    }
  }
}

template <typename T>
T RecordDecoder::decoded(protozero::pbf_reader& message) {
  T value{};
  decode(message, value);
  return value;
}

bool RecordDecoder::add_records(std::string_view payload) {
  allowance_ += payload.size() * kAllowancePerByte;
  const std::optional<size_t> size = unpacked_size(payload);
  if (!size) return false;
  try {
    spend(*size);
    unpacked_.resize(*size);
    if (!decompress(payload, std::as_writable_bytes(std::span(unpacked_)))) return false;
    for (protozero::pbf_reader chunk(unpacked_); chunk.next();) add_record(chunk);
  } catch (const protozero::exception&) {
    return false;
  }
  return true;
}

void RecordDecoder::add_record(protozero::pbf_reader& chunk) {
  spend(kRecordCost);
  switch (chunk.tag()) {
    case kStartRecord:
      contents_.start = decoded<Start>(chunk);
      has_start_ = true;
      return;
    case kClockRecord: {
      const auto clock = decoded<Clock>(chunk);
      const auto sane = [](double ns) { return ns >= 0 && ns <= 1e9; };  // Also not NaN.
      if (clock.ns_per_tick < 1e-6 || !sane(clock.ns_per_tick) || !sane(clock.resolution_ns) ||
          !sane(clock.probe_ns) || !sane(clock.syscall_probe_ns) || !sane(clock.bare_probe_ns) ||
          clock.timing > Timing::kNone) {
        throw Malformed();
      }
      contents_.clock = clock;
      has_clock_ = true;
      return;
    }
    case kLayerStateRecord:
      if (const auto state = decoded<LayerState>(chunk); is_shown(state.layer)) {
        contents_.layers[static_cast<size_t>(state.layer)] = state;
      }
      return;
    case kNoteRecord: {
      auto note = decoded<Note>(chunk);
      if (note.weight != Note::Weight::kAside) note.weight = Note::Weight::kGap;
      contents_.notes.push_back(std::move(note));
      return;
    }
    case kModuleRecord: {
      auto module = decoded<Module>(chunk);
      Module& place = grown_to(contents_.modules, module.id, {});
      place = std::move(module);
      return;
    }
    case kFunctionsRecord:
      return add_functions(chunk);
    case kSiteRecord: {
      auto site = decoded<Site>(chunk);
      Site& place = grown_to(contents_.sites, site.id, lost_site());
      place = std::move(site);
      return;
    }
    case kSampledRecord:
      contents_.sampled.insert(decoded<Sampled>(chunk).function);
      return;
    case kSourceLineRecord: {
      const auto line = decoded<SourceLine>(chunk);
      contents_.lines[line.location] = line;
      return;
    }
    case kThreadRecord: {
      const auto thread = decoded<Thread>(chunk);
      static_cast<Thread&>(threads_[thread.id].events) = thread;
      return;
    }
    case kProcessEndRecord: {
      const auto end = decoded<ProcessEnd>(chunk);
      contents_.process_ends[end.pid] = end;
      return;
    }
    case kLossRecord: {
      const auto loss = decoded<Loss>(chunk);
      const Layer layer = is_shown(loss.layer) ? loss.layer : Layer::kKernel;
      contents_.lost_events[static_cast<size_t>(layer)] += loss.events;
      return;
    }
    case kEndRecord:
      contents_.end = decoded<End>(chunk);
      return;
    case kReductionRecord:
      static_cast<Reduction&>(reduced()) = decoded<Reduction>(chunk);
      return;
    case kStretchRecord: {
      auto stretch = decoded<Stretch>(chunk);
      std::vector<Stretch>& all = reduced().stretches;
      if (stretch.end < stretch.begin || (!all.empty() && stretch.begin < all.back().end)) {
        throw Malformed();
      }
      return all.push_back(std::move(stretch));
    }
    case kThreadTotalsRecord:
      return reduced().threads.push_back(decoded<ThreadTotals>(chunk));
    case kPathTotalsRecord:
      return reduced().paths.push_back(decoded<PathTotals>(chunk));
    case kCallLengthsRecord: {
      auto lengths = decoded<CallLengths>(chunk);
      for (const Spread* spread :
           {&lengths.corrected, &lengths.raw, &lengths.with_pauses, &lengths.stalled})
        check(*spread);
      return reduced().lengths.push_back(std::move(lengths));
    }
    case kStartTimesRecord: {
      const auto starts = decoded<StartTimes>(chunk);
      if (starts.intervals.shortest > starts.intervals.longest) throw Malformed();
      return reduced().starts.push_back(starts);
    }
    default:
      chunk.skip();
  }
}

void RecordDecoder::add_functions(protozero::pbf_reader& chunk) {
  auto slice = decoded<Functions>(chunk);
  std::vector<Function>& table = grown_to(contents_.modules, slice.module, {}).functions;
  const Function lost{.symbol = std::string(kLostName)};
  for (uint64_t index = slice.first; Function & function : slice.functions) {
    function.state = std::min(function.state, Function::State::kSkipped);
    grown_to(table, index++, lost) = std::move(function);
  }
}

void RecordDecoder::add_events(ThreadId thread, uint32_t sequence, EventChunk chunk) {
  PendingThread& pending = threads_[thread];
  std::vector<EventChunk>& chunks = pending.events.chunks;
  if (sequence < pending.next_sequence) {  // A copy, or out of its place.
    contents_.damaged_bytes += chunk.size;
    return;
  }
  chunk.after_gap = sequence > pending.next_sequence;
  contents_.missing_chunks += sequence - pending.next_sequence;
  pending.next_sequence = sequence + 1;
  chunks.push_back(chunk);
}

void RecordDecoder::repair(Site& site) const {
  const std::vector<Module>& modules = contents_.modules;
  const auto exists = [&](FunctionRef ref) {
    return ref.module < modules.size() && ref.index < modules[ref.module].functions.size();
  };
  if (site.function && !exists(*site.function)) site = lost_site();
  if (site.jumper && !exists(*site.jumper)) site.jumper.reset();
  if (site.from && site.from->module >= modules.size()) site.from.reset();
  if (site.layer > Layer::kTracer) site.layer = Layer::kKernel;
}

Reduced& RecordDecoder::reduced() {
  return contents_.reduced ? *contents_.reduced : contents_.reduced.emplace();
}

void RecordDecoder::repair(Reduced& reduced) {
  std::optional<SiteId> lost;
  const auto mend = [&](SiteId& site) {
    if (site < contents_.sites.size()) return;
    if (!lost) {
      lost = static_cast<SiteId>(contents_.sites.size());
      contents_.sites.push_back(lost_site());
    }
    site = *lost;
  };
  const auto mend_call = [&](auto& record) {
    mend(record.site);
    if (record.caller) mend(*record.caller);
  };
  std::ranges::for_each(reduced.paths, mend_call);
  std::ranges::for_each(reduced.lengths, mend_call);
  for (StartTimes& starts : reduced.starts) mend(starts.site);
  for (Stretch& stretch : reduced.stretches) {
    for (SiteCount& count : stretch.skipped) mend(count.site);
  }
  for (auto& [id, pending] : threads_) {
    std::vector<EventChunk>& chunks = pending.events.chunks;
    for (size_t index = 1; index < chunks.size(); ++index) {
      chunks[index].after_gap |= chunks[index].start != chunks[index - 1].last;
    }
  }
}

void RecordDecoder::finish() {
  if (contents_.reduced) repair(*contents_.reduced);
  for (ModuleId id = 0; Module & module : contents_.modules) module.id = id++;
  for (SiteId id = 0; Site & site : contents_.sites) {
    repair(site);
    site.id = id++;
  }
  for (auto& [id, pending] : threads_) {
    pending.events.id = id;
    if (!pending.events.chunks.empty()) contents_.threads.push_back(std::move(pending.events));
  }
  std::ranges::stable_sort(contents_.threads, {}, &ThreadEvents::start);
  if (contents_.threads.empty()) return;
  if (!has_start_) contents_.start.origin = contents_.threads.front().start();
  if (!has_clock_) {
    contents_.notes.push_back({.what = "times are only right in proportion",
                               .reason = "the clock's rate is missing from the trace"});
  }
}

}  // namespace sonde::trace
