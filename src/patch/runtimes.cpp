#include "patch/runtimes.h"

#include <algorithm>
#include <optional>

namespace sonde::patch {
namespace {

constexpr std::string_view kV8 = "it is one of V8's builtins, which V8 inspects and may copy";
constexpr std::string_view kOcaml = "it is OCaml code, whose runtime inspects the stack";
constexpr std::string_view kHaskell = "it is Haskell code, which keeps a stack of its own";

bool is_haskell_name(std::string_view name) {
  return name.starts_with("stg_") || name.starts_with("StgR") || name.ends_with("_info");
}

// The stretches of text in which no body has an FDE. The start-up code that C compilers link in has
// none either, but it is small.
std::vector<LinkRange> code_without_frames(const binary::Module& module,
                                           const binary::FunctionList& list) {
  std::vector<LinkRange> out;
  constexpr uint64_t kStartUpCode = 512;
  auto body = list.bodies.begin();
  for (const LinkRange text : module.text()) {
    LinkAddress at = text.begin;
    for (; body != list.bodies.end() && body->range.begin < text.end; ++body) {
      if (body->frame == nullptr && !body->stubs) continue;
      if (body->range.begin - at > kStartUpCode) out.push_back({at, body->range.begin});
      at = body->range.end;
    }
    if (text.end - at > kStartUpCode) out.push_back({at, text.end});
  }
  return out;
}

}  // namespace

bool is_go(const binary::Module& module) {
  return std::ranges::any_of(module.sections(), [](const binary::Section& section) {
    return section.name == ".go.buildinfo" || section.name == ".note.go.buildid" ||
           section.name.ends_with(".gopclntab");
  });
}

std::vector<RuntimeCode> find_runtime_code(const binary::FunctionList& list) {
  std::vector<RuntimeCode> found;
  std::optional<LinkAddress> ocaml_begin;
  bool haskell = false;
  for (const binary::Symbol& symbol : list.symbols) {
    haskell = haskell || symbol.name.ends_with("_con_info") || symbol.name == "stg_upd_frame_info";
    // Each unit of OCaml lies between two labels; one may end where the next begins.
    if (!symbol.name.starts_with("caml")) continue;
    if (symbol.name.ends_with("code_begin") && !ocaml_begin) ocaml_begin = symbol.address;
    if (symbol.name.ends_with("code_end")) {
      if (ocaml_begin) {
        found.push_back({{*ocaml_begin, symbol.address}, kOcaml});
      } else if (!found.empty()) {
        found.back().range.end = symbol.address;
      }
      ocaml_begin.reset();
    }
  }
  if (!found.empty()) return found;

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
  if (list.stripped ||
      std::ranges::find(runtimes, kHaskell, &RuntimeCode::reason) != runtimes.end()) {
    barred = code_without_frames(module, list);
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
