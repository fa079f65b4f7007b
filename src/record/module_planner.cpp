// A process waits while its modules are planned, and a shell script starts the same few files
// thousands of times. So plans are cached, and a module that is not traced inside gets no search
// for debug data and no function table. No mapping outlives its plan: the traced programs may
// truncate the file.
#include "record/module_planner.h"

#include <malloc.h>
#include <sys/stat.h>

#include <fcntl.h>
#include <algorithm>
#include <atomic>
#include <iterator>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "base/paths.h"
#include "base/progress.h"
#include "record/module_planner_notes.h"
#include "record/open_calls.h"
#include "record/plan_cache.h"
#include "record/selection_matcher.h"
#include "record/source_lines.h"
#include "symbols/debug_files.h"

namespace sonde::record {
namespace {

using Role = capture::ModuleFile::Role;

// Files with source lines are kept open, in case they are deleted. The rest are opened again.
constexpr size_t kMostKeptFiles = 64;

// Device, inode, size, time of the last change, whether it is the program, and whether it is traced
// inside.
using FileKey = std::tuple<dev_t, ino_t, off_t, time_t, long, bool, bool>;

FileKey key_of(const capture::ModuleFile& file, bool inside) {
  struct stat status {};
  if (fstat(file.file.get(), &status) != 0) fail_errno("cannot examine {}", file.path);
  return {status.st_dev,
          status.st_ino,
          status.st_size,
          status.st_ctim.tv_sec,
          status.st_ctim.tv_nsec,
          file.role == Role::kProgram,
          inside};
}

// What is remembered of a module until the end.
struct Known {
  symbols::ModuleIdentity identity;
  bool inside = false;  // Its own functions are traced.
  bool has_lines = false;
  Descriptor file;                   // May be closed.
  std::vector<LinkAddress> entries;  // As write_source_lines() takes them.
  NameSet pointers;                  // The imports whose addresses it takes.

  // Of a program.
  NameSet exports;
  NameSet all_pointers;                // Also those of the libraries that it has loaded so far.
  std::set<const NameSet*> libraries;  // The exports of those that are not traced inside.
};

// A library that is traced inside has a plan for each set of its imports that a program supplies.
// Any other has one for each set of its exports that traced code has pointers to.
struct Cached {
  std::optional<NameSet> exports;
  std::optional<NameSet> imports;
  std::map<NameSet, std::shared_ptr<const capture::PlannedModule>> plans;
};

}  // namespace

struct ModulePlanner::State {
  State(Selection wanted, trace::Writer& trace_writer, SlowNames* names, std::string cache_folder)
      : selection(std::move(wanted)),
        layers(selection.layers),
        probes_syscalls(layers.has(Layer::kSyscall) && !selection.syscall_tracepoints),
        shows_when_it_runs(layers.has(Layer::kUser) && selection.only.empty()),
        matcher(selection),
        search(selection.symbols),
        writer(trace_writer),
        slow_names(names),
        disk(std::move(cache_folder)) {}

  bool is_traced_inside(const capture::ModuleFile& file) {
    if (file.role == Role::kProgram) return layers.has(Layer::kUser);
    if (!layers.has(Layer::kLibrary)) return false;
    return matcher.asks_inside(file.path) ||
           (file.role == Role::kLibrary && is_users_library(file.path));
  }

  NameSet supplied_by_program(const capture::ModuleFile& library, Cached& cached) const {
    if (!cached.imports) {
      const binary::Module module(library.file, library.path);
      cached.imports = name_set(module.relocations().imports, &binary::ImportSlot::name);
    }
    return common(*cached.imports, modules[library.program].exports);
  }

  using Planned = std::shared_ptr<const capture::PlannedModule>;

  Planned plan(capture::ModuleFile file) {
    const bool inside = is_traced_inside(file);
    Cached& cached = cache[key_of(file, inside)];
    const trace::ModuleId program = file.program;
    const bool has_program = file.role != Role::kProgram && program < modules.size();
    NameSet names;
    if (has_program) {
      names = inside ? supplied_by_program(file, cached) : modules[program].all_pointers;
    }
    // A library's exports are not known until its first plan.
    const auto variant = [&] { return cached.exports ? common(names, *cached.exports) : names; };
    const auto found = cached.plans.find(variant());
    Planned planned = found != cached.plans.end() ? found->second : nullptr;
    if (!planned) {
      planned = plan_anew(std::move(file), inside, names, cached);
      cached.plans[variant()] = planned;
      malloc_trim(0);
    }
    if (has_program && cached.exports) modules[program].libraries.insert(&*cached.exports);
    if (has_program && inside) {
      NameSet all;
      std::ranges::set_union(modules[program].all_pointers, modules[planned->id].pointers,
                             std::back_inserter(all));
      modules[program].all_pointers = std::move(all);
    }
    return planned;
  }

  void note_late_pointers(const Known& program, std::span<const std::string> names) {
    for (const std::string& name : names) {
      const auto defines = [&](const NameSet* exports) { return contains(*exports, name); };
      if (!contains(program.all_pointers, name) &&
          std::ranges::any_of(program.libraries, defines)) {
        asides.add_late_pointer(name);
      }
    }
  }

  // `names` are those that make the plan a variant, as PlanInputs tells.
  Planned plan_anew(capture::ModuleFile file, bool inside, const NameSet& names, Cached& cached) {
    const bool is_program = file.role == Role::kProgram;
    if (!modules.empty() && (is_program || !shows_when_it_runs)) may_have_run = true;
    const Progress progress(may_have_run ? "" : fmt::format("planning {}", file_name(file.path)));
    const binary::Module module(file.file, file.path);
    Known known{symbols::identify(file.file, file.path), inside};

    PlanInputs inputs{.path = file.path,
                      .is_program = is_program,
                      .inside = inside,
                      .traces_imports = layers.has(Layer::kLibrary) && (inside || is_program),
                      .is_detachable = selection.is_detachable,
                      .probes_syscalls = probes_syscalls,
                      .names = names};
    std::optional<symbols::DebugFiles> debug;
    if (inside || is_program) {
      inputs.only = selection.only;
      inputs.skip = selection.skip;
      inputs.extra_symbols =
          debug.emplace(known.identity, &module, file.file, search).extra_symbols();
    }
    ModulePlan result = disk.get(file.file, inputs, [&] { return plan_module(module, inputs); });

    const auto id = static_cast<trace::ModuleId>(modules.size());
    const trace::Module record{id,
                               file.path,
                               known.identity.build_id,
                               known.identity.file_size,
                               known.identity.modified_ns,
                               is_program,
                               std::move(result.functions)};
    writer.add(record);
    if (slow_names != nullptr) slow_names->add(record);
    for (const trace::Note& note : result.notes) writer.add(note);
    asides.add(file.path, result.plan, result.asides);
    matcher.merge(result.findings);
    if (!is_program && file.program < id) {
      note_late_pointers(modules[file.program], result.escaped_imports);
    }
    if (inside) count(record.functions);
    if (debug) {
      warn_of(debug->refusals());
      if (inside && !debug->has_names()) stripped.emplace(file_name(file.path));
      known.has_lines = inside && debug->dwarf_file();
    }

    if (selection.is_detachable && !has_unwound) {
      const abi::Plan& plan = result.plan;
      unwindables.push_back({Descriptor(fcntl(file.file.get(), F_DUPFD_CLOEXEC, 0)), plan.extents,
                             std::move(result.calls),
                             plan.segments.empty() ? LinkRange{}
                                                   : LinkRange{{plan.segments.front().span.begin},
                                                               {plan.segments.back().span.end}}});
    }
    if (known.has_lines) {
      for (const trace::Function& function : record.functions) {
        known.entries.push_back(function.imported ? LinkAddress{} : function.address);
      }
      if (kept_files++ < kMostKeptFiles) known.file = std::move(file.file);
    }
    known.pointers = name_set(result.escaped_imports);
    if (is_program) {
      known.exports = std::move(result.exports);
      known.all_pointers = known.pointers;
    } else if (!inside) {
      cached.exports = std::move(result.exports);
    }
    modules.push_back(std::move(known));
    return std::make_shared<capture::PlannedModule>(
        capture::PlannedModule{id, std::move(result.plan)});
  }

  void count(const std::vector<trace::Function>& functions) {
    for (const trace::Function& function : functions) {
      if (function.imported) continue;
      ++summary.found;
      if (function.state == trace::Function::State::kTraced) ++summary.traced;
      if (function.state == trace::Function::State::kSkipped) ++summary.skipped;
    }
  }

  void warn(trace::Note note) {
    writer.add(note);
    summary.warnings.push_back(std::move(note));
  }

  void warn_of(const std::vector<symbols::Refusal>& refusals) {
    for (const symbols::Refusal& refusal : refusals) {
      if (refused.insert(refusal.path).second) warn(refusal_note(refusal));
    }
  }

  // Opens each module's debug data once, for its lines and for the names that were not found.
  void read_debug_data() {
    std::map<trace::ModuleId, PlacesSeen> seen = sites.take();
    std::vector<const SelectionMatcher::Pattern*> unmatched = matcher.unmatched_functions();
    std::vector<SelectionMatcher::Pattern> unknown;
    if (slow_names != nullptr) {
      unknown = slow_names->unknown();
      for (const trace::Note& note : slow_names->untraced_notes()) warn(note);
    }
    for (const SelectionMatcher::Pattern& pattern : unknown) unmatched.push_back(&pattern);
    std::vector<std::vector<symbols::InlinedCopy>> inlined(unmatched.size());
    for (trace::ModuleId id = 0; id < modules.size(); ++id) {
      const Known& known = modules[id];
      const PlacesSeen& places = seen[id];
      if (!known.has_lines && places.faults.empty()) continue;
      symbols::ModuleSymbols symbols =
          known.file ? symbols::ModuleSymbols(known.identity, known.file, search)
                     : symbols::ModuleSymbols(known.identity, search);
      if (!known.inside) write_fault_names(id, places, symbols, writer);
      if (known.has_lines) {
        write_source_lines(id, places, known.entries, symbols, writer);
        for (size_t i = 0; i < unmatched.size(); ++i) {
          std::ranges::move(symbols.inlined_copies(unmatched[i]->name),
                            std::back_inserter(inlined[i]));
        }
      }
      warn_of(symbols.refusals());
    }
    for (size_t i = 0; i < unmatched.size(); ++i) {
      warn(unmatched_function_note(*unmatched[i], inlined[i], stripped));
    }
  }

  const Selection selection;
  const LayerSet layers;
  const bool probes_syscalls;
  // Once the program runs, the terminal is its own. Its first traced call tells of that.
  const bool shows_when_it_runs;
  std::atomic<bool> may_have_run = false;
  SelectionMatcher matcher;
  symbols::DebugSearch search;
  trace::Writer& writer;
  SlowNames* slow_names;

  PlanCache disk;
  std::map<FileKey, Cached> cache;
  std::vector<Known> modules;  // By id.
  size_t kept_files = 0;
  std::vector<Unwindable> unwindables;  // By id, until the one unwind().
  bool has_unwound = false;
  SiteLog sites;

  Asides asides;
  std::set<std::string> stripped;  // File names of the modules traced inside without names.
  std::set<std::string> refused;
  PlanningSummary summary;
};

ModulePlanner::ModulePlanner(Selection selection, trace::Writer& writer, SlowNames* slow_names,
                             std::string cache_folder)
    : state_(std::make_unique<State>(std::move(selection), writer, slow_names,
                                     std::move(cache_folder))) {
  // malloc would raise this limit as plans free their tables, and then serve the next from its
  // heap, where they are resident in full however little of them is used.
  constexpr int kOwnMappingFrom = 2 << 20;
  mallopt(M_MMAP_THRESHOLD, kOwnMappingFrom);
  mallopt(M_TRIM_THRESHOLD, 2 * kOwnMappingFrom);
}

ModulePlanner::~ModulePlanner() = default;

std::shared_ptr<const capture::PlannedModule> ModulePlanner::plan(capture::ModuleFile file) {
  return state_->plan(std::move(file));
}

std::vector<capture::OpenCalls> ModulePlanner::unwind(const capture::StackSamples& stacks) {
  state_->has_unwound = true;
  return find_open_calls(stacks, std::exchange(state_->unwindables, {}));
}

bool ModulePlanner::must_time(trace::FunctionRef function) {
  return state_->slow_names != nullptr && state_->slow_names->rule_of({.function = function});
}

void ModulePlanner::saw(const trace::Site& site) {
  if (site.function) state_->may_have_run = true;
  state_->sites.add(site);
}

PlanningSummary ModulePlanner::finish() {
  State& state = *state_;
  // If nothing was planned, no pattern had its chance, and the capture tells why.
  if (state.modules.empty()) return {};
  const Progress progress("reading debug data");
  state.read_debug_data();
  for (const SelectionMatcher::Pattern* pattern : state.matcher.unmatched_libraries()) {
    state.warn(unmatched_library_note(*pattern, state.layers));
  }
  for (const std::string& path : state.search.unused()) {
    if (state.stripped.empty() || state.refused.contains(path)) continue;
    state.warn(unused_symbols_note(path, state.stripped));
  }
  for (const trace::Note& note : state.asides.notes(state.layers)) state.writer.add(note);
  return std::move(state.summary);
}

}  // namespace sonde::record
