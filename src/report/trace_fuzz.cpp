// Feeds the reader, and every command on top of it.
//
// Random bytes never get past a checksum or a zstd frame, so most inputs are a recipe instead:
// pieces of [kind, length, bytes], which are packed into valid chunks behind a small valid trace.
#include <protozero/pbf_writer.hpp>

#include "report/capture_test.h"
#include "report/report.h"
#include "trace/chunk.h"
#include "trace/compression.h"
#include "trace/script_test.h"

namespace sonde {
namespace {

class Input {
 public:
  explicit Input(std::string_view bytes) : bytes_(bytes) {}

  [[nodiscard]] bool empty() const { return bytes_.empty(); }
  std::string_view take(size_t size) {
    const std::string_view taken = bytes_.substr(0, size);
    bytes_.remove_prefix(taken.size());
    return taken;
  }
  uint8_t byte() { return empty() ? 0 : static_cast<uint8_t>(take(1)[0]); }
  std::string_view piece() { return take(byte()); }

 private:
  std::string_view bytes_;
};

std::string packed(std::string_view bytes) {
  return std::string(trace::compress(bytes, trace::Content::kRepetitive));
}

std::string events_chunk(Input& input) {
  std::string payload;
  protozero::pbf_writer chunk(payload);
  chunk.add_uint32(trace::kEventsThread, input.byte() % 3);
  chunk.add_uint32(trace::kEventsSequence, input.byte());
  const uint64_t start = input.byte();
  chunk.add_uint64(trace::kEventsStart, start);
  chunk.add_uint64(trace::kEventsLast, start + (uint64_t{1} << input.byte() % 64));
  std::string ops;
  for (const char op : input.piece()) ops += {static_cast<char>(op & 0x2f), '\0'};
  std::string deltas(input.take(ops.size() / 2));
  deltas.resize(ops.size() / 2);
  chunk.add_uint64(trace::kEventsCount, deltas.size());
  chunk.add_bytes(trace::kEventsOps, packed(ops));
  chunk.add_bytes(trace::kEventsDeltas, packed(deltas));
  chunk.add_bytes(trace::kEventsLongs, packed(input.piece()));
  chunk.add_bytes(trace::kEventsExtras, packed(input.piece()));
  return payload;
}

// Statistics with small numbers, which name real sites, threads and contexts as often as not.
void add_statistics(Input& input, std::string& bytes) {
  trace::Writer writer([&](Bytes more) { bytes.append(more.begin(), more.end()); },
                       trace::Writer::Opening::kContinued);
  const auto small = [&] { return uint32_t{input.byte()} % 12; };
  const auto any = [&] { return uint64_t{input.byte()} << input.byte() % 57; };
  const auto spread = [&] {
    return trace::Spread{any(), any(), any(), {any(), any()}, {any(), 1}};
  };
  const trace::ThreadId thread = input.byte() % 2;
  const std::optional<trace::SiteId> caller = small() < 3 ? std::nullopt : std::optional(small());
  switch (input.byte() % 6) {
    case 0:
      writer.add(trace::Reduction{{{"f", any(), any(), any(), any()}}, any(), small()});
      break;
    case 1:
      writer.add(trace::Stretch{{small()}, {any()}, {{small(), any()}}});
      break;
    case 2:
      writer.add(trace::ThreadTotals{thread, any(), any(), any(), any()});
      break;
    case 3:
      writer.add(trace::PathTotals{thread,
                                   small(),
                                   small(),
                                   caller,
                                   small(),
                                   any(),
                                   small(),
                                   {any(), any(), any()},
                                   {small(), small(), small()}});
      break;
    case 4:
      writer.add(trace::CallLengths{thread, caller, small(), spread(), spread(), any(), spread()});
      break;
    default:
      writer.add(trace::StartTimes{thread, small(), {any(), any(), any(), any()}, any()});
  }
  writer.flush();
}

std::string trace_from(Input& input) {
  static const std::string valid =
      trace::Script(
          "f{ 1 a.c/g{ } b.c/g^f{ } lib:h{ sys:read{ 2 =1 kernel:page_alloc! } } "
          "tracer:wait{ 3 } kernel:page_fault@f{ 4 }")
          .finish({.wait_status = 9});
  std::string bytes = valid;
  while (!input.empty()) {
    const uint8_t kind = input.byte() % 5;
    if (kind == 0) {
      trace::append_chunk(bytes, trace::ChunkKind::kRecords, 0, packed(input.piece()));
    } else if (kind == 1) {
      trace::append_chunk(bytes, trace::ChunkKind::kEvents, 0, events_chunk(input));
    } else if (kind == 2) {
      const trace::ChunkKind chunk_kind{input.byte()};
      trace::append_chunk(bytes, chunk_kind, 0, input.piece());
    } else if (kind == 4) {
      add_statistics(input, bytes);
    } else {
      bytes.resize(bytes.size() - std::min<size_t>(input.byte(), bytes.size()));
      bytes += input.piece();
    }
  }
  return bytes;
}

void run(Input input) {
  const uint8_t command = input.byte();
  const uint8_t choices = input.byte();
  const auto chosen = [&](int bit) { return (choices >> bit & 1) != 0; };
  analyze::Filter filter{.function = chosen(0) ? "f" : chosen(1) ? "none" : ""};
  if (chosen(2)) filter.from = Nanos(input.byte());
  if (chosen(3)) filter.to = Nanos(input.byte() * 4);
  if (chosen(4)) filter.split = analyze::Split::kByThread;
  if (chosen(5)) filter.layers.add(Layer::kSyscall);
  report::FlowOptions flow;
  if (chosen(0) && chosen(1)) flow.call = input.byte();
  const report::View view{static_cast<report::Format>(command / 4 % 3), chosen(6)};

  const analyze::Model model(trace::open_bytes(trace_from(input)));
  const analyze::Scope scope(model, filter);
  report::captured([&](report::Output& out) {
    if (command % 4 == 0) print_report(out, scope, view, {});
    if (command % 4 == 1) print_tree(out, scope, view, {.callers = chosen(7)});
    if (command % 4 == 2) print_flow(out, scope, view, flow);
    if (command % 4 == 3) print_info(out, scope, view);
  });
}

}  // namespace
}  // namespace sonde

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    sonde::run(sonde::Input({reinterpret_cast<const char*>(data), size}));
  } catch (const sonde::Error&) {
    return 0;  // A clear error is a right answer.
  }
  return 0;
}
