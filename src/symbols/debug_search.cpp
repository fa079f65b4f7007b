#include "symbols/debug_search.h"

#include <fts.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <memory>
#include <utility>

#include "base/error.h"
#include "base/paths.h"
#include "base/text.h"
#include "symbols/module_identity.h"

namespace sonde::symbols {
namespace {

void append_found(const std::multimap<std::string, std::string>& paths, const std::string& key,
                  std::vector<std::string>& found) {
  for (auto [at, end] = paths.equal_range(key); at != end; ++at) found.push_back(at->second);
}

}  // namespace

DebugSearch::DebugSearch(std::vector<std::string> given, std::string system_folder)
    : given_(std::move(given)), system_folder_(std::move(system_folder)) {
  for (std::string& path : given_) {
    if (access(path.c_str(), R_OK) != 0) {
      throw UsageError(fmt::format(
          "cannot read --symbols {}: {}; give a folder of unstripped copies, or one such file",
          printable(path), errno_text(errno)));
    }
    while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  }
  unused_ = given_;
}

const DebugSearch::Index& DebugSearch::index() {
  if (index_) return *index_;
  Index& index = index_.emplace();
  for (std::string root : given_) {
    std::array<char*, 2> roots = {root.data(), nullptr};
    // Links to folders are not followed: those of a sysroot lead out of it.
    const std::unique_ptr<FTS, decltype(&fts_close)> tree(
        fts_open(roots.data(), FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, nullptr), &fts_close);
    if (!tree) continue;
    while (const FTSENT* entry = fts_read(tree.get())) {
      if (entry->fts_info != FTS_F && entry->fts_info != FTS_SL) continue;
      const std::string path = entry->fts_path;
      const Descriptor file = open_if_regular(path);
      if (!file) continue;
      index.by_name.emplace(file_name(path), path);
      std::string build_id = identify(file, path).build_id;
      if (!build_id.empty()) index.by_build_id.emplace(std::move(build_id), path);
    }
  }
  return index;
}

std::vector<std::string> DebugSearch::by_build_id(const std::string& build_id) {
  std::vector<std::string> found;
  if (build_id.size() < 3) return found;
  append_found(index().by_build_id, build_id, found);
  found.push_back(fmt::format("{}/.build-id/{}/{}.debug", system_folder_, build_id.substr(0, 2),
                              build_id.substr(2)));
  return found;
}

std::vector<std::string> DebugSearch::given_by_name(const std::string& name) {
  std::vector<std::string> found;
  append_found(index().by_name, name, found);
  append_found(index().by_name, name + ".debug", found);
  return found;
}

std::vector<std::string> DebugSearch::by_debug_link(const std::string& module_path,
                                                    const std::string& link) {
  const std::string folder = folder_of(module_path);
  std::vector<std::string> found = {folder + link, folder + ".debug/" + link,
                                    system_folder_ + folder + link};
  append_found(index().by_name, link, found);
  return found;
}

void DebugSearch::mark_used(const std::string& path) {
  std::erase_if(unused_, [&](const std::string& root) {
    return path == root || root == "/" || path.starts_with(root + "/");
  });
}

}  // namespace sonde::symbols
