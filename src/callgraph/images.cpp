#include "callgraph/images.h"

#include <glob.h>

#include <algorithm>
#include <cstdlib>
#include <map>

#include "base/error.h"
#include "base/paths.h"
#include "base/text.h"
#include "code/cpu.h"
#include "symbols/board_cache.h"

namespace sonde::callgraph {
namespace {

using Paths = std::vector<std::string>;

std::string parent_of(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, slash);
}

std::string real_path(const std::string& path) {
  const std::unique_ptr<char, decltype(&std::free)> real(realpath(path.c_str(), nullptr),
                                                         &std::free);
  return real ? real.get() : path;
}

// In a sysroot, an absolute link means a file of the sysroot.
std::string inside(const std::string& root, const std::string& path) {
  std::string at = root + path;
  for (int hops = 0; !root.empty() && hops < 16; ++hops) {
    const std::optional<std::string> link = read_link(at);
    if (!link) break;
    at = link->starts_with('/') ? root + *link : parent_of(at) + '/' + *link;
  }
  return at;
}

Paths matching(const std::string& pattern) {
  glob_t found{};
  glob(pattern.c_str(), 0, nullptr, &found);
  Paths paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

// The folders that ldconfig is told of, and those that loaders try last.
Paths usual_folders(const std::string& root, const binary::Module& program) {
  constexpr size_t kMostFiles = 256;
  Paths folders;
  Paths files = {root + "/etc/ld.so.conf"};
  // musl's loader is /lib/ld-musl-CPU.so.1, and its list is /etc/ld-musl-CPU.path.
  if (const std::string_view loader = file_name(program.interpreter());
      loader.starts_with("ld-musl-")) {
    files = {fmt::format("{}/etc/{}.path", root, loader.substr(0, loader.find('.')))};
  }
  for (size_t i = 0; i < std::min(files.size(), kMostFiles); ++i) {
    if (!symbols::open_if_regular(files[i])) continue;
    const std::string text = read_file(files[i]).value_or("");
    for (std::string_view line : split(text, '\n')) {
      line = line.substr(0, line.find('#'));
      line = line.substr(0, line.find_last_not_of(" \t\r") + 1);
      if (line.starts_with('/')) {
        for (const std::string_view folder : split(line, ':')) folders.emplace_back(folder);
      } else if (line.starts_with("include ")) {
        const std::string pattern(line.substr(line.rfind(' ') + 1));
        std::ranges::move(matching(root + (pattern.starts_with('/') ? "" : "/etc/") + pattern),
                          std::back_inserter(files));
      }
    }
  }
  for (const char* pattern : {"/lib/*-linux-*", "/usr/lib/*-linux-*"}) {
    for (const std::string& path : matching(root + pattern)) {
      folders.push_back(path.substr(root.size()));
    }
  }
  folders.insert(folders.end(), {"/lib64", "/usr/lib64", "/lib", "/usr/lib"});
  return folders;
}

class Loader {
 public:
  Loader(const Request& request, symbols::DebugSearch& search, std::vector<std::string>& gaps)
      : request_(request), search_(search), gaps_(gaps), roots_(request.symbol_paths) {
    roots_.emplace_back();
  }

  std::vector<std::unique_ptr<Image>> run() {
    for (uint32_t i = 0; i < request_.files.size(); ++i) open_wanted(i);
    const auto given = static_cast<uint32_t>(images_.size());
    for (const bool programs : {true, false}) {
      for (uint32_t id = 0; id < given; ++id) {
        if (images_[id]->scope.empty() && images_[id]->module.is_program() == programs) link(id);
      }
    }
    return std::move(images_);
  }

 private:
  uint32_t add(const std::string& path, Descriptor file) {
    const std::string real = symbols::is_board_copy(file) ? path : real_path(path);
    if (const auto known = by_path_.find(real); known != by_path_.end()) return known->second;
    symbols::ModuleIdentity identity = symbols::identify(file, real);
    auto image = std::make_unique<Image>(std::move(identity), std::move(file));
    if (!code::make_cpu(image->module.machine(), image->module.word_size())) {
      fail("{} is for a CPU whose code sonde cannot read; it reads x86 and ARM", path);
    }
    if (image->module.text().empty()) {
      fail("{} holds no code. If it is a debug file, give it with --symbols", path);
    }
    images_.push_back(std::move(image));
    return by_path_[real] = static_cast<uint32_t>(images_.size() - 1);
  }

  uint32_t add_recorded(const symbols::ModuleIdentity& identity) {
    Descriptor copy = symbols::open_board_copy(identity);
    if (const Descriptor here = symbols::open_if_regular(identity.path);
        copy && !(here && symbols::is_same(identity, symbols::identify(here, identity.path)))) {
      std::erase(roots_, "");  // This machine's libraries are not the board's.
      return add(identity.path, std::move(copy));
    }
    Paths paths = search_.by_build_id(identity.build_id);
    paths.insert(paths.begin(), identity.path);
    for (const std::string& root : request_.symbol_paths) {
      paths.push_back(inside(root, identity.path));
    }
    for (const std::string& path : paths) {
      Descriptor file = symbols::open_if_regular(path);
      if (file && symbols::is_same(identity, symbols::identify(file, path)) &&
          !binary::Module(file, path).text().empty()) {
        return add(path, std::move(file));
      }
    }
    fail("{} {} since the recording. Record again, or give the old build with --symbols",
         identity.path, symbols::open_if_regular(identity.path) ? "has changed" : "has gone");
  }

  void open_wanted(uint32_t index) {
    const Wanted& wanted = request_.files[index];
    const std::string& path = wanted.identity.path;
    try {
      Image& image =
          *images_[wanted.recorded ? add_recorded(wanted.identity) : add(path, open_to_read(path))];
      image.own = image.own || wanted.own;
      image.wanted.push_back(index);
    } catch (const Error& error) {
      if (wanted.own) throw;
      refused_.push_back(real_path(path));
      note(error.what());
    }
  }

  [[nodiscard]] bool is_for_this_machine() const {
    return !roots_.empty() && roots_.back().empty();
  }

  void note(std::string gap) {
    if (std::ranges::find(gaps_, gap) == gaps_.end()) gaps_.push_back(std::move(gap));
  }

  uint32_t try_library(const std::string& path, const Image& user, bool own) {
    Descriptor file = symbols::open_if_regular(path);
    if (!file || std::ranges::find(refused_, real_path(path)) != refused_.end()) return kNone;
    try {
      const binary::Module module(file, path);
      if (module.machine() != user.module.machine() ||
          module.word_size() != user.module.word_size()) {
        return kNone;
      }
      const size_t known = images_.size();
      const uint32_t id = add(path, std::move(file));
      const std::string& real = images_[id]->identity.path;
      if (id == known) images_[id]->own = own && !real.starts_with("/usr/lib");
      return id;
    } catch (const Error&) {
      return kNone;  // The loader passes over such a file too.
    }
  }

  // `$ORIGIN` is on this machine, wherever the other folders are.
  void expand(std::string_view list, const Image& holder, Paths& folders) const {
    if (list.empty()) return;
    for (const std::string_view entry : split(list, ':')) {
      std::string folder(entry.empty() ? "." : entry);
      bool here = !folder.starts_with('/');
      for (const std::string_view word : {"$ORIGIN", "${ORIGIN}"}) {
        if (const size_t at = folder.find(word); at != std::string::npos) {
          folder.replace(at, word.size(), parent_of(holder.identity.path));
          here = true;
        }
      }
      for (const std::string& root : here&& is_for_this_machine() ? Paths{""} : roots_)
        folders.push_back(root + folder);
    }
  }

  // `chain` is the image that needs it, the one that needed that, and so on.
  uint32_t find_library(const std::string& name, const std::vector<uint32_t>& chain) {
    const Image& user = *images_[chain.front()];
    for (uint32_t id = 0; id < images_.size(); ++id) {
      const Image& known = *images_[id];
      const bool loaded = !known.wanted.empty() || std::ranges::count(scope_, id) != 0;
      if (loaded && (known.linkage.soname == name || file_name(known.identity.path) == name)) {
        return id;
      }
    }
    uint32_t id = kNone;
    const auto found = [&](const std::string& path, bool own) {
      return (id = try_library(path, user, own)) != kNone;
    };
    if (name.find('/') != std::string::npos) {
      for (const std::string& root : roots_) {
        if (found(inside(root, name), !name.starts_with("/lib"))) break;
      }
      return id;
    }
    Paths folders;
    for (const uint32_t each : chain) {
      const Image& holder = *images_[each];
      if (user.linkage.runpath.empty() && holder.linkage.runpath.empty()) {
        expand(holder.linkage.rpath, holder, folders);
      }
    }
    if (const char* list = std::getenv("LD_LIBRARY_PATH")) {
      expand(list, *images_[chain.back()], folders);
    }
    expand(user.linkage.runpath, user, folders);
    for (const std::string& folder : folders) {
      if (found(folder + '/' + name, true)) return id;
    }
    for (const std::string& root : roots_) {
      for (const std::string& path :
           root == roots_.back() ? search_.given_by_name(name) : Paths()) {
        if (found(path, true)) return id;
      }
      for (const std::string& folder : usual_folders(root, images_[chain.back()]->module)) {
        if (found(inside(root, folder + '/' + name), false)) return id;
      }
    }
    return kNone;
  }

  // Breadth first, which is also the order in which symbols are looked up.
  void link(uint32_t top) {
    scope_ = {top};
    std::vector<std::vector<uint32_t>> chains = {{top}};
    for (size_t i = 0; i < scope_.size(); ++i) {
      const Image& image = *images_[scope_[i]];
      for (const std::string_view name : image.linkage.needed) {
        const uint32_t id = find_library(std::string(name), chains[i]);
        if (id == kNone) {
          note(
              fmt::format("{}, which {} needs, was not found, so the graph ends at its functions. "
                          "Give its folder with --symbols",
                          name, file_name(image.identity.path)));
        } else if (std::ranges::count(scope_, id) == 0) {
          scope_.push_back(id);
          std::vector<uint32_t> chain = chains[i];
          chain.insert(chain.begin(), id);
          chains.push_back(std::move(chain));
        }
      }
    }
    // What dlopen() loaded sees the program first.
    std::vector<uint32_t> scope = images_[top]->module.is_program() ? scope_ : images_[0]->scope;
    if (scope != scope_) scope.insert(scope.end(), scope_.begin(), scope_.end());
    for (const uint32_t id : scope_) {
      if (images_[id]->scope.empty()) images_[id]->scope = scope;
    }
  }

  const Request& request_;
  symbols::DebugSearch& search_;
  std::vector<std::string>& gaps_;
  Paths roots_;  // The last is this machine's, unless the trace is from a board.
  Paths refused_;
  std::vector<std::unique_ptr<Image>> images_;
  std::map<std::string, uint32_t> by_path_;
  std::vector<uint32_t> scope_;
};

}  // namespace

Image::Image(symbols::ModuleIdentity found, Descriptor opened)
    : identity(std::move(found)),
      file(std::move(opened)),
      module(file, identity.path),
      linkage(module.linkage()) {}

std::vector<std::unique_ptr<Image>> open_images(const Request& request,
                                                symbols::DebugSearch& search,
                                                std::vector<std::string>& gaps) {
  return Loader(request, search, gaps).run();
}

}  // namespace sonde::callgraph
