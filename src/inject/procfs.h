// What /proc tells of a traced process, and the way into its memory.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/machine.h"
#include "base/units.h"

namespace sonde::inject {

size_t page_size();

struct ThreadStatus {
  std::string name;
  pid_t pid = 0;
  pid_t parent = 0;
  pid_t own_tid = 0;    // As the thread itself knows it.
  bool nested = false;  // In a PID namespace below ours.
  bool stopped = false;
  uid_t euid = 0;
};

std::optional<ThreadStatus> thread_status(pid_t tid);
bool is_our_descendant(pid_t tid);

// The threads in nested PID namespaces that know themselves by that id. It reads all of /proc.
std::vector<pid_t> nested_threads_called(pid_t own_tid);

std::vector<int> open_descriptors();  // Our own.

struct MemoryArea {
  RunRange range;
  bool executable = false;
  FileOffset offset;
  uint64_t inode = 0;
  std::string path;
};

std::vector<MemoryArea> memory_areas(pid_t tid);

// Stays usable after the process has changed its user, and until its last thread has left.
class Memory {
 public:
  // If that is refused, every access fails with the reason.
  explicit Memory(pid_t pid);

  void read(RunAddress address, std::span<uint8_t> out) const;
  // Ignores the protection: a page of a file gets a private copy.
  void write(RunAddress address, Bytes bytes) const;
  [[nodiscard]] uint64_t read_word(RunAddress address, Machine machine) const;
  [[nodiscard]] std::string read_path(RunAddress address) const;

  template <typename T>
  [[nodiscard]] std::vector<T> read_array(RunAddress address, size_t count) const {
    std::vector<T> values(count);
    read(address, {reinterpret_cast<uint8_t*>(values.data()), count * sizeof(T)});
    return values;
  }

 private:
  void check(ssize_t done, size_t wanted, std::string_view verb) const;

  Descriptor file_;
  int open_error_;
};

}  // namespace sonde::inject
