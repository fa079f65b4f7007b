#include "symbols/module_symbols.h"

#include <algorithm>
#include <tuple>

#include "base/error.h"
#include "base/paths.h"
#include "base/text.h"
#include "binary/aliases.h"
#include "binary/module.h"
#include "symbols/board_cache.h"
#include "symbols/debug_files.h"
#include "symbols/dwarf_file.h"
#include "symbols/inlining.h"
#include "symbols/line_index.h"

namespace sonde::symbols {
namespace {

using binary::Symbol;

// Of the names for one address, one that tells the function's size comes first.
auto order_of(const Symbol& symbol) {
  return std::tuple(symbol.address, symbol.size == 0, binary::alias_rank(symbol));
}

// If neither is the module, the one at its path is refused later, with the reason.
Descriptor open_original_or_copy(const ModuleIdentity& module) {
  Descriptor file = open_if_regular(module.path);
  if (file && is_same(module, identify(file, module.path))) return file;
  Descriptor copy = open_board_copy(module);
  return copy ? std::move(copy) : std::move(file);
}

}  // namespace

struct ModuleSymbols::State {
  State(const ModuleIdentity& identity, const Descriptor& file, DebugSearch& places)
      : search(places),
        module(open_module(identity, file)),
        files(identity, module.get(), file, search) {
    // The module's own file is not missed if another took its place.
    if (files.has_names()) refusals.clear();
    refusals.insert(refusals.end(), files.refusals().begin(), files.refusals().end());
  }

  std::unique_ptr<binary::Module> open_module(const ModuleIdentity& identity,
                                              const Descriptor& file) {
    if (!file) return nullptr;
    try {
      if (is_same(identity, identify(file, identity.path))) {
        return std::make_unique<binary::Module>(file, identity.path);
      }
      refusals.push_back({identity.path, "it has changed since it was traced"});
    } catch (const Error& error) {
      refusals.push_back({identity.path, error.what()});
    }
    return nullptr;
  }

  const std::vector<Symbol>& sorted_functions() {
    if (functions) return *functions;
    std::vector<Symbol>& list = functions.emplace(files.extra_symbols());
    try {
      if (module) std::ranges::copy(module->symbols(), std::back_inserter(list));
    } catch (const Error& error) {
      refusals.push_back({module->name(), error.what()});
    }
    std::erase_if(list, [](const Symbol& symbol) {
      return symbol.kind != Symbol::Kind::kFunction && symbol.kind != Symbol::Kind::kIfunc;
    });
    std::ranges::sort(list, {}, order_of);
    const auto are_aliases = [](const Symbol& a, const Symbol& b) {
      return a.address == b.address;
    };
    list.erase(std::unique(list.begin(), list.end(), are_aliases), list.end());
    return list;
  }

  // Opening it may mean decompressing all of it, so that waits for the first question.
  Dwarf* dwarf() {
    if (!std::exchange(dwarf_was_tried, true) && files.dwarf_file()) {
      try {
        dwarf_file.emplace(files.dwarf_file(), files.dwarf_path(), search);
      } catch (const Error& error) {
        refusals.push_back({files.dwarf_path(), error.what()});
      }
    }
    return dwarf_file ? dwarf_file->get() : nullptr;
  }

  LineIndex* lines() {
    if (!line_index && dwarf() != nullptr) line_index.emplace(dwarf());
    return line_index ? &*line_index : nullptr;
  }

  DebugSearch& search;
  std::vector<Refusal> refusals;
  std::unique_ptr<binary::Module> module;
  DebugFiles files;
  std::optional<std::vector<Symbol>> functions;
  bool dwarf_was_tried = false;
  std::optional<DwarfFile> dwarf_file;
  std::optional<LineIndex> line_index;
};

ModuleSymbols::ModuleSymbols(const ModuleIdentity& module, DebugSearch& search)
    : ModuleSymbols(module, open_original_or_copy(module), search) {}

ModuleSymbols::ModuleSymbols(const ModuleIdentity& module, const Descriptor& file,
                             DebugSearch& search)
    : state_(std::make_unique<State>(module, file, search)) {}

ModuleSymbols::ModuleSymbols(ModuleSymbols&&) noexcept = default;
ModuleSymbols& ModuleSymbols::operator=(ModuleSymbols&&) noexcept = default;
ModuleSymbols::~ModuleSymbols() = default;

const std::vector<Refusal>& ModuleSymbols::refusals() const { return state_->refusals; }
bool ModuleSymbols::has_names() const { return state_->files.has_names(); }

std::optional<FunctionSymbol> ModuleSymbols::function_at(LinkAddress address) {
  const std::vector<Symbol>& functions = state_->sorted_functions();
  const auto after = std::ranges::upper_bound(functions, address, {}, &Symbol::address);
  if (after == functions.begin()) return std::nullopt;
  const Symbol& symbol = *(after - 1);
  if (address - symbol.address >= std::max<uint64_t>(symbol.size, 1)) return std::nullopt;
  const std::string_view name = symbol.name.substr(0, symbol.name.rfind(".cold"));
  return FunctionSymbol{std::string(name), symbol.address, symbol.size};
}

std::optional<SourcePosition> ModuleSymbols::line_of_function(LinkAddress entry) {
  LineIndex* lines = state_->lines();
  return lines != nullptr ? lines->of_function(entry) : std::nullopt;
}

std::optional<SourcePosition> ModuleSymbols::line_of_call(LinkAddress return_address) {
  LineIndex* lines = state_->lines();
  return lines != nullptr ? lines->of_instruction(return_address - 1) : std::nullopt;
}

std::vector<InlinedCopy> ModuleSymbols::inlined_copies(const NamePattern& function) {
  Dwarf* dwarf = state_->dwarf();
  return dwarf != nullptr ? find_inlined_copies(dwarf, function) : std::vector<InlinedCopy>{};
}

std::string describe(const std::vector<InlinedCopy>& copies) {
  constexpr size_t kShown = 3;
  std::string text = "inlined into ";
  for (size_t i = 0; i < std::min(copies.size(), kShown); ++i) {
    if (i > 0) text += i + 1 == copies.size() ? " and " : ", ";
    text += bare_name(copies[i].into);
    if (const SourcePosition& call = copies[i].call; call.line != 0) {
      text += fmt::format(" ({}:{})", file_name(call.file), call.line);
    }
  }
  if (copies.size() > kShown) text += " and " + count_of(copies.size() - kShown, "more place");
  return text;
}

}  // namespace sonde::symbols
