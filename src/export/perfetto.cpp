// Perfetto's protobuf: track events on one sequence, with a track for each thread and interned
// names. The field numbers are those of protos/perfetto/trace in Perfetto's repository.
#include <protozero/pbf_writer.hpp>

#include "base/text.h"
#include "export/export.h"
#include "export/slices.h"
#include "report/caveats.h"

namespace sonde::exports {
namespace {

using analyze::CalleeId;
using protozero::pbf_writer;

constexpr uint32_t kTracePacket = 1;
namespace packet {
constexpr uint32_t kTimestamp = 8, kSequence = 10, kTrackEvent = 11, kInternedData = 12,
                   kSequenceFlags = 13, kTrackDescriptor = 60;
constexpr uint32_t kStateCleared = 1, kNeedsState = 2;
}  // namespace packet
namespace event {
constexpr uint32_t kCategoryIids = 3, kAnnotations = 4, kType = 9, kNameIid = 10, kTrack = 11,
                   kName = 23;
constexpr uint32_t kBegin = 1, kEnd = 2, kInstant = 3;
}  // namespace event
namespace annotation {
constexpr uint32_t kInt = 4, kString = 6, kName = 10;
}
namespace interned {
constexpr uint32_t kCategories = 1, kNames = 2, kIid = 1, kName = 2;
}
namespace track {
constexpr uint32_t kUuid = 1, kProcess = 3, kThread = 4;
constexpr uint32_t kPid = 1, kTid = 2, kThreadName = 5, kProcessName = 6;
}  // namespace track

// The two kinds of packet that make up nearly all of a file are put together by hand. Their tags
// and lengths each fit one byte.
char* put_field(char* at, uint32_t field, uint64_t value) {
  *at++ = static_cast<char>(field << 3);
  return at + protozero::add_varint_to_buffer(at, value);
}

char* open_message(char* at, uint32_t field) {
  *at = static_cast<char>(field << 3 | 2);
  return at + 2;
}

class PerfettoWriter {
 public:
  PerfettoWriter(Sink& out, const analyze::Model& model) : out_(out) {
    write_packet(packet::kStateCleared, [&](pbf_writer& message) {
      pbf_writer data(message, packet::kInternedData);
      const auto intern = [&](uint32_t field, uint64_t iid, std::string_view name) {
        pbf_writer entry(data, field);
        entry.add_uint64(interned::kIid, iid);
        entry.add_string(interned::kName, printable(name));
      };
      for (const Layer layer : kLayers) {
        intern(interned::kCategories, iid_of(layer), layer_name(layer));
      }
      intern(interned::kCategories, iid_of(Layer::kTracer), layer_name(Layer::kTracer));
      for (CalleeId id = 0; id < model.callees().size(); ++id) {
        intern(interned::kNames, id + 1, slice_name(model, id));
        categories_.push_back(iid_of(slice_layer(model, id)));
      }
    });
  }

  // On the track of the whole trace.
  void note(const std::string& text) {
    write_packet(0, [&](pbf_writer& message) {
      message.add_uint64(packet::kTimestamp, 0);
      pbf_writer body(message, packet::kTrackEvent);
      body.add_uint32(event::kType, event::kInstant);
      body.add_string(event::kName, "sonde: " + printable(text));
    });
  }

  // A second track with the same ids would stand for a new thread or process.
  void begin_thread(const trace::Thread& thread) {
    const auto describe = [&](uint32_t kind, uint32_t tid) {
      const auto [found, is_new] = tracks_.try_emplace({kind, thread.pid, tid}, tracks_.size() + 1);
      track_ = found->second;
      if (!is_new) return;
      write_packet(0, [&](pbf_writer& message) {
        pbf_writer descriptor(message, packet::kTrackDescriptor);
        descriptor.add_uint64(track::kUuid, track_);
        pbf_writer owner(descriptor, kind);
        owner.add_uint32(track::kPid, thread.pid);
        if (kind == track::kProcess) {
          return owner.add_string(track::kProcessName, printable(thread.process_name));
        }
        owner.add_uint32(track::kTid, tid);
        owner.add_string(track::kThreadName, printable(thread.name));
      });
    };
    describe(track::kProcess, 0);
    describe(track::kThread, thread.tid);
  }

  uint64_t begin(CalleeId callee, uint64_t ns) {
    write_event(event::kBegin, callee, ns, {});
    return ns;
  }
  void end(CalleeId callee, uint64_t /*start*/, uint64_t ns, const Arguments& arguments) {
    write_event(event::kEnd, callee, ns, arguments);
  }
  void instant(CalleeId callee, uint64_t ns, const Arguments& arguments) {
    write_event(event::kInstant, callee, ns, arguments);
  }

 private:
  static uint8_t iid_of(Layer layer) { return static_cast<uint8_t>(layer) + 1; }

  void write_packet(uint32_t flags, const auto& fill) {
    scratch_.clear();
    {
      pbf_writer file(scratch_);
      pbf_writer message(file, kTracePacket);
      message.add_uint32(packet::kSequence, 1);
      if (flags != 0) message.add_uint32(packet::kSequenceFlags, flags);
      fill(message);
    }
    out_.write(scratch_);
  }

  char* put_event_fields(char* at, uint32_t type, CalleeId callee) const {
    at = put_field(put_field(at, event::kType, type), event::kTrack, track_);
    if (type == event::kEnd) return at;
    return put_field(put_field(at, event::kNameIid, callee + 1), event::kCategoryIids,
                     categories_[callee]);
  }

  void write_event(uint32_t type, CalleeId callee, uint64_t ns, const Arguments& arguments) {
    if (!arguments.empty()) return write_annotated(type, callee, ns, arguments);
    char* const message = open_message(out_.reserve(kLongestEvent), kTracePacket);
    char* at = put_field(put_field(message, packet::kTimestamp, ns), packet::kSequence, 1);
    at = put_field(at, packet::kSequenceFlags, packet::kNeedsState);
    char* const body = open_message(at, packet::kTrackEvent);
    at = put_event_fields(body, type, callee);
    body[-1] = static_cast<char>(at - body);
    message[-1] = static_cast<char>(at - message);
    out_.commit(at);
  }

  [[gnu::noinline]] void write_annotated(uint32_t type, CalleeId callee, uint64_t ns,
                                         const Arguments& arguments) {
    char fields[kLongestEvent];
    body_.assign(fields, put_event_fields(fields, type, callee));
    pbf_writer body(body_);
    for (const Argument& argument : arguments) {
      pbf_writer entry(body, event::kAnnotations);
      entry.add_string(annotation::kName, argument.name.data(), argument.name.size());
      argument.number ? entry.add_int64(annotation::kInt, *argument.number)
                      : entry.add_string(annotation::kString, printable(argument.text));
    }
    write_packet(packet::kNeedsState, [&](pbf_writer& message) {
      message.add_uint64(packet::kTimestamp, ns);
      message.add_message(packet::kTrackEvent, body_);
    });
  }

  static constexpr size_t kLongestEvent = 64;

  Sink& out_;
  std::vector<uint8_t> categories_;  // By callee.
  std::map<std::tuple<uint32_t, uint32_t, uint32_t>, uint64_t> tracks_;
  uint64_t track_ = 0;
  std::string scratch_;
  std::string body_;
};

}  // namespace

void write_perfetto(Sink& out, const analyze::Scope& scope) {
  PerfettoWriter writer(out, scope.model());
  for (const std::string& text : report::all_caveats(scope.model().contents())) writer.note(text);
  Slicer<PerfettoWriter>::play(scope, writer);
}

}  // namespace sonde::exports
