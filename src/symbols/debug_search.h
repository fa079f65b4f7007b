// The places that may hold a module's debug data. The network is never one of them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace sonde::symbols {

// Share one among all modules: the user's folders are walked once, when first needed.
class DebugSearch {
 public:
  // `given` are the files and folders of --symbols. Throws a UsageError if one does not exist.
  explicit DebugSearch(std::vector<std::string> given = {},
                       std::string system_folder = "/usr/lib/debug");

  // Files that may be a copy of the module, or its debug file. The caller checks them.
  std::vector<std::string> by_build_id(const std::string& build_id);
  // The user's files of that name, or of that name and `.debug`.
  std::vector<std::string> given_by_name(const std::string& name);
  // Where a .gnu_debuglink of the module may lead.
  std::vector<std::string> by_debug_link(const std::string& module_path, const std::string& link);

  // Tells that a candidate was accepted.
  void mark_used(const std::string& path);
  // Those of the given files and folders that have supplied nothing.
  [[nodiscard]] const std::vector<std::string>& unused() const { return unused_; }

 private:
  struct Index {
    std::multimap<std::string, std::string> by_build_id;
    std::multimap<std::string, std::string> by_name;
  };

  const Index& index();

  std::vector<std::string> given_;
  std::vector<std::string> unused_;
  std::string system_folder_;
  std::optional<Index> index_;
};

}  // namespace sonde::symbols
