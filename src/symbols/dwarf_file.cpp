#include "symbols/dwarf_file.h"

#include <elfutils/libdwelf.h>

#include "base/error.h"
#include "base/hexadecimal.h"
#include "base/paths.h"
#include "symbols/board_cache.h"
#include "symbols/module_identity.h"

namespace sonde::symbols {

DwarfFile::DwarfFile(const Descriptor& file, const std::string& path, DebugSearch& search)
    : dwarf_(dwarf_begin(file.get(), DWARF_C_READ)) {
  if (!dwarf_) fail("its DWARF cannot be read: {}", dwarf_errmsg(-1));
  const char* link = nullptr;
  const void* id = nullptr;
  const ssize_t id_size = dwelf_dwarf_gnu_debugaltlink(dwarf_.get(), &link, &id);
  if (id_size <= 0) return;

  // libdw would open the named file by itself, but without checking it or knowing of --symbols.
  const std::string build_id =
      hexadecimal({static_cast<const uint8_t*>(id), static_cast<size_t>(id_size)});
  std::vector<std::string> candidates = search.by_build_id(build_id);
  // A relative link starts from the real file, and build-id folders are often full of links.
  const std::string real = read_link(fmt::format("/proc/self/fd/{}", file.get())).value_or(path);
  if (!is_board_copy(file)) {
    candidates.push_back(link[0] == '/' ? link : folder_of(real) + link);
  }
  for (const std::string& candidate : candidates) {
    shared_file_ = open_if_regular(candidate);
    if (!shared_file_ || identify(shared_file_, candidate).build_id != build_id) continue;
    shared_.reset(dwarf_begin(shared_file_.get(), DWARF_C_READ));
    if (!shared_) continue;
    dwarf_setalt(dwarf_.get(), shared_.get());
    return;
  }
  fail("part of its DWARF is in {} (build id {}), which was not found", link, build_id);
}

}  // namespace sonde::symbols
