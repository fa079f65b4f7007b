// Which file each descriptor of a process stands for, at the point that the stream has reached.
//
// A name may be missing but never wrong. So the table holds only what is certain, and forgets a
// descriptor as soon as a call begins that may close it.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

namespace sonde::capture {

using FileName = std::shared_ptr<const std::string>;  // Null if unknown.

class DescriptorTable {
 public:
  struct Entry {
    FileName name;
    bool survives_exec = false;  // For certain.
    bool from_proc = false;      // Read from /proc while the process ran.
    uint64_t since_ns = 0;
  };

  // The descriptors of a process that is stopped.
  static DescriptorTable of_process(uint32_t pid);

  Entry* find(int descriptor);
  void set(int descriptor, Entry entry);
  void close(uint32_t first, uint32_t last);
  void mark_close_on_exec(uint32_t first, uint32_t last);
  void exec();

  // A copy that the kernel made at some moment after `time_ns`.
  [[nodiscard]] DescriptorTable copy_after(uint64_t time_ns) const;

  // Descriptors can now be closed unseen, so none has a name until the next exec.
  void go_blind();
  // Another process uses the table too, so the events of one prove nothing about it.
  void share_between_processes() { shared_between_processes_ = true; }
  [[nodiscard]] bool may_ask_proc() const { return !blind_ && !shared_between_processes_; }

 private:
  std::map<uint32_t, Entry> entries_;
  bool blind_ = false;
  bool shared_between_processes_ = false;
};

}  // namespace sonde::capture
