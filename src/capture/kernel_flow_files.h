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
  // Whether the descriptor may have been closed between `since_ns`, in that call, and the present.
  virtual bool may_have_closed(const kernel::Event& call, int descriptor, uint64_t since_ns) = 0;
};

// The file that one system call works on.
struct FileUse {
  int descriptor = -1;
  FileName name;
};

// The table that a child starts with. The kernel copies it at some moment inside the parent's call.
struct Legacy {
  std::shared_ptr<DescriptorTable> table;
  std::optional<uint64_t> copy_after_ns;  // Unless it is shared, or the copy has been made.

  void settle();
};

class FileTracker {
 public:
  explicit FileTracker(CloseWitness& witness) : witness_(&witness) {}

  void seed(uint32_t pid);
  void inherit(FileTracker& parent, const kernel::Event& birth);
  // The same without the kernel's events: for a thread, and before and after a fork.
  void share(FileTracker& sibling) { *table_ = *sibling.table_; }
  std::shared_ptr<Legacy> bequeath(uint64_t clone_flags, uint64_t now_ns);
  void inherit(Legacy& legacy);
  [[nodiscard]] bool is_shared() const { return table_->use_count() > 1; }

  // Null unless the table has it, if only as one that has no name.
  const DescriptorTable::Entry* known(int descriptor) {
    const DescriptorTable::Entry* entry = table().find(descriptor);
    return entry != nullptr && (entry->name || entry->from_proc) ? entry : nullptr;
  }
  FileUse enter(const kernel::Event& event);
  // Of the call that entered last. May find the name that `use` lacks.
  void exit(const kernel::Event& event, FileUse& use);
  // After the exit of a call that opens a path: the file's name, given that path if it is known.
  FileName opened(std::optional<std::string_view> path, const FileUse& directory);

  // Around a signal handler, which makes calls of its own.
  [[nodiscard]] const kernel::Event& call() const { return call_; }
  void go_on(const kernel::Event& call) { call_ = call; }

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
  std::shared_ptr<Legacy> legacy_;  // Of the call in progress.
  bool newborn_is_thread_ = false;
  kernel::Event call_;
  int64_t result_ = 0;
  uint64_t exit_ns_ = 0;
};

// Whether the call takes a path and returns a descriptor.
bool opens_path(const kernel::Syscall& syscall);

}  // namespace sonde::capture
