#include "record/board_files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <array>
#include <cctype>
#include <climits>

#include "base/error.h"
#include "base/paths.h"
#include "remote/content.h"
#include "symbols/board_cache.h"

namespace sonde::record {
namespace {

constexpr uint64_t kMostCopiedBytes = uint64_t{8} << 30;  // In one recording.
constexpr uint64_t kLeftFree = 64 << 20;
constexpr time_t kSecondsKept = time_t{90} * 24 * 3600;

std::string folder_for(const std::string& host) {
  std::string folder = symbols::board_cache_folder();
  if (folder.empty()) return {};
  folder += "/_";
  for (const unsigned char c : host.substr(0, 80)) {
    folder += std::isalnum(c) != 0 || c == '.' || c == '-' || c == '@' ? fmt::format("{:c}", c)
                                                                       : fmt::format("%{:02x}", c);
  }
  for (size_t end = 0; end != std::string::npos;) {
    end = folder.find('/', end + 1);
    mkdir(folder.substr(0, end).c_str(), 0700);
  }
  return folder;
}

Descriptor open_if_same(const std::string& path, const remote::PlanWanted& original) {
  Descriptor file = symbols::open_if_regular(path);
  const bool is_same = file &&
                       static_cast<uint64_t>(lseek(file.get(), 0, SEEK_END)) == original.size &&
                       remote::content_hash(file) == original.hash;
  return is_same ? std::move(file) : Descriptor();
}

// This also sets the time of the last change of status, which tells when it was last used.
void set_time(const Descriptor& copy, const remote::PlanWanted& original) {
  const timespec time{static_cast<time_t>(original.modified_ns / 1'000'000'000),
                      static_cast<long>(original.modified_ns % 1'000'000'000)};
  const std::array times = {time, time};
  futimens(copy.get(), times.data());
}

}  // namespace

BoardFiles::Copy::Copy(const BoardFiles& files, const remote::PlanWanted& original)
    : files_(&files),
      original_(original),
      file_(open(files.folder_.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600)) {
  progress_.emplace(fmt::format("fetching {}", file_name(original.file.path)), original.size);
  // Without a cache, or room in it, it serves this recording alone.
  struct statvfs disk {};
  if (fstatvfs(file_.get(), &disk) != 0 ||
      uint64_t{disk.f_bavail} * disk.f_frsize < original.size + kLeftFree) {
    file_ = Descriptor(memfd_create(std::string(symbols::kMarkOfCopies).c_str(), MFD_CLOEXEC));
  }
}

void BoardFiles::Copy::add(Bytes bytes) {
  size_ += bytes.size();
  Progress::advance(bytes.size());
  try {
    if (failure_.empty()) write_all(file_.get(), bytes, "its copy in " + files_->folder_);
  } catch (const Error& error) {
    failure_ = error.what();
  }
}

Descriptor BoardFiles::Copy::finish() {
  progress_.reset();
  if (!failure_.empty()) throw Error(failure_);
  if (size_ != original_.size || remote::content_hash(file_) != original_.hash) {
    fail("{} changed while it was fetched from the board", original_.file.path);
  }
  set_time(file_, original_);
  files_->forget_unused();
  const std::string name = files_->name_of(original_);
  if (!files_->folder_.empty()) {
    unlink(name.c_str());  // A damaged one.
    linkat(AT_FDCWD, fmt::format("/proc/self/fd/{}", file_.get()).c_str(), AT_FDCWD, name.c_str(),
           AT_SYMLINK_FOLLOW);
  }
  return std::move(file_);
}

BoardFiles::BoardFiles(const std::string& host, std::vector<std::string> symbols)
    : folder_(folder_for(host)), search_(std::move(symbols)) {}

std::string BoardFiles::name_of(const remote::PlanWanted& original) const {
  return fmt::format(
      "{}/{}.{}", folder_,
      symbols::place_in_cache({original.file.path, "", original.size, original.modified_ns}),
      original.hash);
}

Descriptor BoardFiles::find(const remote::PlanWanted& original) {
  const std::string& path = original.file.path;
  if (original.hash.size() != remote::kHashDigits || path.size() > 2 * size_t{PATH_MAX} ||
      original.hash.find_first_not_of("0123456789abcdef") != std::string::npos) {
    fail("the board describes it wrongly");
  }
  if (Descriptor file = open_if_same(name_of(original), original)) {
    set_time(file, original);
    return file;
  }
  if (original.size > kMostCopiedBytes - copied_bytes_) fail("the board's files come to over 8 GB");
  copied_bytes_ += original.size;
  // It may have been installed again, or be among the user's files.
  std::vector<std::string> others = symbols::files_matching(folder_, "*." + original.hash);
  for (std::string& given : search_.given_by_name(std::string(file_name(path)))) {
    others.push_back(std::move(given));
  }
  for (const std::string& other : others) {
    const Descriptor file = open_if_same(other, original);
    if (!file) continue;
    Copy copy(*this, original);
    remote::read_blocks(file, [&](Bytes block) { copy.add(block); });
    return copy.finish();
  }
  return {};
}

void BoardFiles::forget_unused() const {
  for (const std::string& path : symbols::files_matching(folder_, "*")) {
    struct stat status {};
    if (stat(path.c_str(), &status) == 0 && status.st_ctime < time(nullptr) - kSecondsKept) {
      unlink(path.c_str());
    }
  }
}

}  // namespace sonde::record
