// A mangled name refers back to its own parts, so a few hundred bytes can stand for terabytes of
// text. libiberty bounds neither its output nor its time, and sizes arrays on the stack by its
// input. So the output is cut off from the callback, and the few shapes that cost much without
// printing anything are turned away first.
#include "symbols/demangle.h"

#include <algorithm>
#include <cctype>
#include <csetjmp>
#include <cstdlib>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#define HAVE_DECL_BASENAME 1  // Or libiberty declares one that clashes with the C library's.
#include <libiberty/demangle.h>

namespace sonde::symbols {
namespace {

constexpr size_t kLongestSymbol = 4096;
constexpr size_t kLongestName = size_t{64} * 1024;
constexpr size_t kMostNodes = size_t{128} * 1024;
constexpr int kCppOptions = DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP | DMGL_NO_RECURSE_LIMIT;

using Demangler = int (*)(const char*, int, demangle_callbackref, void*);

struct Output {
  std::string text;
  std::jmp_buf too_long;
};

void append(const char* piece, size_t size, void* opaque) {
  auto& output = *static_cast<Output*>(opaque);
  // The frames in between are C, and own nothing.
  if (output.text.size() + size > kLongestName) std::longjmp(output.too_long, 1);
  output.text.append(piece, size);
}

[[gnu::noinline]] bool run(Demangler demangler, const char* symbol, int options, Output& output) {
  if (setjmp(output.too_long) != 0) return false;
  return demangler(symbol, options, append, &output) != 0;
}

std::optional<std::string> demangle(Demangler demangler, const std::string& symbol, int options) {
  Output output{};
  if (!run(demangler, symbol.c_str(), options, output)) return std::nullopt;
  return std::move(output.text);
}

// The printer's stack holds an array of templates times references to template parameters.
bool needs_large_stack(std::string_view symbol) {
  size_t templates = 0;
  size_t references = 0;
  for (size_t i = 0; i + 1 < symbol.size(); ++i) {
    if (symbol[i] == 'I') ++templates;
    if ((symbol[i] == 'R' || symbol[i] == 'O') && (symbol[i + 1] == 'T' || symbol[i + 1] == 'S')) {
      ++references;
    }
  }
  return templates * references > 16384;
}

// The printer searches a pack expansion's whole tree, silently, along every path to a shared node.
bool has_huge_pack(const std::string& symbol) {
  const auto has = [&](const char* code) { return symbol.find(code) != std::string::npos; };
  if (!has("Dp") && !has("sp") && !has("sZ")) return false;
  if (std::ranges::count(symbol, '_') < 24) return false;  // Most back references end in one.

  void* memory = nullptr;
  const demangle_component* root =
      cplus_demangle_v3_components(symbol.c_str(), kCppOptions, &memory);
  const std::unique_ptr<void, decltype(&std::free)> owner(memory, &std::free);
  if (root == nullptr) return true;

  // Which kinds of node have children changes with the version, but all nodes share one array.
  const auto* first = static_cast<const demangle_component*>(memory);
  const auto* last = first + 2 * symbol.size();
  std::vector<const demangle_component*> pending = {root};
  for (size_t visited = 0; !pending.empty(); ++visited) {
    if (visited > kMostNodes) return true;
    const demangle_component* node = pending.back();
    pending.pop_back();
    switch (node->type) {
      case DEMANGLE_COMPONENT_NAME:
      case DEMANGLE_COMPONENT_OPERATOR:
      case DEMANGLE_COMPONENT_BUILTIN_TYPE:
      case DEMANGLE_COMPONENT_SUB_STD:
      case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
      case DEMANGLE_COMPONENT_FUNCTION_PARAM:
      case DEMANGLE_COMPONENT_CHARACTER:
      case DEMANGLE_COMPONENT_NUMBER:
      case DEMANGLE_COMPONENT_UNNAMED_TYPE:
      case DEMANGLE_COMPONENT_LAMBDA:
      case DEMANGLE_COMPONENT_DEFAULT_ARG:
      case DEMANGLE_COMPONENT_FIXED_TYPE:
        continue;  // The search stops at these.
      case DEMANGLE_COMPONENT_CTOR:
      case DEMANGLE_COMPONENT_DTOR:
      case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
        continue;  // These hold just a name.
      default:
        break;
    }
    for (const demangle_component* child : {node->u.s_binary.left, node->u.s_binary.right}) {
      if (!std::less{}(child, first) && std::less{}(child, last)) pending.push_back(child);
    }
  }
  return false;
}

// `for<'a, 'b, ...>` is a count in base 62, which is looped over even where nothing is printed.
bool has_huge_binder(std::string_view symbol) {
  for (size_t i = 0; i + 1 < symbol.size(); ++i) {
    if ((symbol[i] != 'F' && symbol[i] != 'D') || symbol[i + 1] != 'G') continue;
    size_t end = i + 2;
    while (end < symbol.size() && std::isalnum(static_cast<unsigned char>(symbol[end])) != 0) ++end;
    if (end - (i + 2) > 2 && end < symbol.size()) return true;
  }
  return false;
}

}  // namespace

std::optional<std::string> demangle_cpp(const std::string& symbol) {
  if (symbol.size() > kLongestSymbol || needs_large_stack(symbol) || has_huge_pack(symbol)) {
    return std::nullopt;
  }
  return demangle(cplus_demangle_v3_callback, symbol, kCppOptions);
}

std::optional<std::string> demangle_rust(const std::string& symbol) {
  if (symbol.size() > kLongestSymbol) return std::nullopt;
  if (symbol.starts_with("_R") && has_huge_binder(symbol)) return std::nullopt;
  return demangle(rust_demangle_callback, symbol, DMGL_NO_OPTS);
}

}  // namespace sonde::symbols
