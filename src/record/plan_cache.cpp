// A plan is code that the traced program will run, so a stale or damaged one must never be used.
// Times and build ids can stay the same when a file changes. The key is therefore a hash of all
// that goes into a plan: the file's bytes, the PlanInputs, and the builds of sonde and its
// libraries.
//
// An entry is named by its key, and holds a checksum, the key again and the packed ModulePlan.
#include "record/plan_cache.h"

#include <link.h>
#include <sys/stat.h>

#include "remote/content.h"
#include "remote/packing.h"

namespace sonde::record {
namespace {

using remote::content_hash;
using remote::kHashDigits;
using remote::pack;

constexpr PrivateFolder::Limits kLimits{.bytes = 256 << 20, .files = 1000};
constexpr size_t kNewLevels = 3;           // .cache/sonde/plans, but never a home.
constexpr off_t kSmallestFile = 64 << 10;  // Others take less than a millisecond to plan.

// The notes of what is loaded hold its build ids. Sonde's own file may have none.
std::string this_build() {
  std::string build;
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t /*size*/, void* out) {
        for (const ElfW(Phdr) & header : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
          if (header.p_type != PT_NOTE) continue;
          // NOLINTNEXTLINE(performance-no-int-to-ptr)
          const auto* notes = reinterpret_cast<const char*>(object->dlpi_addr + header.p_vaddr);
          static_cast<std::string*>(out)->append(notes, header.p_filesz);
        }
        return 0;
      },
      &build);
  struct stat own {};
  stat("/proc/self/exe", &own);
  return build + fmt::format("{} {} {}", own.st_size, own.st_mtim.tv_sec, own.st_mtim.tv_nsec);
}

// The hash is not proof against forgery. So the key also tells which file it is, and whose: a
// stranger's cannot stand in for it.
std::string key_of(const struct stat& file, const std::string& content, const PlanInputs& inputs) {
  static const std::string build = content_hash(this_build());
  std::string all = fmt::format("{} {} {} {} ", build, content, file.st_ino, file.st_uid);
  pack(all, inputs);
  return content_hash(all);
}

}  // namespace

ModulePlan PlanCache::get(const Descriptor& file, const PlanInputs& inputs,
                          const std::function<ModulePlan()>& make) {
  struct stat status {};
  if (fstat(file.get(), &status) != 0 || status.st_size < kSmallestFile) return make();
  if (!folder_) folder_.emplace(path_, kNewLevels, kLimits);
  if (!*folder_) return make();
  const std::string content = content_hash(file);
  const std::string key = key_of(status, content, inputs);
  if (std::optional<ModulePlan> kept = find(key)) return std::move(*kept);
  ModulePlan plan = make();
  if (content_hash(file) == content) keep(key, plan);  // It may have been written to meanwhile.
  return plan;
}

std::optional<ModulePlan> PlanCache::find(const std::string& key) const {
  const std::optional<std::string> entry = folder_->read(key);
  if (!entry || entry->size() < kHashDigits) return std::nullopt;
  const std::string_view rest = std::string_view(*entry).substr(kHashDigits);
  if (!rest.starts_with(key) || !entry->starts_with(content_hash(rest))) return std::nullopt;
  return remote::Unpacker(rest.substr(key.size()), SIZE_MAX).last<ModulePlan>();
}

void PlanCache::keep(const std::string& key, const ModulePlan& plan) const {
  std::string entry = std::string(kHashDigits, ' ') + key;
  pack(entry, plan);
  entry.replace(0, kHashDigits, content_hash(std::string_view(entry).substr(kHashDigits)));
  folder_->write(key, entry);
}

}  // namespace sonde::record
