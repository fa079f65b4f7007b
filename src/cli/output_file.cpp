#include "cli/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "base/error.h"
#include "base/progress.h"
#include "report/output.h"

namespace sonde::cli {
namespace {

Descriptor open_to_write(const std::string& path, int flags, const std::string& name) {
  // What is made from a trace is as private as the trace.
  Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0600));
  if (!file) fail_errno("cannot write {}", name);
  return file;
}

void write_file(const std::string& path, const std::function<void(Descriptor)>& write) {
  struct stat status = {};
  if (lstat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    return write(open_to_write(path, O_TRUNC, path));  // A device, a pipe or a link.
  }
  const std::string partial = fmt::format("{}.{}.part", path, getpid());
  Descriptor file = open_to_write(partial, O_EXCL, path);
  try {
    write(std::move(file));
    if (std::rename(partial.c_str(), path.c_str()) != 0) fail_errno("cannot write {}", path);
  } catch (...) {
    unlink(partial.c_str());
    throw;
  }
}

bool is_same_file(const std::string& one, const std::string& other) {
  struct stat a = {};
  struct stat b = {};
  return stat(one.c_str(), &a) == 0 && stat(other.c_str(), &b) == 0 && a.st_dev == b.st_dev &&
         a.st_ino == b.st_ino;
}

}  // namespace

void write_output(const std::string& path, const std::vector<std::string>& traces,
                  const std::function<void(Descriptor)>& write) {
  for (const std::string& trace : traces) {
    if (is_same_file(path, trace)) {
      throw UsageError(fmt::format("-o {} is the trace itself. Give another name", path));
    }
  }
  if (path == "-" && isatty(STDOUT_FILENO) == 1) Progress::dismiss();
  try {
    path == "-" ? write(Descriptor(dup(STDOUT_FILENO))) : write_file(path, write);
  } catch (const report::OutputClosed&) {
    return;
  }
}

}  // namespace sonde::cli
