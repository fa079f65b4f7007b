#include "record/module_planner_notes.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "base/paths.h"
#include "base/syscall_names.h"
#include "base/text.h"
#include "base/wording.h"
#include "patch/inference.h"
#include "patch/runtimes.h"
#include "symbols/names.h"

namespace sonde::record {
namespace {

using trace::Note;
constexpr auto kAside = Note::Weight::kAside;

constexpr size_t kNamed = 4;

std::string short_name(std::string_view symbol) {
  return std::string(symbols::bare_name(symbols::readable_name(symbol)));
}

size_t count_patched_pages(const abi::Plan& plan) {
  const auto page_size = static_cast<uint64_t>(getpagesize());
  size_t pages = 0;
  uint64_t uncounted = 0;  // The first page after those counted.
  for (const abi::Patch& patch : plan.patches) {
    const uint64_t end = round_up(patch.address + patch.size, page_size) / page_size;
    pages += end - std::max(uncounted, patch.address / page_size);
    uncounted = end;
  }
  return pages;
}

Note resident_pages_note(const std::map<std::string, size_t>& pages, bool traces_calls) {
  std::vector<std::pair<size_t, std::string>> largest;
  size_t total = 0;
  for (const auto& [name, count] : pages) {
    largest.emplace_back(count, name);
    total += count;
  }
  std::ranges::sort(largest, std::greater{});
  std::vector<std::string> shares;
  shares.reserve(largest.size());
  for (const auto& [count, name] : largest) shares.push_back(with_commas(count) + " of " + name);
  return {kAside,
          fmt::format("the page faults of loading {} of code are missing ({})",
                      count_of(total, "page"), some_of(shares, kNamed)),
          "patching a page makes it resident before it runs",
          traces_calls ? "--layers syscall,kernel shows them by function" : ""};
}

std::string as_typed(const SelectionMatcher::Pattern& pattern) {
  return fmt::format("{} {}", pattern.option, shell_word(pattern.name.text()));
}

std::string suggestion(const SelectionMatcher::Pattern& pattern) {
  return fmt::format("did you mean {} {}?", pattern.option, shell_word(pattern.near.best()));
}

std::string have_no_names(const std::set<std::string>& stripped) {
  return some_of(stripped, kNamed) +
         (stripped.size() == 1 ? " is stripped and has" : " are stripped and have") +
         " no function names";
}

}  // namespace

std::vector<Note> module_notes(const std::string& path, const patch::Result& result) {
  std::vector<Note> notes;
  if (!result.plan.refusal.empty()) return notes;  // The capture tells of that, for each process.
  if (!result.untouched.empty()) {
    notes.push_back({.what = fmt::format("the code of {} was left alone", file_name(path)),
                     .reason = std::string(result.untouched)});
  }
  std::map<std::string_view, std::vector<std::string>> places;  // By reason.
  for (const patch::MissedSyscall& site : result.missed_syscalls) {
    // Of the others, the capture tells.
    const auto name = site.number
                          ? std::optional(syscall_name(Machine{result.plan.machine}, *site.number))
                          : std::nullopt;
    if (!site.by_design && patch::lifecycle_probes(name) != patch::SyscallProbes::kNone)
      places[site.reason].push_back(symbols::name_by_address(path, site.address));
  }
  for (const auto& [reason, sites] : places) {
    notes.push_back(
        {.what = fmt::format("calls in a thread, process or library started from {} may be missing",
                             some_of(sites, kNamed)),
         .reason = fmt::format("the system call there could not be probed: {}", reason)});
  }
  return notes;
}

std::optional<Note> unknown_code_note(const binary::Module& module,
                                      const binary::FunctionList& functions) {
  const uint64_t unknown = patch::unknown_bytes(module, functions);
  const uint64_t text = patch::text_bytes(module);
  if (!functions.stripped || unknown <= 2 * patch::kStartUpCode || unknown < text / 10) {
    return std::nullopt;
  }
  return Note{.what = fmt::format("the functions in {}% of the code of {} are not traced",
                                  100 * unknown / text, file_name(module.name())),
              .reason =
                  "no symbol or unwind table marks them, and the code does not show where "
                  "they start",
              .remedy =
                  "give an unstripped copy with --symbols, or build with "
                  "-fasynchronous-unwind-tables"};
}

ModuleAsides asides_of(const patch::Result& result, bool is_inferred) {
  ModuleAsides asides{.is_inferred = is_inferred};
  for (const std::string_view symbol : result.unseen_pointers) {
    asides.unseen_pointers.push_back(short_name(symbol));
  }
  for (const auto& [symbol, other] : result.merged_pointers) {
    if (short_name(symbol) == short_name(other)) continue;
    asides.merged_pointers.push_back(short_name(symbol) + " as " + short_name(other));
  }
  for (const patch::MissedSyscall& site : result.missed_syscalls) {
    if (site.by_design) asides.unprobed_syscalls.emplace_back(site.reason);
  }
  return asides;
}

void Asides::add(const std::string& path, const abi::Plan& plan, const ModuleAsides& module) {
  const std::string name(file_name(path));
  if (const size_t pages = count_patched_pages(plan)) resident_pages_[name] += pages;
  unseen_pointers_.insert(module.unseen_pointers.begin(), module.unseen_pointers.end());
  merged_pointers_.insert(module.merged_pointers.begin(), module.merged_pointers.end());
  for (const std::string& reason : module.unprobed_syscalls)
    unprobed_syscalls_[reason].insert(name);
  if (module.is_inferred) inferred_.insert(name);
}

void Asides::add_late_pointer(std::string_view symbol) {
  unseen_pointers_.insert(short_name(symbol));
}

std::vector<Note> Asides::notes(LayerSet layers) const {
  std::vector<Note> notes;
  if (layers.has(Layer::kKernel) && !resident_pages_.empty()) {
    notes.push_back(resident_pages_note(resident_pages_,
                                        layers.has(Layer::kUser) || layers.has(Layer::kLibrary)));
  }
  if (layers.has(Layer::kLibrary)) {
    notes.push_back({kAside,
                     "a call into a library counts as the caller's own time if its pointer came "
                     "from dlsym or from a library, as those in a library's vtables do",
                     "only functions that traced code refers to by name have probes",
                     "--inside LIBRARY"});
  }
  if (!unseen_pointers_.empty()) {
    notes.push_back(
        {kAside, "calls through pointers may be missing for " + some_of(unseen_pointers_, kNamed),
         "the code that the pointer leads to is chosen at run time, has no room for a "
         "probe, or was loaded before the code that takes the pointer",
         "--inside LIBRARY"});
  }
  if (!merged_pointers_.empty()) {
    notes.push_back({kAside,
                     "calls through pointers may count " + some_of(merged_pointers_, kNamed),
                     "these names share their code"});
  }
  if (!inferred_.empty()) {
    notes.push_back({kAside,
                     fmt::format("some functions of {} may count as part of the one before them",
                                 some_of(inferred_, kNamed)),
                     "with no symbols or unwind tables, they were found from the code alone",
                     "give an unstripped copy with --symbols"});
  }
  for (const auto& [reason, modules] : unprobed_syscalls_) {
    notes.push_back(
        {kAside,
         fmt::format("some system-call sites in {} have no probe", some_of(modules, kNamed)),
         reason});
  }
  return notes;
}

Note refusal_note(const symbols::Refusal& refusal) {
  return {kAside, fmt::format("the debug data in {} was refused", refusal.path), refusal.reason,
          "give the debug data of the same build with --symbols"};
}

Note unused_symbols_note(const std::string& path, const std::set<std::string>& stripped) {
  return {kAside, fmt::format("--symbols {} was not used", shell_word(path)),
          fmt::format("it has no debug data that matches the build id of {}",
                      some_of(stripped, kNamed)),
          "give an unstripped copy of the same build"};
}

Note unmatched_function_note(const SelectionMatcher::Pattern& pattern,
                             const std::vector<symbols::InlinedCopy>& inlined,
                             const std::set<std::string>& stripped) {
  Note note{kAside, as_typed(pattern) + " matched no function"};
  if (!inlined.empty()) {
    note.reason = "it was " + symbols::describe(inlined);
    note.remedy = "choose its caller, or rebuild with it marked noinline";
    return note;
  }
  if (!stripped.empty()) {
    note.reason = have_no_names(stripped);
    note.remedy = "give an unstripped copy with --symbols";
  } else {
    note.reason = "no traced module defines or calls one of that name";
    note.remedy = "add --inside LIBRARY if it is in one; build with -g to learn if it was inlined";
  }
  if (!pattern.near.best().empty()) {
    note.remedy = suggestion(pattern) + (stripped.empty() ? "" : " If not, " + note.remedy);
  }
  return note;
}

Note unmatched_library_note(const SelectionMatcher::Pattern& pattern, LayerSet layers) {
  if (!layers.has(Layer::kLibrary)) {
    return {kAside, as_typed(pattern) + " had no effect", "the library layer is off",
            "add library to --layers"};
  }
  return {kAside, as_typed(pattern) + " matched no library", "none of that name was loaded",
          pattern.near.best().empty() ? "ldd lists a program's libraries" : suggestion(pattern)};
}

}  // namespace sonde::record
