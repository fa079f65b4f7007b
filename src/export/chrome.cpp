// Chrome's Trace Event Format. Each call is one complete event, so none can be left unbalanced.
//
// Viewers work out the nesting from the times alone, and they disagree about ties, which a clock
// with steps of 10 ns makes all the time. So a thread's times are made to rise by at least 1 ns.
#include <charconv>
#include <set>

#include "export/export.h"
#include "export/slices.h"
#include "report/caveats.h"
#include "report/common.h"

namespace sonde::exports {
namespace {

using analyze::CalleeId;
using report::Json;

constexpr size_t kLongestNumber = 24;

char* put_microseconds(char* at, uint64_t ns) {
  at = std::to_chars(at, at + kLongestNumber, ns / 1000).ptr;
  const auto rest = static_cast<unsigned>(ns % 1000);
  at[0] = '.';
  at[1] = static_cast<char>('0' + rest / 100);
  at[2] = static_cast<char>('0' + rest / 10 % 10);
  at[3] = static_cast<char>('0' + rest % 10);
  return at + 4;
}

class ChromeWriter {
 public:
  ChromeWriter(Sink& out, const analyze::Model& model) : out_(out) {
    for (CalleeId id = 0; id < model.callees().size(); ++id) {
      heads_.push_back(fmt::format(",\n{{\"name\":{},\"cat\":\"{}\",\"ph\":{}",
                                   Json::quoted(slice_name(model, id)),
                                   layer_name(slice_layer(model, id)),
                                   model.callee(id).instant ? R"("i","s":"t")" : R"("X")"));
    }
  }

  void begin_thread(const trace::Thread& thread) {
    ids_ = fmt::format(R"(,"pid":{},"tid":{},"ts":)", thread.pid, thread.tid);
    earliest_ = 0;
    if (named_.insert(thread.pid).second) name("process_name", thread.process_name);
    name("thread_name", thread.name);
  }

  uint64_t begin(CalleeId /*callee*/, uint64_t ns) { return next_time(ns); }

  void end(CalleeId callee, uint64_t start, uint64_t ns, const Arguments& arguments) {
    char* at = Sink::put(put_head(callee, start), R"(,"dur":)");
    finish(put_microseconds(at, next_time(ns) - start), arguments);
  }

  void instant(CalleeId callee, uint64_t ns, const Arguments& arguments) {
    finish(put_head(callee, next_time(ns)), arguments);
  }

 private:
  uint64_t next_time(uint64_t ns) {
    ns = std::max(ns, earliest_);
    earliest_ = ns + 1;
    return ns;
  }

  void name(std::string_view kind, const std::string& text) {
    out_.write(fmt::format("{}{{\"name\":\"{}\",\"ph\":\"M\"{}0,\"args\":{{\"name\":{}}}}}",
                           std::exchange(separator_, ",\n"), kind, ids_, Json::quoted(text)));
  }

  // It reserves enough for a duration too.
  char* put_head(CalleeId callee, uint64_t ns) {
    char* at = out_.reserve(heads_[callee].size() + ids_.size() + 3 * kLongestNumber);
    return put_microseconds(Sink::put(Sink::put(at, heads_[callee]), ids_), ns);
  }

  void finish(char* at, const Arguments& arguments) {
    if (arguments.empty()) return out_.commit(Sink::put(at, "}"));
    out_.commit(at);
    for (const Argument& argument : arguments) {
      out_.write(&argument == arguments.data() ? R"(,"args":{")" : R"(,")");
      out_.write(argument.name);
      out_.write(R"(":)");
      out_.write(argument.number ? std::to_string(*argument.number) : Json::quoted(argument.text));
    }
    out_.write("}}");
  }

  Sink& out_;
  std::vector<std::string> heads_;  // By callee.
  std::string ids_;
  std::set<uint32_t> named_;
  std::string_view separator_ = "\n";
  uint64_t earliest_ = 0;
};

}  // namespace

void write_chrome(Sink& out, const analyze::Scope& scope) {
  const trace::Contents& contents = scope.model().contents();
  out.write(R"({"traceEvents":[)");
  ChromeWriter writer(out, scope.model());
  Slicer<ChromeWriter>::play(scope, writer);
  std::string notes;
  for (const std::string& note : report::all_caveats(contents)) {
    notes += (notes.empty() ? "" : ",") + Json::quoted(note);
  }
  out.write(fmt::format(
      "\n],\n\"displayTimeUnit\":\"ns\",\n\"otherData\":{{\"command\":{},\"complete\":{},"
      "\"lost_events\":{},\"notes\":[{}]}}}}\n",
      Json::quoted(report::command_of(contents)), contents.complete(),
      analyze::lost_events(contents), notes));
}

}  // namespace sonde::exports
