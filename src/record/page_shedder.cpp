#include "record/page_shedder.h"

#include <unistd.h>

#include <chrono>
#include <sstream>

#include "base/file.h"

namespace sonde::record {
namespace {

constexpr size_t kSmallFile = 16 << 20;
constexpr size_t kMostMapped = 6 << 20;

// Of all files, in this process.
size_t resident_bytes() {
  std::istringstream fields(read_file("/proc/self/statm").value_or(""));
  size_t pages = 0;
  fields >> pages >> pages >> pages;  // Mapped, resident, and resident of files.
  return pages * static_cast<size_t>(getpagesize());
}

}  // namespace

PageShedder::PageShedder(const binary::Module& module) {
  if (module.file().size() <= kSmallFile) return;
  watcher_ = std::jthread([&module](const std::stop_token& stop) {
    for (size_t floor = resident_bytes(); !stop.stop_requested();) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      if (resident_bytes() < floor + kMostMapped) continue;
      module.release(module.file());
      floor = resident_bytes();
    }
  });
}

}  // namespace sonde::record
