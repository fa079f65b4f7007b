#include "capture/running_code.h"

#include <elf.h>
#include <sys/personality.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "base/paths.h"
#include "capture/program_rules.h"
#include "capture/vdso.h"
#include "inject/bootstrap.h"
#include "inject/target.h"

namespace sonde::capture {
namespace {

using inject::MemoryArea;
using Role = ModuleFile::Role;

// mlock and madvise may have cut a segment's mapping into pieces.
std::vector<MemoryArea> mapped_code(std::span<const MemoryArea> areas) {
  std::vector<MemoryArea> code;
  for (const MemoryArea& area : areas) {
    if (!area.executable || area.path.starts_with("/SYSV") || (area.inode == 0 && !is_vdso(area)))
      continue;
    if (!code.empty() && code.back().inode == area.inode &&
        code.back().range.end == area.range.begin &&
        code.back().offset + code.back().range.size() == area.offset) {
      code.back().range.end = area.range.end;
    } else {
      code.push_back(area);
    }
  }
  return code;
}

uint64_t inode_at_auxiliary(pid_t tid, Machine machine, std::span<const MemoryArea> areas,
                            uint64_t type) {
  const std::string text = read_file(fmt::format("/proc/{}/auxv", tid)).value_or("");
  const Bytes vector(reinterpret_cast<const uint8_t*>(text.data()), text.size());
  const size_t word = word_size(machine);
  for (size_t at = 0; at + 2 * word <= vector.size(); at += 2 * word) {
    if (inject::word_at(vector, at, machine) != type) continue;
    const MemoryArea* area = inject::area_at(areas, {inject::word_at(vector, at + word, machine)});
    return area == nullptr ? 0 : area->inode;
  }
  return 0;
}

bool is_data(pid_t tid, const MemoryArea& area) {
  if (area.writable) return true;
  const Descriptor file = inject::open_mapped(tid, area);
  std::string magic(SELFMAG, '\0');
  return pread(file.get(), magic.data(), magic.size(), 0) >= 0 && magic != ELFMAG;
}

}  // namespace

bool reading_implies_running(pid_t tid) {
  const std::string text = read_file(fmt::format("/proc/{}/personality", tid)).value_or("");
  return (std::strtoul(text.c_str(), nullptr, 16) & READ_IMPLIES_EXEC) != 0;
}

void RunningCode::plan(pid_t tid, Machine machine, std::span<const RunRange> hooks) {
  const std::vector<MemoryArea> areas = inject::memory_areas(tid);
  const uint64_t own = inode_at_auxiliary(tid, machine, areas, AT_ENTRY);
  const uint64_t loader = inode_at_auxiliary(tid, machine, areas, AT_BASE);
  code_ = mapped_code(areas);
  modules_.clear();
  program_ = nullptr;
  is_static_ = loader == 0;
  has_gaps_ = false;
  for (const MemoryArea& area : code_) {
    if (area.inode != 0 && area.inode == own) add(tid, area, Role::kProgram, hooks);
  }
  if (program_ == nullptr) fail("its code is not mapped from its file");
  if (!program_->plan.refusal.empty()) return;
  const bool shows_data = reading_implies_running(tid);
  // From the top, which is the order in which they were loaded.
  for (auto area = code_.rbegin(); area != code_.rend(); ++area) {
    if (area->inode == own || (is_vdso(*area) && !wants_vdso_)) continue;
    if (shows_data && is_data(tid, *area)) continue;
    try {
      add(tid, *area, area->inode == loader ? Role::kLoader : Role::kLibrary, hooks);
    } catch (const Error& error) {
      // Without these, nothing would tell of its threads and children.
      const std::string name = std::string(file_name(area->path));
      if ((loader != 0 && area->inode == loader) || name.starts_with("libc.") ||
          name.starts_with("libc-")) {
        fail("{} cannot be traced: {}", area->path, error.what());
      }
      catalog_->gap("the calls and threads of " + area->path, error.what(), "");
      has_gaps_ = true;
    }
  }
}

void RunningCode::add(pid_t tid, const MemoryArea& area, Role role,
                      std::span<const RunRange> hooks) {
  const trace::ModuleId program = program_ == nullptr ? 0 : program_->id;
  const auto open = [&] {
    Descriptor file = inject::open_mapped(tid, area);
    if (!file) fail("its file has been deleted or replaced, and only root can read the old one");
    return file;
  };
  std::string path = area.path;
  if (constexpr std::string_view kDeleted = " (deleted)"; path.ends_with(kDeleted)) {
    path.resize(path.size() - kDeleted.size());
  }
  const PlannedModule& module = await(is_vdso(area) ? vdso_file(tid, area, program)
                                                    : ModuleFile{role, path, open(), program});
  if (role == Role::kProgram) {
    program_ = &module;
    path_ = path;
  }
  const auto segment = inject::segment_in(module.plan, area);
  if (!segment || module.plan.machine != program_->plan.machine) return;
  if (!is_vdso(area) && !module.plan.patches.empty() &&
      inject::differs_from_file(tid, area, open(), segment->range, hooks)) {
    fail(
        "its code differs from its file: a debugger, a uprobe or the program itself has changed "
        "it");
  }
  const bool loads_libraries = role == Role::kLoader || (role == Role::kProgram && is_static_ &&
                                                         loads_libraries_itself(module.plan, path));
  modules_.push_back({*segment, {&module, segment->module.bias, loads_libraries}});
}

const PlannedModule& RunningCode::await(ModuleFile file) {
  using Answer = std::pair<const PlannedModule*, std::string>;
  const auto answer = std::make_shared<std::optional<Answer>>();
  plans_->plan(std::move(file), [answer](const PlannedModule* module, const std::string& error) {
    *answer = {module, error};
  });
  while (!*answer) idle_();
  const auto [module, error] = answer->value_or(Answer());
  if (module == nullptr) fail("{}", error);
  return *module;
}

bool RunningCode::is_current(std::span<const MemoryArea> areas) const {
  return std::ranges::equal(mapped_code(areas), code_,
                            [](const MemoryArea& a, const MemoryArea& b) {
                              return a.range == b.range && a.inode == b.inode;
                            });
}

}  // namespace sonde::capture
