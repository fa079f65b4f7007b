#include "base/folder.h"

#include <dirent.h>

#include <charconv>
#include <cstring>
#include <memory>

namespace sonde {

// Not by glob(), which would bring the user database into a static recorder.
std::vector<int> numbered_entries(const std::string& path) {
  std::vector<int> numbers;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path.c_str()), closedir);
  while (const dirent* entry = folder ? readdir(folder.get()) : nullptr) {
    const char* const name = entry->d_name;
    int number = 0;
    if (std::from_chars(name, name + std::strlen(name), number).ec == std::errc())
      numbers.push_back(number);
  }
  return numbers;
}

}  // namespace sonde
