#include "patch/runtimes.h"

#include <algorithm>
#include <cstring>

#include "patch/inference.h"

namespace sonde::patch {
namespace {

constexpr std::string_view kV8 = "it is one of V8's builtins, which V8 inspects and may copy";
constexpr std::string_view kOcaml = "it is OCaml code, whose runtime inspects the stack";
constexpr std::string_view kHaskell = "it is Haskell code, which keeps a stack of its own";

bool is_haskell_name(std::string_view name) {
  return name.starts_with("stg_") || name.starts_with("StgR") || name.ends_with("_info");
}

std::vector<RuntimeCode> find_ocaml(const binary::Module& module,
                                    const binary::FunctionList& list) {
  // Each unit lies between two labels. Those at one address come in any order.
  std::vector<LinkAddress> begins;
  std::vector<LinkAddress> ends;
  bool named = false;
  for (const binary::Symbol& symbol : list.symbols) {
    if (!symbol.name.starts_with("caml")) continue;
    named = true;
    if (symbol.name.ends_with("code_begin")) begins.push_back(symbol.address);
    if (symbol.name.ends_with("code_end")) ends.push_back(symbol.address);
  }
  std::vector<RuntimeCode> found;
  for (size_t i = 0; i < std::min(begins.size(), ends.size()); ++i) {
    if (!found.empty() && begins[i] <= found.back().range.end) {
      found.back().range.end = ends[i];
    } else if (begins[i] < ends[i]) {
      found.push_back({{begins[i], ends[i]}, kOcaml});
    }
  }
  // With no names, nothing tells OCaml from its runtime, but the runtime has a telling string.
  if (!named && list.stripped && module.is_program() &&
      section_holds(module, ".rodata", "OCAMLRUNPARAM")) {
    found.push_back({{module.text().front().begin, module.text().back().end}, kOcaml});
  }
  return found;
}

}  // namespace

bool section_holds(const binary::Module& module, std::string_view name, std::string_view text) {
  const binary::Section* section = module.section(name);
  return section != nullptr && !section->bytes.empty() &&
         memmem(section->bytes.data(), section->bytes.size(), text.data(), text.size()) != nullptr;
}

std::vector<LinkRange> stretches_without(const binary::Module& module,
                                         const binary::FunctionList& list, uint64_t least,
                                         const std::function<bool(const binary::Body&)>& of_kind) {
  std::vector<LinkRange> out;
  auto body = list.bodies.begin();
  for (const LinkRange text : module.text()) {
    LinkAddress at = text.begin;
    for (; body != list.bodies.end() && body->range.begin < text.end; ++body) {
      if (!of_kind(*body)) continue;
      if (body->range.begin - at > least) out.push_back({at, body->range.begin});
      at = body->range.end;
    }
    if (text.end - at > least) out.push_back({at, text.end});
  }
  return out;
}

bool is_go(const binary::Module& module) {
  return std::ranges::any_of(module.sections(), [](const binary::Section& section) {
    return section.name == ".go.buildinfo" || section.name == ".note.go.buildid" ||
           section.name.ends_with(".gopclntab");
  });
}

std::vector<RuntimeCode> find_runtime_code(const binary::Module& module,
                                           const binary::FunctionList& list) {
  std::vector<RuntimeCode> found = find_ocaml(module, list);
  if (!found.empty()) return found;

  const bool haskell = std::ranges::any_of(list.symbols, [](const binary::Symbol& symbol) {
    return symbol.name.ends_with("_con_info") || symbol.name == "stg_upd_frame_info";
  });
  std::string_view last;
  for (const binary::Body& body : list.bodies) {
    const std::string_view name =
        body.owner != binary::kNoOwner ? list.functions[body.owner].name : "";
    std::string_view reason;
    if (name.starts_with("Builtins_")) reason = kV8;
    if (haskell && !body.stubs && is_haskell_name(name)) reason = kHaskell;
    if (!reason.empty() && reason == last) {
      found.back().range.end = body.range.end;
    } else if (!reason.empty()) {
      found.push_back({body.range, reason});
    }
    last = reason;
  }
  return found;
}

std::vector<abi::Span> redirectable_code(const binary::Module& module,
                                         const binary::FunctionList& list,
                                         const std::vector<RuntimeCode>& runtimes,
                                         const std::vector<code::SyscallSite>& syscalls) {
  std::vector<LinkRange> barred;
  // Without names, only this gives a runtime away; and GHC names little of its code.
  // On 32-bit ARM, C has no unwind tables either, so there V8 must show itself by its exports.
  const bool is_telling = module.machine() != EM_ARM || section_holds(module, ".dynstr", "_ZN2v8");
  if ((list.stripped && is_telling) ||
      std::ranges::find(runtimes, kHaskell, &RuntimeCode::reason) != runtimes.end()) {
    barred = stretches_without(module, list, kStartUpCode, [&](const binary::Body& body) {
      return body.frame != nullptr || body.stubs || is_inferred(list, body);
    });
    // What makes system calls is a C library: musl is built without unwind tables.
    std::erase_if(barred, [&](LinkRange range) {
      const auto site =
          std::ranges::lower_bound(syscalls, range.begin, {}, &code::SyscallSite::address);
      return site != syscalls.end() && site->address < range.end && !site->doubtful;
    });
  }
  for (const RuntimeCode& runtime : runtimes) barred.push_back(runtime.range);
  std::ranges::sort(barred, {}, &LinkRange::begin);

  std::vector<abi::Span> spans;
  LinkAddress at = module.text().front().begin;
  for (const LinkRange range : barred) {
    if (at < range.begin) spans.push_back({at.value, range.begin.value});
    at = std::max(at, range.end);
  }
  // A call may be the last instruction.
  const LinkAddress end = module.text().back().end;
  if (at < end) spans.push_back({at.value, end.value + 1});
  return spans;
}

}  // namespace sonde::patch
