// Stands for a capture that runs on a board: answers its questions, and passes on what it tells.
#pragma once

#include "record/board_files.h"
#include "record/output.h"
#include "record/slow_names.h"

namespace sonde::record {

// Nothing in a message is trusted. Throws an Error for one that a recorder would not send.
class BoardCapture {
 public:
  struct Parts {
    capture::Planner& planner;
    SlowNames& names;
    Output& output;
    capture::Observer& observer;
    BoardFiles& files;
    std::function<void(const remote::ToBoard&)> answer;
  };

  explicit BoardCapture(Parts parts) : parts_(std::move(parts)) {}

  void take(remote::ToHost message);

  [[nodiscard]] bool has_started() const { return has_started_; }
  // If the link was too slow.
  [[nodiscard]] const std::optional<trace::Note>& link_note() const { return link_note_; }
  [[nodiscard]] const std::optional<trace::End>& end() const { return end_; }

 private:
  void handle(remote::PlanWanted& wanted);
  void handle(const remote::FilePiece& piece);
  void handle(const remote::RuleWanted& wanted);
  void handle(const capture::StackSamples& stacks);
  void handle(const trace::Site& site);
  void handle(const remote::Chunks& chunks);
  void handle(const remote::ReducedBegins& begins);
  void handle(const remote::ReducedEnds& ends);
  void handle(const remote::Started& started);
  void handle(const remote::WaitsForDescendants& waits);
  void handle(const remote::WaitsForProgram& waits);
  void handle(const remote::Stopped& stopped);
  void handle(const remote::Snapshot& snapshot);
  void handle(const remote::LinkUse& use);
  void handle(const trace::End& end);
  void plan(const std::function<Descriptor()>& open);

  Parts parts_;
  std::optional<remote::PlanWanted> wanted_;
  std::optional<BoardFiles::Copy> copy_;
  size_t plans_sent_ = 0;  // Modules are numbered in that order.
  size_t sites_ = 0;
  std::optional<capture::Reducer::Purpose> purpose_;
  std::string reduced_;
  bool has_started_ = false;
  bool has_stopped_ = false;
  std::optional<trace::Note> link_note_;
  std::optional<trace::End> end_;
};

}  // namespace sonde::record
