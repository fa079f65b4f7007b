// Follows one thread's system calls to keep its table of descriptors, and names each call's file.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "capture/descriptor_table.h"
#include "kernel/event.h"

namespace sonde::capture {

class CloseWitness {
 public:
  virtual ~CloseWitness() = default;
  // As kernel::Session::may_have_closed().
  virtual bool may_have_closed(uint32_t pid, int descriptor, uint64_t since_ns) = 0;
};

// The file that one system call works on.
struct FileUse {
  int descriptor = -1;
  FileName name;
};

class FileTracker {
 public:
  explicit FileTracker(CloseWitness& witness) : witness_(&witness) {}

  void seed(uint32_t pid);
  void inherit(FileTracker& parent, const kernel::Event& birth);

  FileUse enter(const kernel::Event& event);
  // Of the call that entered last. May find the name that `use` lacks.
  void exit(const kernel::Event& event, FileUse& use);
  // After the exit of a call that opens a path: the file's name, given that path if it is known.
  FileName opened(std::optional<std::string_view> path, const FileUse& directory);

  void cloned(uint64_t flags);
  void exec();
  void forget();

 private:
  using Table = std::shared_ptr<DescriptorTable>;

  DescriptorTable& table() { return **table_; }
  void unshare();
  void duplicate(int to, const FileUse& from, bool survives_exec);
  void control(int64_t result, const FileUse& use);
  FileName ask_proc(int descriptor, uint64_t since_ns);

  CloseWitness* witness_;
  // Held through one more pointer, because a parent learns only after a birth what the child
  // shares.
  std::shared_ptr<Table> table_ = std::make_shared<Table>(std::make_shared<DescriptorTable>());
  std::shared_ptr<Table> newborn_;
  bool newborn_is_thread_ = false;
  kernel::Event call_;
  int64_t result_ = 0;
  uint64_t exit_ns_ = 0;
};

// Whether the call takes a path and returns a descriptor.
bool opens_path(const kernel::Syscall& syscall);

}  // namespace sonde::capture
