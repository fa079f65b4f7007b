#include "capture/kernel_flow_files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/ioctl.h>

#include <cerrno>
#include <climits>
#include <utility>

#include "base/file.h"

namespace sonde::capture {
namespace {

using enum kernel::Syscall::Effect;

// The flags of close_range.
constexpr uint32_t kRangeUnshare = 1U << 1;
constexpr uint32_t kRangeCloseOnExec = 1U << 2;

FileName shared_name(std::string text) {
  return std::make_shared<const std::string>(std::move(text));
}

// Null if the result would be longer than any path, as after a long walk through "..".
FileName join(const FileName& directory, std::string_view path) {
  if (!directory || path == ".") return directory;
  if (directory->size() + path.size() >= PATH_MAX) return nullptr;
  return shared_name(fmt::format("{}{}{}", *directory, directory->ends_with('/') ? "" : "/", path));
}

bool closes(const kernel::Syscall& syscall) {
  return syscall.effect == kClose || syscall.effect == kCloseRange;
}

}  // namespace

bool opens_path(const kernel::Syscall& syscall) {
  return syscall.effect == kOpen || syscall.effect == kOpenAt || syscall.effect == kOpenAt2 ||
         syscall.effect == kCreat;
}

void FileTracker::seed(uint32_t pid) {
  *table_ = std::make_shared<DescriptorTable>(DescriptorTable::of_process(pid));
}

void FileTracker::inherit(FileTracker& parent, const kernel::Event& birth) {
  *table_ = *parent.table_;
  parent.newborn_ = table_;
  parent.newborn_is_thread_ = birth.other_pid == birth.pid;
  if (!parent.newborn_is_thread_) {
    *table_ = std::make_shared<DescriptorTable>(table().copy_after(parent.call_.time_ns));
  }
}

void Legacy::settle() {
  if (!copy_after_ns) return;
  table = std::make_shared<DescriptorTable>(table->copy_after(*copy_after_ns));
  copy_after_ns.reset();
}

std::shared_ptr<Legacy> FileTracker::bequeath(uint64_t clone_flags, uint64_t now_ns) {
  const bool shares = (clone_flags & CLONE_FILES) != 0;
  if (shares && (clone_flags & CLONE_THREAD) == 0) table().share_between_processes();
  return legacy_ = std::make_shared<Legacy>(
             Legacy{*table_, shares ? std::nullopt : std::optional(now_ns)});
}

void FileTracker::inherit(Legacy& legacy) {
  legacy.settle();
  if (legacy.table != nullptr) *table_ = std::move(legacy.table);
}

void FileTracker::cloned(uint64_t flags) {
  const bool shares = (flags & CLONE_FILES) != 0;
  if (newborn_ && shares && !newborn_is_thread_) {
    *newborn_ = *table_;
    table().share_between_processes();
  } else if (newborn_ && !shares && newborn_is_thread_) {
    *newborn_ = std::make_shared<DescriptorTable>(table().copy_after(call_.time_ns));
  }
  newborn_.reset();
}

void FileTracker::unshare() {
  if (table_->use_count() == 1) return;
  *table_ = std::make_shared<DescriptorTable>(table().copy_after(call_.time_ns));
}

void FileTracker::exec() {
  unshare();
  table().exec();
}

void FileTracker::forget() {
  table().close(0, UINT32_MAX);
  call_.syscall = nullptr;
}

FileUse FileTracker::enter(const kernel::Event& event) {
  call_ = event;
  FileUse use{event.descriptor};
  if (use.descriptor >= 0) {
    if (const auto* entry = table().find(use.descriptor)) use.name = entry->name;
    // Of the probes, the witness knows only the closes that the streams have not reached.
    if (event.probed && !use.name && !closes(*event.syscall) &&
        !witness_->may_have_closed(event, use.descriptor, event.time_ns)) {
      use.name = ask_proc(use.descriptor, event.time_ns);
    }
  }
  // Another thread can get the number again before this call is seen to end.
  const auto descriptor = static_cast<uint32_t>(event.descriptor);
  const auto [second, third] = event.arguments;
  switch (event.syscall->effect) {
    case kClose:
      table().close(descriptor, descriptor);
      break;
    case kDup2:
    case kDup3:
      if (second != descriptor) table().close(second, second);
      break;
    case kCloseRange:
      if ((third & (kRangeUnshare | kRangeCloseOnExec)) == 0) table().close(descriptor, second);
      break;
    default:
      break;
  }
  return use;
}

void FileTracker::exit(const kernel::Event& event, FileUse& use) {
  result_ = static_cast<int64_t>(event.value);
  exit_ns_ = event.time_ns;
  if (call_.syscall == nullptr) return;
  const kernel::Syscall::Effect effect = call_.syscall->effect;
  if (legacy_ != nullptr) std::exchange(legacy_, nullptr)->settle();
  if (!use.name && use.descriptor >= 0 && result_ != -EBADF && !closes(*call_.syscall) &&
      !call_.probed) {
    use.name = ask_proc(use.descriptor, call_.time_ns);
  }
  const auto descriptor = static_cast<uint32_t>(call_.descriptor);
  const auto [second, third] = call_.arguments;
  if (effect == kClose || result_ == -EBADF) {
    // A look at /proc may have come just before the descriptor went, or before it was made.
    const auto* entry = table().find(call_.descriptor);
    if (entry != nullptr && entry->from_proc) {
      if (effect != kClose) use.name = nullptr;
      table().close(descriptor, descriptor);
    }
  }
  if (result_ < 0) return;
  const auto result = static_cast<int>(result_);
  switch (effect) {
    case kOpen:
      return table().set(result, {nullptr, (second & O_CLOEXEC) == 0, false, exit_ns_});
    case kOpenAt:
      return table().set(result, {nullptr, (third & O_CLOEXEC) == 0, false, exit_ns_});
    case kOpenAt2:
    case kCreat:
      return table().set(result, {nullptr, effect == kCreat, false, exit_ns_});
    case kDup:
    case kDup2:
      if (result != use.descriptor) duplicate(result, use, true);
      return;
    case kDup3:
      return duplicate(result, use, (third & O_CLOEXEC) == 0);
    case kFcntl:
    case kIoctl:
      return control(result_, use);
    case kCloseRange:
      if ((third & kRangeUnshare) != 0) unshare();
      if ((third & kRangeCloseOnExec) != 0) return table().mark_close_on_exec(descriptor, second);
      return table().close(descriptor, second);
    case kUnshare:
      if ((call_.value & CLONE_FILES) != 0) unshare();
      return;
    case kIoUring:
      return table().go_blind();
    default:
      return;
  }
}

void FileTracker::duplicate(int to, const FileUse& from, bool survives_exec) {
  table().set(to, {from.name, survives_exec, false, exit_ns_});
}

void FileTracker::control(int64_t result, const FileUse& use) {
  const auto [command, argument] = call_.arguments;
  std::optional<bool> survives_exec;
  if (call_.syscall->effect == kIoctl) {
    if (command == FIOCLEX || command == FIONCLEX) survives_exec = command == FIONCLEX;
  } else if (command == F_DUPFD || command == F_DUPFD_CLOEXEC) {
    duplicate(static_cast<int>(result), use, command == F_DUPFD);
  } else if (command == F_SETFD) {
    survives_exec = (argument & FD_CLOEXEC) == 0;
  }
  if (!survives_exec) return;
  if (auto* entry = table().find(use.descriptor)) entry->survives_exec = *survives_exec;
}

FileName FileTracker::opened(std::optional<std::string_view> path, const FileUse& directory) {
  if (call_.syscall == nullptr) return nullptr;
  FileName name;
  if (path) {
    const bool whole = path->starts_with('/') || directory.descriptor < 0;
    name = whole ? shared_name(std::string(*path)) : join(directory.name, *path);
  }
  auto* entry = result_ < 0 ? nullptr : table().find(static_cast<int>(result_));
  if (entry != nullptr && entry->since_ns == exit_ns_) {
    if (name) return entry->name = name;
    name = ask_proc(static_cast<int>(result_), exit_ns_);
  }
  return name || !path ? name : shared_name(std::string(*path));
}

// /proc shows the present, and the stream lags behind it. Its answer holds for an earlier moment
// only if nothing has closed the descriptor since. Either way it is asked only once.
FileName FileTracker::ask_proc(int descriptor, uint64_t since_ns) {
  if (!table().may_ask_proc()) return nullptr;
  DescriptorTable::Entry entry{.since_ns = since_ns};
  if (const auto* known = table().find(descriptor)) {
    if (known->since_ns > since_ns) return nullptr;
    if (known->name || known->from_proc) return known->name;
    entry = *known;
  }
  entry.from_proc = true;
  auto target = read_link(fmt::format("/proc/{}/fd/{}", call_.tid, descriptor));
  if (target && !witness_->may_have_closed(call_, descriptor, since_ns)) {
    entry.name = shared_name(std::move(*target));
  }
  table().set(descriptor, entry);
  return entry.name;
}

}  // namespace sonde::capture
