// What /proc tells of a traced process, and the way into its memory.
#pragma once

#include <sys/types.h>

#include <cstring>
#include <functional>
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
  bool has_ended = false;
  pid_t tracer = 0;
  uint64_t caught_signals = 0;
  int seccomp_mode = 0;
  int seccomp_filters = 0;
  bool has_shadow_stack = false;
};

std::optional<ThreadStatus> thread_status(pid_t tid);
bool is_our_descendant(pid_t tid);
bool is_alive(pid_t tid);

std::vector<pid_t> threads_of(pid_t pid);
// The leader, unless that has ended before the others.
pid_t live_thread(pid_t pid);
std::vector<pid_t> children_of(std::span<const pid_t> parents);  // It reads all of /proc.
Machine machine_of_process(pid_t tid);

// The threads in nested PID namespaces that know themselves by that id. It reads all of /proc.
std::vector<pid_t> nested_threads_called(pid_t own_tid);

std::vector<int> open_descriptors();  // Our own.

struct MemoryArea {
  RunRange range;
  bool executable = false;
  bool writable = false;
  FileOffset offset;
  uint64_t inode = 0;
  std::string path;
};

std::vector<MemoryArea> memory_areas(pid_t tid);
const MemoryArea* area_at(std::span<const MemoryArea> areas, RunAddress address);
// Whether it has attached a System V segment for which `matches` holds.
bool has_segment(pid_t tid, const std::function<bool(const MemoryArea&)>& matches);

RunRange pages_of(RunRange range);

inline uint64_t word_at(Bytes bytes, size_t offset, Machine machine) {
  uint64_t word = 0;
  word_size(machine) == 8 ? std::memcpy(&word, &bytes[offset], 8)
                          : std::memcpy(&word, &bytes[offset], 4);
  return word;
}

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
