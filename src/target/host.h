// The host, as the recorder on a board sees it. Any thread may call it.
#pragma once

#include <map>
#include <mutex>
#include <tuple>

#include "remote/messages.h"

namespace sonde::target {

class Host final : public capture::Planner {
 public:
  Host(Descriptor from_host, Descriptor to_host);

  // Throws if the host has closed its stream.
  remote::ToBoard receive();
  // Waits for room on the link. Once that is lost it drops the message, since an exception could
  // cut the recorder off in the middle of a patch.
  void send(const remote::ToHost& message);

  std::shared_ptr<const capture::PlannedModule> plan(capture::ModuleFile file) override;
  std::vector<capture::OpenCalls> unwind(const capture::StackSamples& stacks) override;
  void saw(const trace::Site& site) override;
  bool must_time(trace::FunctionRef function) override {
    return rule_of({.function = function}).has_value();
  }
  // Which rule of --keep-slow names the site.
  std::optional<size_t> rule_of(const trace::Site& site);

  // Lets send() get well ahead of the link, so that is_backed_up() warns before it has to wait.
  void allow_backlog();
  bool is_backed_up();
  remote::LinkUse link_use();

  // The host can take no more, or is gone.
  [[nodiscard]] bool wants_no_more() const;
  [[nodiscard]] bool is_gone() const;

 private:
  using Planned = std::shared_ptr<const capture::PlannedModule>;
  // Device, inode, size, and the times of the last changes to content and status.
  using FileKey = std::tuple<uint64_t, uint64_t, int64_t, int64_t, int64_t>;
  struct File {
    std::string hash;
    std::map<std::pair<capture::ModuleFile::Role, trace::ModuleId>, Planned> answers;
    size_t plans_then = 0;  // A new plan may change the answers.
  };

  Planned await_plan(const Descriptor& file);
  void send_file(const Descriptor& file);

  Descriptor from_host_;
  Descriptor to_host_;

  std::mutex sending_;
  std::string outbox_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  Nanos waited_{};
  std::optional<std::chrono::steady_clock::time_point>
      backed_up_at_;  // When last asked, if it was.

  std::mutex asking_;  // One question at a time.
  std::map<FileKey, File> files_;
  std::map<trace::ModuleId, Planned> plans_;
  std::map<std::pair<Layer, std::string>, std::optional<size_t>> rules_by_name_;

  std::mutex watching_;
  std::map<trace::FunctionRef, size_t> watched_;
};

}  // namespace sonde::target
