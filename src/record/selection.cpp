#include "record/selection.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>

#include "base/paths.h"

namespace sonde::record {
namespace {

using namespace std::string_view_literals;

// Toolchains and bundled applications ship these outside the system's folders.
constexpr std::array kRuntimes = {"ld"sv,       "ld64"sv,        "libc"sv,     "libm"sv,
                                  "libdl"sv,    "libpthread"sv,  "librt"sv,    "libstdc++"sv,
                                  "libc++"sv,   "libc++abi"sv,   "libgcc_s"sv, "libunwind"sv,
                                  "libasan"sv,  "libhwasan"sv,   "liblsan"sv,  "libtsan"sv,
                                  "libubsan"sv, "libclang_rt"sv, "libatomic"sv};

// `libz` of libz.so.1.2 and of libz-1.2.so.
std::string_view stem(std::string_view name) {
  name = name.substr(0, name.find(".so"));
  for (size_t at = 1; at + 1 < name.size(); ++at) {
    if (name[at] == '-' && name[at + 1] >= '0' && name[at + 1] <= '9') return name.substr(0, at);
  }
  return name;
}

bool names_file(const std::string& pattern, std::string_view name) {
  const auto matches = [&](std::string_view form) {
    return form == pattern || fnmatch(pattern.c_str(), std::string(form).c_str(), 0) == 0;
  };
  if (name.empty()) return false;
  // Each shorter version: libz.so.1.2, libz.so.1, libz.so, libz.
  for (size_t end = name.size(); end != std::string_view::npos && end > 0;
       end = name.rfind('.', end - 1)) {
    if (matches(name.substr(0, end))) return true;
  }
  const std::string_view unversioned = stem(name);
  if (matches(unversioned)) return true;
  // The soname libc.so.6 leads to libc-2.31.so, or to musl's libc.so.
  if (name.ends_with(".so") && pattern.starts_with(std::string(unversioned) + ".so")) return true;
  // As the linker's -l has it.
  return name.starts_with("lib") &&
         (matches(unversioned.substr(3)) || matches(name.substr(0, name.find(".so")).substr(3)));
}

}  // namespace

bool names_library(const std::string& pattern, const std::string& path) {
  if (pattern.find('/') == std::string::npos) {
    return names_file(pattern, file_name(path));
  }
  if (fnmatch(pattern.c_str(), path.c_str(), 0) == 0) return true;
  std::array<char, PATH_MAX> wanted{};
  std::array<char, PATH_MAX> loaded{};
  return realpath(pattern.c_str(), wanted.data()) != nullptr &&
         realpath(path.c_str(), loaded.data()) != nullptr &&
         std::string_view(wanted.data()) == loaded.data();
}

bool is_users_library(std::string_view path) {
  if (!path.starts_with('/')) return false;  // The vDSO.
  const std::string_view below = path.substr(path.starts_with("/usr/") ? "/usr"sv.size() : 0);
  for (const std::string_view folder : {"/lib/", "/lib32/", "/lib64/", "/libx32/", "/libexec/"}) {
    if (below.starts_with(folder)) return false;
  }
  const std::string_view name = file_name(path);
  if (name.starts_with("ld-linux") || name.starts_with("ld-musl")) return false;
  const std::string_view library = stem(name);
  return std::ranges::find(kRuntimes, library.substr(0, library.find('.'))) == kRuntimes.end();
}

}  // namespace sonde::record
