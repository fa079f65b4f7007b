// Symbols and FDEs both mark where code starts, and neither alone is enough: stripping removes the
// first, assembly often lacks the second. The text is cut at every mark. A piece is a function
// unless its name, its section or the state of the stack at its start says otherwise.
#include "binary/functions.h"

#include <elf.h>

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "binary/aliases.h"
#include "binary/i386/pc_thunk.h"

namespace sonde::binary {
namespace {

// For "f.cold", "f.cold.2" or "f.__part.1", gives "f". Otherwise empty.
std::string_view parent_name(std::string_view name) {
  if (name.find('.') == std::string_view::npos) return {};
  name = name.substr(0, name.find_last_not_of("0123456789") + 1);
  if (name.ends_with('.')) name.remove_suffix(1);
  for (const std::string_view suffix : {".cold", ".__part", ".eh"}) {
    if (name.ends_with(suffix)) return name.substr(0, name.size() - suffix.size());
  }
  return {};
}

// What bfd, gold, lld and mold put in to lengthen a branch, or to work around a CPU's erratum.
bool is_veneer(std::string_view name) {
  return (name.starts_with("__") && name.find("_veneer") != std::string_view::npos) ||
         ((name.starts_with("__AArch64") || name.starts_with("__ARM") ||
           name.starts_with("__Thumb")) &&
          name.find("Thunk_") != std::string_view::npos) ||
         (name.starts_with("__") &&
          (name.ends_with("_from_thumb") || name.ends_with("_from_arm"))) ||
         name.starts_with("__CortexA53843419_") || name == "e843419" || name.ends_with("$thunk");
}

bool is_code(const Symbol& symbol) {
  return symbol.kind == Symbol::Kind::kFunction || symbol.kind == Symbol::Kind::kIfunc;
}

class Finder {
 public:
  Finder(const Module& module, FunctionList& list) : module_(module), list_(list) {}

  void cut(LinkRange text) {
    if (is_stubs(text)) {
      list_.bodies.push_back({.range = text, .stubs = true});
      return;
    }
    const std::vector<Frame>& frames = list_.frames.all();
    auto frame = std::ranges::lower_bound(frames, text.begin, {},
                                          [](const Frame& each) { return each.range.begin; });
    auto symbol = std::ranges::lower_bound(list_.symbols, text.begin, {}, &Symbol::address);
    const auto no_symbol = list_.symbols.end();
    for (;;) {
      LinkAddress start = text.end;
      if (frame != frames.end()) start = std::min(start, frame->range.begin);
      if (symbol != no_symbol) start = std::min(start, symbol->address);
      if (start == text.end) break;

      const Frame* starting = nullptr;
      while (frame != frames.end() && frame->range.begin == start) starting = &*frame++;
      const auto first = symbol;
      while (symbol != no_symbol && symbol->address == start) ++symbol;
      mark({start, text.end}, {first, symbol}, starting);
    }
  }

  void find_owners() {
    if (parts_.empty()) return;
    std::unordered_multimap<std::string_view, uint32_t> by_name;
    for (const Part& part : parts_) {
      Body& body = list_.bodies[part.body];
      // A compiler writes the FDE of a cold part right after that of its function.
      const Body* before = body.frame != nullptr ? list_.body_at(body.frame->follows) : nullptr;
      const uint32_t guess = before != nullptr ? before->owner : kNoOwner;
      if (part.parent.empty() ||
          (guess != kNoOwner && list_.functions[guess].is_named(part.parent))) {
        body.owner = guess;
        continue;
      }
      if (by_name.empty()) {
        for (uint32_t i = 0; i < list_.functions.size(); ++i) {
          const Function& function = list_.functions[i];
          if (!function.name.empty()) by_name.emplace(function.name, i);
          for (const std::string_view alias : function.aliases) by_name.emplace(alias, i);
        }
      }
      for (auto [each, end] = by_name.equal_range(part.parent); each != end; ++each) {
        body.owner = each->second;
        if (list_.functions[each->second].file == part.file) break;
      }
    }
  }

 private:
  struct Part {
    size_t body = 0;
    std::string_view parent;
    std::string_view file;
  };

  [[nodiscard]] bool is_stubs(LinkRange text) const {
    return std::ranges::any_of(module_.sections(), [&](const Section& section) {
      return section.range == text && (section.name.starts_with(".plt") || section.name == ".iplt");
    });
  }

  // `room` runs from the mark to the end of its section.
  void mark(LinkRange room, std::span<const Symbol> symbols, const Frame* starting) {
    const LinkAddress start = room.begin;
    const Symbol* best = nullptr;
    uint64_t size = starting != nullptr ? starting->range.size() : 0;
    for (const Symbol& symbol : symbols) {
      if (symbol.kind == Symbol::Kind::kObject) {
        if (!list_.bodies.empty() && list_.bodies.back().open_ended) end_last_body(start);
      } else if (is_code(symbol) || starting != nullptr || is_global_label(symbol)) {
        size = std::max(size, symbol.size);
        if (best == nullptr || alias_rank(symbol) < alias_rank(*best)) best = &symbol;
      }
    }
    if (best == nullptr && starting == nullptr) return;

    end_last_body(start);
    Body body{.range = {start, size == 0 || size > room.size() ? room.end : start + size},
              .frame = starting != nullptr ? starting : list_.frames.at(start),
              .open_ended = size == 0};
    if (is_pc_thunk(start, best)) {
      body.stubs = true;
      list_.bodies.push_back(body);
      return;
    }
    const bool mid_frame =
        body.frame != nullptr && start != module_.entry() &&
        (body.frame->signal || !list_.frames.as_called(list_.frames.row_at(*body.frame, start)));
    if (best != nullptr && is_veneer(best->name)) {
      body.stubs = true;
    } else if (best == nullptr && mid_frame) {
      if (!body.frame->signal) parts_.push_back({list_.bodies.size()});
    } else if (best != nullptr && !parent_name(best->name).empty()) {
      parts_.push_back({list_.bodies.size(), parent_name(best->name), best->file});
    } else {
      body.owner = static_cast<uint32_t>(list_.functions.size());
      Function& function = list_.functions.emplace_back();
      function.range = body.range;
      function.mid_frame = mid_frame;
      if (best != nullptr) name(function, *best, symbols);
    }
    list_.bodies.push_back(body);
  }

  // A function that returns its return address has the same code, under another name.
  [[nodiscard]] bool is_pc_thunk(LinkAddress start, const Symbol* best) const {
    return module_.machine() == EM_386 && i386::pc_thunk_register(module_.bytes_at(start)) &&
           (best == nullptr || best->name.find("get_pc_thunk") != std::string_view::npos);
  }

  // Assembly may leave out a function's type but give its size.
  static bool is_global_label(const Symbol& symbol) {
    return symbol.binding != Symbol::Binding::kLocal && symbol.size != 0;
  }

  static void name(Function& function, const Symbol& best, std::span<const Symbol> symbols) {
    function.name = best.name;
    function.file = best.file;
    for (const Symbol& symbol : symbols) {
      function.exported = function.exported || symbol.exported;
      if (symbol.name != best.name && is_code(symbol)) function.aliases.push_back(symbol.name);
    }
    std::ranges::sort(function.aliases);
    function.aliases.erase(std::unique(function.aliases.begin(), function.aliases.end()),
                           function.aliases.end());
  }

  void end_last_body(LinkAddress end) {
    if (list_.bodies.empty() || list_.bodies.back().range.end <= end) return;
    Body& body = list_.bodies.back();
    body.range.end = end;
    if (body.owner != kNoOwner) list_.functions[body.owner].range.end = end;
  }

  const Module& module_;
  FunctionList& list_;
  std::vector<Part> parts_;
};

// "$x" opens code and "$d" data; either may have a suffix after a dot.
void take_mapping_symbols(FunctionList& list) {
  std::erase_if(list.symbols, [&](const Symbol& symbol) {
    const std::string_view stem = symbol.name.substr(0, symbol.name.find('.'));
    if (stem == "$d") list.data_marks.push_back(symbol.address);
    return stem == "$d" || stem == "$x";
  });
  // An empty piece of data may share its address with a function.
  std::erase_if(list.data_marks, [&](LinkAddress mark) {
    const auto symbol = std::ranges::lower_bound(list.symbols, mark, {}, &Symbol::address);
    return symbol != list.symbols.end() && symbol->address == mark && is_code(*symbol);
  });
}

}  // namespace

bool Function::is_named(std::string_view wanted) const {
  return name == wanted || std::ranges::binary_search(aliases, wanted);
}

const Body* FunctionList::body_at(LinkAddress address) const {
  const auto next = std::ranges::upper_bound(bodies, address, {},
                                             [](const Body& body) { return body.range.begin; });
  return next != bodies.begin() && next[-1].range.contains(address) ? &next[-1] : nullptr;
}

uint32_t FunctionList::owner_at(LinkAddress address) const {
  const Body* body = body_at(address);
  return body != nullptr ? body->owner : kNoOwner;
}

const Function* FunctionList::function_at(LinkAddress address) const {
  const uint32_t owner = owner_at(address);
  return owner != kNoOwner ? &functions[owner] : nullptr;
}

FunctionList find_functions(const Module& module, std::span<const Symbol> extra) {
  FunctionList list;
  list.stripped = !module.has_symbol_table() && extra.empty();
  if (module.text().empty()) return list;

  list.symbols = module.symbols();
  for (Symbol symbol : extra) {
    symbol.exported = false;
    list.symbols.push_back(symbol);
  }
  const LinkAddress low = module.text().front().begin;
  const LinkAddress high = module.text().back().end;
  std::erase_if(list.symbols, [&](const Symbol& symbol) {
    return symbol.address < low || symbol.address > high;
  });
  std::ranges::sort(list.symbols, {}, &Symbol::address);
  if (module.machine() == EM_AARCH64) take_mapping_symbols(list);

  try {
    list.frames = Frames(module);
    list.functions.reserve(list.frames.all().size() + 16);
    list.bodies.reserve(list.frames.all().size() + 16);
    Finder finder(module, list);
    for (const LinkRange text : module.text()) finder.cut(text);
    finder.find_owners();
  } catch (const Error& error) {
    fail("{}: {}", module.name(), error.what());
  }
  return list;
}

void add_unnamed_functions(const Module& module, std::span<const Symbol> starts,
                           FunctionList& list) {
  if (starts.empty()) return;
  list = find_functions(module, starts);
  list.stripped = true;
  std::erase_if(list.symbols, [](const Symbol& symbol) { return symbol.name.empty(); });
}

}  // namespace sonde::binary
