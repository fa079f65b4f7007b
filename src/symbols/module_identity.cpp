#include "symbols/module_identity.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <memory>
#include <utility>

#include "base/error.h"
#include "base/hexadecimal.h"
#include "base/nanoseconds.h"

namespace sonde::symbols {
namespace {

// Not through binary::Module, because the file that dwz shares among modules is not a module.
std::string read_build_id(const Descriptor& file) {
  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(
      elf_begin(file.get(), ELF_C_READ_MMAP, nullptr), &elf_end);
  const void* bytes = nullptr;
  const ssize_t size = elf ? dwelf_elf_gnu_build_id(elf.get(), &bytes) : 0;
  if (size <= 0) return {};
  return hexadecimal({static_cast<const uint8_t*>(bytes), static_cast<size_t>(size)});
}

}  // namespace

ModuleIdentity identify(const Descriptor& file, std::string path) {
  struct stat status {};
  if (fstat(file.get(), &status) != 0) fail_errno("cannot examine {}", path);
  return {std::move(path), read_build_id(file), static_cast<uint64_t>(status.st_size),
          nanoseconds(status.st_mtim)};
}

bool is_same(const ModuleIdentity& module, const ModuleIdentity& file) {
  if (!module.build_id.empty()) return file.build_id == module.build_id;
  return file.file_size == module.file_size && file.modified_ns == module.modified_ns;
}

Descriptor open_if_regular(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0) {
    return {};
  }
  return Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

}  // namespace sonde::symbols
