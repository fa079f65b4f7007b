// Planning reads a whole file, in a dozen passes, and each page that it touches counts as the
// recorder's memory. Rather than teach every pass to give pages back, a thread watches their
// number.
#pragma once

#include <thread>

#include "binary/module.h"

namespace sonde::record {

// While it lives, only a few megabytes of the module's file stay mapped in. The rest stay cached.
class PageShedder {
 public:
  explicit PageShedder(const binary::Module& module);

 private:
  std::jthread watcher_;  // None for a small file.
};

}  // namespace sonde::record
