// The file that a recording goes to. It takes its name only once the program has started, so a
// recording that fails to start leaves an earlier trace as it was.
#pragma once

#include <atomic>
#include <functional>
#include <string>

#include "base/file.h"

namespace sonde::record {

class TraceFile {
 public:
  explicit TraceFile(std::string path);
  ~TraceFile();
  TraceFile(const TraceFile&) = delete;
  TraceFile& operator=(const TraceFile&) = delete;

  // Never throws, so that a full disk cannot cut the recorder off in the middle of a patch. After a
  // failure it drops what it is given. Any thread may call it, one at a time.
  void write(Bytes bytes);
  void take_name();
  // Hands over the first `size` bytes of a regular file. Any thread may call it.
  void read_back(uint64_t size, const std::function<void(Bytes)>& use) const;

  [[nodiscard]] uint64_t size() const { return size_; }
  // What is left on its disk should be left to others.
  [[nodiscard]] bool is_short_of_space() const { return short_of_space_; }
  [[nodiscard]] bool has_failed() const { return failed_; }
  [[nodiscard]] const std::string& failure() const { return failure_; }
  [[nodiscard]] bool is_regular() const { return regular_; }

 private:
  [[nodiscard]] std::optional<uint64_t> free_space() const;

  std::string path_;
  std::string target_;     // Behind any symbolic link.
  std::string temporary_;  // Empty once it has its name, and for a pipe or a device.
  Descriptor file_;
  bool regular_ = true;
  std::atomic<uint64_t> size_ = 0;
  uint64_t reserve_ = 0;
  uint64_t next_look_ = 0;  // At this size, the free space is read again.
  std::atomic<bool> short_of_space_ = false;
  std::string failure_;
  std::atomic<bool> failed_ = false;
};

}  // namespace sonde::record
