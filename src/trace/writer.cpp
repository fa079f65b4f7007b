#include "trace/writer.h"

#include <algorithm>
#include <mutex>
#include <protozero/pbf_writer.hpp>
#include <unordered_map>

#include "base/thrift.h"
#include "trace/chunk.h"
#include "trace/compression.h"
#include "trace/packing.h"
#include "trace/schema.h"

namespace sonde::trace {
namespace {

// A chunk of records is closed at this size, which also bounds what one damaged byte can cost.
constexpr size_t kRecordChunkBytes = on_host_or_board(256 << 10, 32 << 10);
constexpr size_t kFunctionsPerSlice = 256;

template <typename T>
void encode(std::string& out, uint32_t number, const T& value);

template <typename T>
void encode_unless_zero(std::string& out, uint32_t number, const T& value) {
  if constexpr (Number<T> || PointField<T> || std::same_as<T, std::string>) {
    if (value == T{}) return;
  }
  encode(out, number, value);
}

template <typename T>
void encode(std::string& out, uint32_t number, const T& value) {
  if constexpr (OptionalField<T>) {
    if (value) encode(out, number, *value);
  } else if constexpr (RepeatedField<T>) {
    for (const auto& element : value) encode(out, number, element);
  } else if constexpr (PointField<T>) {
    encode(out, number, value.value);
  } else if constexpr (std::same_as<T, std::string>) {
    protozero::pbf_writer(out).add_bytes(number, value);
  } else if constexpr (std::same_as<T, double>) {
    protozero::pbf_writer(out).add_double(number, value);
  } else if constexpr (Number<T>) {
    protozero::pbf_writer(out).add_uint64(number, static_cast<uint64_t>(value));
  } else {
    // protozero's own nesting would drop a message that is empty, such as function 0 of module 0.
    std::string message;
    for_each_field(value, [&](uint32_t field, const auto& member) {
      encode_unless_zero(message, field, member);
    });
    encode(out, number, message);
  }
}

}  // namespace

struct Writer::State {
  Sink sink;
  std::mutex mutex;
  std::string records;  // Not yet in a chunk.
  std::string output;   // Whole chunks, not yet given to the sink.
  std::unordered_map<ThreadId, uint32_t> chunks_of_thread;
  bool has_told_timing = false;

  template <typename Record>
  void add(RecordKind kind, const Record& record) {
    const std::scoped_lock lock(mutex);
    encode(records, kind, record);
    if (records.size() < kRecordChunkBytes) return;
    close_records();
    if (kIsForBoards) send();  // It has no room for all the statistics of a reduced trace.
  }

  void close_records() {
    if (records.empty()) return;
    append_chunk(output, ChunkKind::kRecords, ChunkHeader::kMustUnderstand,
                 compress(records, Content::kRepetitive));
    records.clear();
  }

  void send() {
    if (output.empty()) return;
    // If the sink throws, part of this may be out already, and must not be sent again.
    std::string sending = std::exchange(output, {});
    sink({reinterpret_cast<const uint8_t*>(sending.data()), sending.size()});
    output = std::move(sending);
    output.clear();
  }
};

Writer::Writer(Sink sink, Opening opening) : state_(std::make_unique<State>()) {
  state_->sink = std::move(sink);
  const FileHeader header;
  if (opening == Opening::kFresh)
    state_->output.assign(reinterpret_cast<const char*>(&header), sizeof header);
}

Writer::~Writer() = default;

void Writer::add(const Start& record) { state_->add(kStartRecord, record); }
void Writer::add(const LayerState& record) { state_->add(kLayerStateRecord, record); }
void Writer::add(const Note& record) { state_->add(kNoteRecord, record); }
void Writer::add(const Site& record) { state_->add(kSiteRecord, record); }
void Writer::add(const Sampled& record) { state_->add(kSampledRecord, record); }
void Writer::add(const SourceLine& record) { state_->add(kSourceLineRecord, record); }
void Writer::add(const Thread& record) { state_->add(kThreadRecord, record); }
void Writer::add(const ProcessEnd& record) { state_->add(kProcessEndRecord, record); }
void Writer::add(const Loss& record) { state_->add(kLossRecord, record); }
void Writer::add(const Reduction& record) { state_->add(kReductionRecord, record); }
void Writer::add(const Stretch& record) { state_->add(kStretchRecord, record); }
void Writer::add(const ThreadTotals& record) { state_->add(kThreadTotalsRecord, record); }
void Writer::add(const PathTotals& record) { state_->add(kPathTotalsRecord, record); }
void Writer::add(const CallLengths& record) { state_->add(kCallLengthsRecord, record); }
void Writer::add(const StartTimes& record) { state_->add(kStartTimesRecord, record); }

void Writer::add(const Clock& record) {
  state_->add(kClockRecord, record);
  const std::scoped_lock lock(state_->mutex);
  if (record.timing == Timing::kEvery || std::exchange(state_->has_told_timing, true)) return;
  append_chunk(state_->output, ChunkKind::kTiming, ChunkHeader::kMustUnderstand, "");
}

void Writer::add(const Module& record) {
  state_->add(kModuleRecord, record);
  const std::span functions(record.functions);
  for (size_t first = 0; first < functions.size(); first += kFunctionsPerSlice) {
    const auto slice =
        functions.subspan(first, std::min(kFunctionsPerSlice, functions.size() - first));
    state_->add(kFunctionsRecord,
                Functions{record.id, static_cast<uint32_t>(first), {slice.begin(), slice.end()}});
  }
}

void Writer::write(EventBuffer& events) {
  if (events.size() == 0) return;
  // Compression is most of the work, and needs no lock.
  thread_local std::string payload;
  pack_events(events, payload);
  events.clear();
  write_packed(events.thread(), payload);
}

void Writer::write_packed(ThreadId thread, std::string& payload) {
  const std::scoped_lock lock(state_->mutex);
  protozero::pbf_writer(payload).add_uint32(kEventsSequence, state_->chunks_of_thread[thread]++);
  state_->close_records();
  append_chunk(state_->output, ChunkKind::kEvents, ChunkHeader::kMustUnderstand, payload);
  state_->send();
}

void Writer::end_thread(ThreadId thread) {
  const std::scoped_lock lock(state_->mutex);
  state_->chunks_of_thread.erase(thread);
}

void Writer::reach(Ticks /*time*/) { flush(); }

void Writer::flush() {
  const std::scoped_lock lock(state_->mutex);
  state_->close_records();
  state_->send();
}

void Writer::finish(const End& record) {
  state_->add(kEndRecord, record);
  flush();
}

}  // namespace sonde::trace
