#include "record/private_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <tuple>
#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace sonde::record {
namespace {

constexpr uint64_t kLeftFree = 256 << 20;  // The trace may need the same disk.

// Gives its size.
std::optional<uint64_t> size_if_private(const Descriptor& file, mode_t type) {
  struct stat status {};
  const bool is_private = fstat(file.get(), &status) == 0 && (status.st_mode & S_IFMT) == type &&
                          status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
  return is_private ? std::optional<uint64_t>(status.st_size) : std::nullopt;
}

// Under sudo the path may lead into the caller's home, where root must leave nothing.
bool may_enter(const Descriptor& folder) {
  struct stat status {};
  return fstat(folder.get(), &status) == 0 && (geteuid() != 0 || status.st_uid == 0);
}

// Step by step, so that each check holds for the very folder that is used.
Descriptor open_private(const std::string& path, size_t new_levels) {
  constexpr int kFlags = O_PATH | O_DIRECTORY | O_CLOEXEC;
  std::vector<std::string_view> names = split(path, '/');
  std::erase(names, "");
  if (names.empty()) return {};
  Descriptor folder(open("/", kFlags));
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string name(names[i]);
    if (i + new_levels >= names.size()) mkdirat(folder.get(), name.c_str(), 0700);
    folder = Descriptor(openat(folder.get(), name.c_str(), kFlags));
    if (!may_enter(folder)) return {};
  }
  return size_if_private(folder, S_IFDIR) ? std::move(folder) : Descriptor();
}

bool may_write(const Descriptor& folder, uint64_t size) {
  struct statvfs disk {};
  rlimit limit{};  // Passing it raises a signal.
  return fstatvfs(folder.get(), &disk) == 0 &&
         uint64_t{disk.f_bavail} * disk.f_frsize >= size + kLeftFree &&
         getrlimit(RLIMIT_FSIZE, &limit) == 0 && size <= limit.rlim_cur;
}

}  // namespace

PrivateFolder::PrivateFolder(const std::string& path, size_t new_levels, Limits limits)
    : folder_(open_private(path, new_levels)), limits_(limits) {}

std::optional<std::string> PrivateFolder::read(const std::string& name) const {
  const Descriptor file(
      openat(folder_.get(), name.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  const std::optional<uint64_t> size = size_if_private(file, S_IFREG);
  if (!size || *size > limits_.bytes) return std::nullopt;
  std::string bytes(*size, '\0');
  if (::read(file.get(), bytes.data(), bytes.size()) != std::ssize(bytes)) return std::nullopt;
  futimens(file.get(), nullptr);
  return bytes;
}

void PrivateFolder::write(const std::string& name, std::string_view bytes) const {
  if (bytes.size() > limits_.bytes || !may_write(folder_, bytes.size())) return;
  make_room(bytes.size());
  // One that a killed recorder leaves is removed in its turn.
  const std::string draft = fmt::format("{}.{}", name, getpid());
  const Descriptor file(
      openat(folder_.get(), draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (::write(file.get(), bytes.data(), bytes.size()) != std::ssize(bytes) ||
      renameat(folder_.get(), draft.c_str(), folder_.get(), name.c_str()) != 0) {
    unlinkat(folder_.get(), draft.c_str(), 0);
  }
}

void PrivateFolder::make_room(uint64_t size) const {
  const std::unique_ptr<DIR, int (*)(DIR*)> list(
      fdopendir(openat(folder_.get(), ".", O_RDONLY | O_CLOEXEC)), closedir);
  std::vector<std::tuple<time_t, long, uint64_t, std::string>> files;  // Time, size and name.
  while (const dirent* entry = list ? readdir(list.get()) : nullptr) {
    struct stat status {};
    if (fstatat(folder_.get(), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
        !S_ISREG(status.st_mode)) {
      continue;
    }
    files.emplace_back(status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_size,
                       entry->d_name);
    size += status.st_size;
  }
  std::ranges::sort(files, std::greater{});
  for (; !files.empty() && (size > limits_.bytes || files.size() >= limits_.files);
       files.pop_back()) {
    const auto& [seconds, nanoseconds, bytes, name] = files.back();
    unlinkat(folder_.get(), name.c_str(), 0);
    size -= bytes;
  }
}

}  // namespace sonde::record
