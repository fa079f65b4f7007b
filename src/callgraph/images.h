// The files that a graph is made of, found as the dynamic loader would find them.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "binary/functions.h"
#include "binary/linkage.h"
#include "symbols/debug_files.h"

namespace sonde::callgraph {

inline constexpr uint32_t kNone = UINT32_MAX;

struct Wanted {
  symbols::ModuleIdentity identity;
  bool recorded = false;  // The file must still have that identity. Otherwise only the path counts.
  bool own = false;
};

struct Request {
  std::vector<Wanted> files;
  std::vector<std::string> symbol_paths;  // Those of --symbols. Each may be a sysroot.
};

struct Image {
  Image(symbols::ModuleIdentity found, Descriptor opened);

  symbols::ModuleIdentity identity;
  Descriptor file;
  binary::Module module;
  binary::Linkage linkage;
  bool own = false;              // A program or a library of the user's, and not of the system.
  std::vector<uint32_t> wanted;  // Which of the request's files it is.
  std::vector<uint32_t> scope;   // The images that supply its imports, in the loader's order.
  std::vector<uint32_t> bound;   // For each dynamic symbol that it uses, a node of the graph.
  std::optional<symbols::DebugFiles> debug;
  binary::FunctionList functions;
};

// Throws if a file that is `own` is missing or has changed. Others add a sentence to `gaps`.
std::vector<std::unique_ptr<Image>> open_images(const Request& request,
                                                symbols::DebugSearch& search,
                                                std::vector<std::string>& gaps);

}  // namespace sonde::callgraph
