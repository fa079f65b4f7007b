#include "symbols/board_cache.h"

#include <glob.h>
#include <lzma.h>

#include <cstdlib>

#include "base/error.h"

namespace sonde::symbols {

std::string cache_folder(std::string_view name) {
  for (const auto& [variable, below] :
       {std::pair("XDG_CACHE_HOME", ""), std::pair("HOME", "/.cache")}) {
    const char* value = getenv(variable);
    if (value != nullptr && value[0] == '/')
      return fmt::format("{}{}/sonde/{}", value, below, name);
  }
  return {};
}

std::string place_in_cache(const ModuleIdentity& module) {
  const std::string key =
      fmt::format("{} {} {}", module.file_size, module.modified_ns, module.path);
  return fmt::format("{:016x}",
                     lzma_crc64(reinterpret_cast<const uint8_t*>(key.data()), key.size(), 0));
}

Descriptor open_board_copy(const ModuleIdentity& module) {
  const std::string pattern = fmt::format("*/{}.*", place_in_cache(module));
  for (const std::string& path : files_matching(board_cache_folder(), pattern)) {
    Descriptor file = open_if_regular(path);
    if (file && is_same(module, identify(file, path))) return file;
  }
  return {};
}

bool is_board_copy(const Descriptor& file) {
  const auto path = read_link(fmt::format("/proc/self/fd/{}", file.get()));
  return path && path->find(kMarkOfCopies) != std::string::npos;
}

std::vector<std::string> files_matching(const std::string& folder, const std::string& pattern) {
  std::string escaped;
  for (const char c : folder) escaped += c == '/' ? std::string{c} : std::string{'\\', c};
  glob_t found{};
  std::vector<std::string> paths;
  if (!folder.empty() && glob((escaped + "/" + pattern).c_str(), 0, nullptr, &found) == 0) {
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  }
  globfree(&found);
  return paths;
}

}  // namespace sonde::symbols
