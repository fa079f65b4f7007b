// pprof's profile.proto. A message's fields may come in any order, so the samples are streamed, and
// the functions that they named follow. A callee's id plus one is that of its location and
// function.
#include <protozero/pbf_writer.hpp>
#include <unordered_map>

#include "base/text.h"
#include "export/export.h"
#include "export/stacks.h"
#include "report/caveats.h"
#include "report/common.h"

namespace sonde::exports {
namespace {

using analyze::CalleeId;
using protozero::pbf_writer;

namespace profile {
constexpr uint32_t kSampleType = 1, kSample = 2, kMapping = 3, kLocation = 4, kFunction = 5,
                   kString = 6, kTimeNs = 9, kDurationNs = 10, kComment = 13, kDefaultType = 14;
}
namespace value_type {
constexpr uint32_t kType = 1, kUnit = 2;
}
namespace sample {
constexpr uint32_t kLocations = 1, kValues = 2, kLabel = 3, kLabelKey = 1, kLabelText = 2;
}
namespace mapping {
constexpr uint32_t kId = 1, kFile = 5, kHasFunctions = 7;
}
namespace location {
constexpr uint32_t kId = 1, kMapping = 2, kLine = 4, kLineFunction = 1, kLineNumber = 2;
}
namespace function {
constexpr uint32_t kId = 1, kName = 2, kFile = 4, kStartLine = 5;
}

class PprofWriter {
 public:
  PprofWriter(Sink& out, const analyze::Model& model)
      : out_(out), model_(model), used_(model.callees().size()) {
    const trace::Contents& contents = model.contents();
    text("");
    for (const auto& [type, unit] : {std::pair("calls", "count"), {"time", "nanoseconds"}}) {
      write(profile::kSampleType, [&, type = type, unit = unit](pbf_writer& message) {
        message.add_uint64(value_type::kType, text(type));
        message.add_uint64(value_type::kUnit, text(unit));
      });
    }
    // It keeps pprof from looking for the program, to name addresses that we do not have.
    write(profile::kMapping, [&](pbf_writer& message) {
      const std::vector<std::string>& command = contents.start.command;
      message.add_uint64(mapping::kId, 1);
      message.add_uint64(mapping::kFile, text(command.empty() ? "" : printable(command[0])));
      message.add_bool(mapping::kHasFunctions, true);
    });
    write(profile::kDefaultType, text("time"));
    write(profile::kTimeNs, static_cast<uint64_t>(contents.start.unix_time) * 1'000'000'000);
    write(profile::kDurationNs, report::length_ns(model));
    for (const std::string& note : report::all_caveats(contents)) {
      write(profile::kComment, text(printable(note)));
    }
  }

  void add(std::span<const CalleeId> stack, uint64_t calls, uint64_t ns) {
    write(profile::kSample, [&](pbf_writer& message) {
      {
        protozero::packed_field_uint64 locations(message, sample::kLocations);
        for (auto id = stack.rbegin(); id != stack.rend(); ++id) {
          locations.add_element(*id + 1);
          used_[*id] = true;
        }
      }
      const uint64_t values[] = {calls, ns};
      message.add_packed_uint64(sample::kValues, std::begin(values), std::end(values));
      pbf_writer label(message, sample::kLabel);
      label.add_uint64(sample::kLabelKey, text("layer"));
      label.add_uint64(sample::kLabelText,
                       text(std::string(layer_name(model_.callee(stack.back()).layer))));
    });
  }

  void finish() {
    const std::vector<std::string> names = frame_names(model_);
    for (CalleeId id = 0; id < names.size(); ++id) {
      if (!used_[id]) continue;
      const SourcePlace source = source_place(model_, id);
      write(profile::kFunction, [&](pbf_writer& message) {
        message.add_uint64(function::kId, id + 1);
        message.add_uint64(function::kName, text(names[id]));
        message.add_uint64(function::kFile, text(source.file));
        message.add_uint64(function::kStartLine, source.line);
      });
      write(profile::kLocation, [&](pbf_writer& message) {
        message.add_uint64(location::kId, id + 1);
        message.add_uint64(location::kMapping, 1);
        pbf_writer line(message, location::kLine);
        line.add_uint64(location::kLineFunction, id + 1);
        line.add_uint64(location::kLineNumber, source.line);
      });
    }
  }

 private:
  // Its index in the table of strings, which grows between the other fields.
  uint64_t text(const std::string& string) {
    const auto [found, is_new] = strings_.try_emplace(string, strings_.size());
    if (is_new) {
      std::string field;
      pbf_writer(field).add_string(profile::kString, string);
      out_.write(field);
    }
    return found->second;
  }

  void write(uint32_t field, uint64_t value) {
    scratch_.clear();
    pbf_writer(scratch_).add_uint64(field, value);
    out_.write(scratch_);
  }

  void write(uint32_t field, const std::function<void(pbf_writer&)>& fill) {
    scratch_.clear();
    {
      pbf_writer whole(scratch_);
      pbf_writer message(whole, field);
      fill(message);
    }
    out_.write(scratch_);
  }

  Sink& out_;
  const analyze::Model& model_;
  std::vector<bool> used_;  // By callee.
  std::unordered_map<std::string, uint64_t> strings_;
  std::string scratch_;
};

}  // namespace

void write_pprof(Sink& out, const analyze::Scope& scope) {
  PprofWriter writer(out, scope.model());
  list_stacks(scope, [&](std::span<const CalleeId> stack, uint64_t calls, uint64_t ns) {
    writer.add(stack, calls, ns);
  });
  writer.finish();
}

}  // namespace sonde::exports
