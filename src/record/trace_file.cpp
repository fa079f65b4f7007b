#include "record/trace_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <tuple>
#include <vector>

#include "base/error.h"
#include "base/paths.h"
#include "record/caller.h"

namespace sonde::record {
namespace {

// What a recording leaves free: this share of what was free at its start, up to the most.
constexpr uint64_t kShareLeftFree = 4;
constexpr uint64_t kMostLeftFree = uint64_t{1} << 30;
constexpr uint64_t kLooksPerReserve = 64;

}  // namespace

TraceFile::TraceFile(std::string path) : path_(std::move(path)), target_(path_) {
  struct stat status {};
  const bool exists = stat(path_.c_str(), &status) == 0;
  if (exists && !S_ISREG(status.st_mode)) {
    file_ = Descriptor(open(path_.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY));
    regular_ = false;
  } else {
    std::array<char, PATH_MAX> resolved{};
    if (exists && realpath(path_.c_str(), resolved.data()) != nullptr) target_ = resolved.data();
    std::string name = folder_of(target_) + ".sonde-XXXXXX";
    file_ = Descriptor(mkostemp(name.data(), O_CLOEXEC));  // For its owner only.
    if (file_) temporary_ = name;
    // Whoever ran sudo will want to read it. Some file systems have no owners.
    if (const auto owner = caller_ids()) std::ignore = fchown(file_.get(), owner->uid, owner->gid);
  }
  if (!file_) fail("cannot write {}: {}\nChoose another file with -o.", path_, errno_text(errno));
  reserve_ = std::min(free_space().value_or(0) / kShareLeftFree, kMostLeftFree);
}

std::optional<uint64_t> TraceFile::free_space() const {
  struct statvfs disk {};
  if (!regular_ || fstatvfs(file_.get(), &disk) != 0 || disk.f_blocks == 0) return std::nullopt;
  return uint64_t{disk.f_bavail} * disk.f_frsize;
}

TraceFile::~TraceFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void TraceFile::write(Bytes bytes) {
  if (failed_) return;
  try {
    write_all(file_.get(), bytes, path_);
  } catch (const Error& error) {
    failure_ = error.what();
    failed_ = true;
    return;
  }
  size_ += bytes.size();
  if (reserve_ == 0 || size_ < next_look_) return;
  next_look_ = size_ + reserve_ / kLooksPerReserve;
  if (free_space().value_or(reserve_) < reserve_) short_of_space_ = true;
}

void TraceFile::read_back(uint64_t size, const std::function<void(Bytes)>& use) const {
  std::vector<uint8_t> block(size_t{1} << 20);
  for (uint64_t done = 0; done < size;) {
    const ssize_t got =
        pread(file_.get(), block.data(), std::min<uint64_t>(block.size(), size - done),
              static_cast<off_t>(done));
    if (got < 0) fail_errno("cannot read {}", path_);
    if (got == 0) fail("{} has been cut short", path_);
    use({block.data(), static_cast<size_t>(got)});
    done += static_cast<uint64_t>(got);
  }
}

void TraceFile::take_name() {
  if (temporary_.empty() || failed_) return;
  if (rename(temporary_.c_str(), target_.c_str()) == 0) return temporary_.clear();
  failure_ = fmt::format("cannot write {}: {}", path_, errno_text(errno));
  failed_ = true;
}

}  // namespace sonde::record
