// The field numbers of every record, written once for the writer and the reader.
//
// A number is never used again for something else, and a field's default never changes: a field
// that has its type's zero is not stored.
#pragma once

#include <concepts>
#include <type_traits>

#include "trace/records.h"
#include "trace/reduced.h"

namespace sonde::trace {

// A chunk of records is one protobuf message, in which a field's number is its record's kind.
enum RecordKind : uint32_t {
  kStartRecord = 1,
  kClockRecord = 2,
  kLayerStateRecord = 3,
  kNoteRecord = 4,
  kModuleRecord = 5,
  kFunctionsRecord = 6,
  kSiteRecord = 7,
  kSourceLineRecord = 8,
  kThreadRecord = 9,
  kProcessEndRecord = 10,
  kLossRecord = 11,
  kEndRecord = 12,
  kReductionRecord = 13,
  kStretchRecord = 14,
  kThreadTotalsRecord = 15,
  kPathTotalsRecord = 16,
  kCallLengthsRecord = 17,
  kStartTimesRecord = 18,
  kSampledRecord = 19,
};

// A module's functions follow it in slices, so that no table is too large for a chunk.
struct Functions {
  ModuleId module = 0;
  uint32_t first = 0;
  std::vector<Function> functions;
};

// Calls `field(number, member)` for each stored member of `record`, which may be const.
template <typename Record, typename Field>
void for_each_field(Record& record, Field field) {
  using Type = std::remove_const_t<Record>;
  // Numbers the members from 1. New ones go last.
  const auto fields = [&](auto&... members) {
    uint32_t number = 0;
    (field(++number, members), ...);
  };
  auto& r = record;
  if constexpr (std::same_as<Type, Start>) {
    fields(r.command, r.version, r.host, r.kernel, r.cpu, r.unix_time, r.origin);
  } else if constexpr (std::same_as<Type, Clock>) {
    fields(r.ns_per_tick, r.resolution_ns, r.probe_ns, r.syscall_probe_ns, r.bare_probe_ns,
           r.timing);
  } else if constexpr (std::same_as<Type, LayerState>) {
    fields(r.layer, r.recorded, r.reason, r.remedy);
  } else if constexpr (std::same_as<Type, Note>) {
    fields(r.weight, r.what, r.reason, r.remedy);
  } else if constexpr (std::same_as<Type, Module>) {
    fields(r.id, r.path, r.build_id, r.file_size, r.modified_ns, r.is_program);
  } else if constexpr (std::same_as<Type, Functions>) {
    fields(r.module, r.first, r.functions);
  } else if constexpr (std::same_as<Type, Function>) {
    fields(r.symbol, r.file, r.address, r.size, r.imported, r.state, r.reason);
  } else if constexpr (std::same_as<Type, FunctionRef>) {
    fields(r.module, r.index);
  } else if constexpr (std::same_as<Type, Location>) {
    fields(r.module, r.address);
  } else if constexpr (std::same_as<Type, Site>) {
    fields(r.id, r.function, r.layer, r.name, r.instant, r.from, r.jumper);
  } else if constexpr (std::same_as<Type, Sampled>) {
    fields(r.function);
  } else if constexpr (std::same_as<Type, SourceLine>) {
    fields(r.location, r.symbol, r.file, r.line);
  } else if constexpr (std::same_as<Type, Thread>) {
    fields(r.id, r.pid, r.tid, r.name, r.process_name);
  } else if constexpr (std::same_as<Type, ProcessEnd>) {
    fields(r.pid, r.wait_status);
  } else if constexpr (std::same_as<Type, Loss>) {
    fields(r.layer, r.events, r.time);
  } else if constexpr (std::same_as<Type, SlowRule>) {
    fields(r.name, r.limit_ns, r.slow, r.kept, r.too_long);
  } else if constexpr (std::same_as<Type, Reduction>) {
    fields(r.rules, r.last_ns, r.pooled_threads);
  } else if constexpr (std::same_as<Type, SiteCount>) {
    fields(r.site, r.calls);
  } else if constexpr (std::same_as<Type, Stretch>) {
    fields(r.begin, r.end, r.skipped);
  } else if constexpr (std::same_as<Type, ThreadTotals>) {
    fields(r.thread, r.wall, r.outside, r.tracer, r.probes);
  } else if constexpr (std::same_as<Type, PathTotals>) {
    fields(r.thread, r.parent, r.context, r.caller, r.site, r.calls, r.untimed_calls, r.corrected,
           r.probes);
  } else if constexpr (std::same_as<Type, Spread>) {
    fields(r.sum, r.min, r.max, r.steps, r.counts);
  } else if constexpr (std::same_as<Type, CallLengths>) {
    fields(r.thread, r.caller, r.site, r.corrected, r.raw, r.pauses, r.with_pauses, r.stalled);
  } else if constexpr (std::same_as<Type, CallTimes>) {
    fields(r.total, r.self, r.outermost);
  } else if constexpr (std::same_as<Type, Intervals>) {
    fields(r.count, r.sum, r.shortest, r.longest);
  } else if constexpr (std::same_as<Type, StartTimes>) {
    fields(r.thread, r.site, r.intervals, r.longest_pause);
  } else {
    static_assert(std::same_as<Type, End>);
    fields(r.time, r.wait_status);
  }
}

// The kinds of member, which the writer and the reader each treat in their own way.
template <typename T>
concept Number = std::is_arithmetic_v<T> || std::is_enum_v<T>;
template <typename T>
concept PointField = std::same_as<T, Ticks> || std::same_as<T, LinkAddress>;
template <typename T>
concept OptionalField = std::same_as<T, std::optional<typename T::value_type>>;
template <typename T>
concept RepeatedField = std::same_as<T, std::vector<typename T::value_type>>;

}  // namespace sonde::trace
