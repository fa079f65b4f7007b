// Wrong names are worse than none, so each kind of candidate has its proof: a build id, the
// checksum of a debug link or, for a module with neither, the very same code.
#include "symbols/debug_files.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <lzma.h>

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/paths.h"
#include "symbols/board_cache.h"

namespace sonde::symbols {
namespace {

constexpr size_t kLargestMiniDebugInfo = size_t{256} << 20;

bool has_dwarf(const binary::Module& module) {
  return std::ranges::any_of(module.sections(), [](const binary::Section& section) {
    return (section.name == ".debug_info" || section.name == ".zdebug_info") &&
           !section.bytes.empty();
  });
}

bool has_same_code(const binary::Module& module, const binary::Module& copy) {
  return !module.text().empty() && std::ranges::all_of(module.text(), [&](LinkRange range) {
    return std::ranges::equal(module.bytes_in(range), copy.bytes_in(range));
  });
}

std::vector<uint8_t> decompress_xz(Bytes packed) {
  lzma_stream stream{};
  const std::unique_ptr<lzma_stream, decltype(&lzma_end)> owner(&stream, &lzma_end);
  lzma_ret status = lzma_stream_decoder(&stream, kLargestMiniDebugInfo, 0);
  stream.next_in = packed.data();
  stream.avail_in = packed.size();
  std::vector<uint8_t> bytes;
  while (status == LZMA_OK && stream.total_out < kLargestMiniDebugInfo) {
    bytes.resize(std::clamp<size_t>(2 * stream.total_out, 65536, kLargestMiniDebugInfo));
    stream.next_out = bytes.data() + stream.total_out;
    stream.avail_out = bytes.size() - stream.total_out;
    status = lzma_code(&stream, LZMA_FINISH);
  }
  if (status != LZMA_STREAM_END) fail("its MiniDebugInfo is damaged or too large");
  bytes.resize(stream.total_out);
  return bytes;
}

std::string build_id_mismatch(const std::string& found, const ModuleIdentity& module) {
  return fmt::format("its build id is {}, and that of {} is {}", found.empty() ? "missing" : found,
                     module.path, module.build_id.empty() ? "missing" : module.build_id);
}

}  // namespace

class DebugFiles::Finder {
 public:
  Finder(DebugFiles& found, ModuleIdentity identity, const binary::Module* module,
         DebugSearch& search)
      : found_(found), identity_(std::move(identity)), module_(module), search_(search) {}

  void run(const Descriptor& file) {
    if (module_ != nullptr) {
      found_.has_names_ = module_->has_symbol_table();
      take_dwarf(*module_, file, identity_.path);
    }
    if (complete()) return;
    const bool is_from_board = is_board_copy(file);
    if (!is_from_board) tried_.insert(identity_.path);
    for (const std::string& path : search_.by_build_id(identity_.build_id)) try_copy(path);
    if (module_ != nullptr) follow_debug_link(is_from_board);
    for (const std::string& path : search_.given_by_name(std::string(file_name(identity_.path)))) {
      try_copy(path);
    }
    if (accepted_) found_.refusals_.clear();
    if (module_ != nullptr && !found_.has_names_) unpack_mini_debug_info();
  }

 private:
  // Gives the reason to refuse a file, or nothing.
  using Check = std::function<std::string(const binary::Module&)>;

  [[nodiscard]] bool complete() const { return found_.has_names_ && found_.dwarf_file_; }

  void try_copy(const std::string& path) {
    try_file(path, [&](const binary::Module& copy) -> std::string {
      if (copy.build_id() != identity_.build_id) {
        return build_id_mismatch(copy.build_id(), identity_);
      }
      if (!identity_.build_id.empty()) return {};
      if (module_ != nullptr && has_same_code(*module_, copy)) return {};
      return fmt::format("it has no build id, and its code cannot be matched with that of {}",
                         identity_.path);
    });
  }

  void follow_debug_link(bool is_from_board) {
    GElf_Word wanted = 0;
    const char* link = dwelf_elf_gnu_debuglink(module_->elf(), &wanted);
    if (link == nullptr) return;
    for (const std::string& path : is_from_board ? search_.given_by_name(link)
                                                 : search_.by_debug_link(identity_.path, link)) {
      try_file(path, [&](const binary::Module& debug) -> std::string {
        if (!identity_.build_id.empty() && !debug.build_id().empty() &&
            debug.build_id() != identity_.build_id) {
          return build_id_mismatch(debug.build_id(), identity_);
        }
        const uint32_t checksum = lzma_crc32(debug.file().data(), debug.file().size(), 0);
        if (checksum == wanted) return {};
        return fmt::format("its checksum is {:08x}, and the debug link in {} asks for {:08x}",
                           checksum, identity_.path, wanted);
      });
    }
  }

  void try_file(const std::string& path, const Check& check) {
    if (complete() || !tried_.insert(path).second) return;
    const Descriptor file = open_if_regular(path);
    if (!file) return;
    try {
      auto candidate = std::make_unique<binary::Module>(file, path);
      if (std::string reason = check(*candidate); !reason.empty()) {
        found_.refusals_.push_back({path, std::move(reason)});
        return;
      }
      if (candidate->has_symbol_table() || has_dwarf(*candidate)) {
        accepted_ = true;
        search_.mark_used(path);
      }
      take_dwarf(*candidate, file, path);
      take_names(std::move(candidate));
    } catch (const Error& error) {
      found_.refusals_.push_back({path, error.what()});
    }
  }

  void unpack_mini_debug_info() {
    const binary::Section* section = module_->section(".gnu_debugdata");
    if (section == nullptr) return;
    try {
      take_names(std::make_unique<binary::Module>(decompress_xz(section->bytes), ".gnu_debugdata"));
    } catch (const Error& error) {
      found_.refusals_.push_back({identity_.path, error.what()});
    }
  }

  void take_dwarf(const binary::Module& source, const Descriptor& file, const std::string& path) {
    if (found_.dwarf_file_ || !has_dwarf(source)) return;
    found_.dwarf_file_ = Descriptor(fcntl(file.get(), F_DUPFD_CLOEXEC, 0));
    found_.dwarf_path_ = path;
  }

  void take_names(std::unique_ptr<binary::Module> source) {
    if (found_.has_names_) return;
    // If the module is gone, even a stripped copy has its exported names.
    if (!source->has_symbol_table() && module_ != nullptr) return;
    found_.symbols_ = source->symbols();
    found_.has_names_ = source->has_symbol_table();
    found_.names_ = std::move(source);
  }

  DebugFiles& found_;
  ModuleIdentity identity_;
  const binary::Module* module_;
  DebugSearch& search_;
  std::set<std::string> tried_;
  bool accepted_ = false;
};

DebugFiles::DebugFiles(ModuleIdentity identity, const binary::Module* module,
                       const Descriptor& file, DebugSearch& search) {
  Finder(*this, std::move(identity), module, search).run(file);
}

}  // namespace sonde::symbols
