#include "trace/columns.h"

#include <algorithm>
#include <protozero/pbf_reader.hpp>

#include "base/error.h"

namespace sonde::trace {
namespace {

[[noreturn]] void fail_operands() {
  fail("the trace is malformed: an event lacks its operands. Record it again");
}

uint64_t take_varint(std::string_view& bytes) {
  const char* next = bytes.data();
  try {
    const uint64_t value = protozero::decode_varint(&next, next + bytes.size());
    bytes.remove_prefix(static_cast<size_t>(next - bytes.data()));
    return value;
  } catch (const protozero::exception&) {
    fail_operands();
  }
}

SiteId take_site(std::string_view& bytes) {
  return static_cast<SiteId>(std::min<uint64_t>(take_varint(bytes), UINT32_MAX));
}

std::optional<int64_t>* number_field(Detail& detail, DetailField field) {
  switch (field) {
    // clang-format off
    case DetailField::kResult: return &detail.result;
    case DetailField::kDescriptor: return &detail.descriptor;
    case DetailField::kBytes: return &detail.bytes;
    case DetailField::kAddress: return &detail.address;
    case DetailField::kMajor: return &detail.major;
    case DetailField::kPages: return &detail.pages;
    case DetailField::kOtherTid: return &detail.other_tid;
    case DetailField::kTimeoutNs: return &detail.timeout_ns;
    case DetailField::kWakeDelayNs: return &detail.wake_delay_ns;
    default: return nullptr;
      // clang-format on
  }
}

std::string_view* text_field(Detail& detail, DetailField field) {
  if (field == DetailField::kFile) return &detail.file;
  if (field == DetailField::kOtherName) return &detail.other_name;
  return field == DetailField::kText ? &detail.text : nullptr;
}

}  // namespace

Event EventCursor::next() {
  const uint16_t op = columns->ops[index];
  Event event{.delta = read_delta(columns->deltas[index], longs),
              .op = static_cast<Op>(op),
              .is_bare = columns->has_bare && columns->bare[index] != 0};
  ++index;
  if (op >= kFirstSiteOp) {
    event.op = Op::kEnterWide;
    event.site = op - kFirstSiteOp;
  } else if (event.op == Op::kEnterWide) {
    event.site = take_site(extras);
  } else if (event.op == Op::kResume) {
    event.site = take_site(extras);
    if (const uint64_t run = take_varint(extras); run > 0) event.ticks_run = run - 1;
  } else if (event.op == Op::kDetail) {
    const uint64_t length = take_varint(extras);
    if (length > extras.size()) fail_operands();
    event.detail = extras.substr(0, length);
    extras.remove_prefix(length);
  } else if (event.op > Op::kMark) {
    fail("the trace holds an event of kind {}, which this sonde does not know. Use a newer one",
         op);
  }
  return event;
}

size_t first_event_from(const Columns& columns, Ticks time) {
  const uint64_t* longs = columns.longs.data();
  Ticks now = columns.start;
  for (size_t index = 0; index < columns.count; ++index) {
    now = now + read_delta(columns.deltas[index], longs);
    if (now >= time) return index;
  }
  return columns.count;
}

Detail parse_detail(std::string_view message) {
  Detail detail;
  try {
    for (protozero::pbf_reader fields(message.data(), message.size()); fields.next();) {
      const auto field = static_cast<DetailField>(fields.tag());
      auto* number = number_field(detail, field);
      auto* text = text_field(detail, field);
      if (number != nullptr && fields.wire_type() == protozero::pbf_wire_type::varint) {
        *number = fields.get_sint64();
      } else if (text != nullptr &&
                 fields.wire_type() == protozero::pbf_wire_type::length_delimited) {
        const protozero::data_view view = fields.get_view();
        *text = {view.data(), view.size()};
      } else {
        fields.skip();
      }
    }
  } catch (const protozero::exception&) {
    return detail;
  }
  return detail;
}

}  // namespace sonde::trace
