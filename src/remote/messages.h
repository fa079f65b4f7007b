// What the host and the recorder on a board say to each other. The host gives one order, and then
// only answers. Every member of these structs travels, and of those that they hold; see members.h.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "capture/capture.h"
#include "capture/doctor.h"
#include "capture/reducer.h"

namespace sonde::remote {

struct Record {
  capture::Options options;
  // With either of these, the board reduces.
  std::vector<trace::SlowRule> slow_rules;
  std::optional<Nanos> last;
  // Standard output and error are one file on the host, so they must keep their order.
  bool joins_outputs = false;
  uint32_t closed_streams = 0;  // A bit for each standard descriptor that the host was not given.
};
struct Diagnose {};

// A function that a rule of --keep-slow names.
struct Watched {
  uint32_t function = 0;
  uint32_t rule = 0;
};
struct NewPlan {
  capture::PlannedModule module;
  std::vector<Watched> watched;
};
struct SamePlan {
  trace::ModuleId id = 0;
};
struct SendFile {};
struct RuleFound {
  std::optional<size_t> rule;
};

struct Unwound {
  std::vector<capture::OpenCalls> threads;
};

struct Failure {
  std::string text;
  std::optional<int> launch_status;  // If the program could not be run.
};

using ToBoard =
    std::variant<Record, Diagnose, NewPlan, SamePlan, SendFile, RuleFound, Unwound, Failure>;

// Answered by a plan or a Failure, perhaps after SendFile.
struct PlanWanted {
  capture::ModuleFile file;  // Its descriptor stays behind.
  uint64_t size = 0;
  int64_t modified_ns = 0;
  std::string hash;
};
// A block of content.h, compressed. An empty one ends the file.
struct FilePiece {
  std::string packed;
};
// For a site that is no function. Answered by RuleFound.
struct RuleWanted {
  trace::Site site;
};
// Whole chunks of the trace.
struct Chunks {
  std::string bytes;
};
// Around the chunks of a reduced trace, which replaces the one before.
struct ReducedBegins {
  capture::Reducer::Purpose purpose = capture::Reducer::Purpose::kCheckpoint;
};
struct ReducedEnds {};
// As capture::Observer has them.
struct Started {};
struct WaitsForDescendants {};
struct WaitsForProgram {};
struct Stopped {
  trace::End end;
};
struct Snapshot {
  Ticks now;
};

// How long the recorder has waited for room on the link, and in how long a run.
struct LinkUse {
  Nanos waited{};
  Nanos elapsed{};
};

// StackSamples are answered by Unwound. An End, a Diagnosis or a Failure is the last.
using ToHost =
    std::variant<PlanWanted, FilePiece, RuleWanted, capture::StackSamples, trace::Site, Chunks,
                 ReducedBegins, ReducedEnds, Started, WaitsForDescendants, WaitsForProgram, Stopped,
                 Snapshot, LinkUse, trace::End, capture::Diagnosis, Failure>;

// Append the message with its length.
void encode(const ToBoard& message, std::string& out);
void encode(const ToHost& message, std::string& out);

// Wait for a message, and give none if the stream ends first. Throw an Error if it is malformed.
std::optional<ToBoard> read_from_host(const Descriptor& stream);
std::optional<ToHost> read_from_board(const Descriptor& stream);

// Tells apart builds that would not understand each other: by the version, the agent's source and
// the messages' shape.
std::string dialect();

}  // namespace sonde::remote
