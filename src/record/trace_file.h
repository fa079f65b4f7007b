// The file that a recording goes to. It takes its name only once the program has started, so a
// recording that fails to start leaves an earlier trace as it was.
#pragma once

#include <atomic>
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

  [[nodiscard]] bool has_failed() const { return failed_; }
  [[nodiscard]] const std::string& failure() const { return failure_; }
  [[nodiscard]] bool is_regular() const { return regular_; }

 private:
  std::string path_;
  std::string target_;     // Behind any symbolic link.
  std::string temporary_;  // Empty once it has its name, and for a pipe or a device.
  Descriptor file_;
  bool regular_ = true;
  std::string failure_;
  std::atomic<bool> failed_ = false;
};

}  // namespace sonde::record
