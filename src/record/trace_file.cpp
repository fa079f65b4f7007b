#include "record/trace_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>

#include "base/error.h"

namespace sonde::record {

TraceFile::TraceFile(std::string path) : path_(std::move(path)), target_(path_) {
  struct stat status {};
  const bool exists = stat(path_.c_str(), &status) == 0;
  if (exists && !S_ISREG(status.st_mode)) {
    file_ = Descriptor(open(path_.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY));
    regular_ = false;
  } else {
    std::array<char, PATH_MAX> resolved{};
    if (exists && realpath(path_.c_str(), resolved.data()) != nullptr) target_ = resolved.data();
    std::string name = target_.substr(0, target_.rfind('/') + 1) + ".sonde-XXXXXX";
    file_ = Descriptor(mkostemp(name.data(), O_CLOEXEC));  // For its owner only.
    if (file_) temporary_ = name;
  }
  if (!file_) fail("cannot write {}: {}\nChoose another file with -o.", path_, errno_text(errno));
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
  }
}

void TraceFile::take_name() {
  if (temporary_.empty() || failed_) return;
  if (rename(temporary_.c_str(), target_.c_str()) == 0) return temporary_.clear();
  failure_ = fmt::format("cannot write {}: {}", path_, errno_text(errno));
  failed_ = true;
}

}  // namespace sonde::record
