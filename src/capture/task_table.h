// The threads being recorded. The kernel's events tell of their births and deaths; where there are
// none, a thread is known from its first request until its address space is gone.
#pragma once

#include <memory>
#include <unordered_map>

#include "capture/task.h"
#include "kernel/session.h"

namespace sonde::capture {

class TaskTable final : public TaskHost {
 public:
  TaskTable(trace::Writer& writer, Catalog& catalog, kernel::Session& session, LayerSet layers,
            const Clock& clock);

  // Adds the thread if it is new.
  std::shared_ptr<Task> get(pid_t pid, pid_t tid, Ticks time);
  [[nodiscard]] std::shared_ptr<Task> find(pid_t tid) const;

  // The rings have grown since the last turn.
  void begin_turn() { turns_.reset(); }
  void dispatch(const kernel::Event& event, Ticks time);
  // Returns the largest share of a ring that was full.
  double advance_all(Ticks limit);
  void flush_all();
  void hold_back(bool holds) { streams_.holds_back = holds; }
  [[nodiscard]] bool holds_back() const { return streams_.holds_back; }

  // The thread `former` has run a new program, and is now `pid`.
  std::shared_ptr<Task> after_exec(pid_t pid, pid_t former, Ticks time);
  void end(Task& task, Ticks time);
  void end_all(Ticks time);

  // Whether an exec that no agent told of leaves a gap that must be named.
  void expect_agents() { expects_agents_ = true; }

  trace::SiteId site(Layer layer, std::string_view name, bool instant, uint32_t pid,
                     std::optional<RunAddress> instruction) override;
  bool locates_faults(uint32_t pid) override;
  bool is_tracer(uint32_t pid, RunAddress address) override;
  bool is_agent(uint32_t pid, RunAddress address) override;
  bool may_have_closed(const kernel::Event& call, int descriptor, uint64_t since_ns) override;
  uint64_t ns_at(Ticks time) override { return clock_->ns_at(time); }
  void catch_up(Ticks time) override;
  void expect_renames() override { turns_to_read_names_ = 2; }
  uint32_t syscall_mode(const Layout& layout) override;
  void watch_syscalls(Task& task, const Unprobed& what) override;

 private:
  struct Turn {
    Ticks time;  // Of the task's next record, or earlier.
    std::shared_ptr<Task> task;
  };

  std::shared_ptr<Task> add(trace::Thread identity, Ticks time);
  [[nodiscard]] Task* thread_of(pid_t pid, pid_t except) const;
  void note_birth(Task& parent, const kernel::Event& event, Ticks time);
  void note_exec(Task& task, const std::string& name, Ticks time);
  void notice_failed_start(Task& task, const kernel::Event& event, Ticks time);
  void take_over(const std::shared_ptr<Task>& task, pid_t pid);
  void read_name(Task& task);
  [[nodiscard]] const Layout* layout_of(uint32_t pid) const;

  Streams streams_;
  kernel::Session* session_;
  const Clock* clock_;
  LayerSet layers_;
  std::optional<std::vector<Turn>> turns_;  // A heap, which is made when a turn first needs it.
  unsigned turns_to_read_names_ = 0;
  bool expects_agents_ = false;
  std::unordered_map<pid_t, std::shared_ptr<Task>> tasks_;
  Task* current_ = nullptr;  // Whose kernel event was the latest.
  trace::ThreadId next_id_ = 0;
};

}  // namespace sonde::capture
