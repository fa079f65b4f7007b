#include "analyze/scope.h"

#include <algorithm>

#include "analyze/absence.h"
#include "analyze/kept.h"
#include "base/error.h"
#include "symbols/name_pattern.h"

namespace sonde::analyze {
namespace {

bool is_named(const trace::Thread& thread, const std::string& word) {
  return thread.name == word || std::to_string(thread.tid) == word;
}

[[noreturn]] void fail_no_thread(const trace::Contents& contents, const std::string& word) {
  constexpr size_t kMostListed = 8;
  std::string list;
  for (size_t index = 0; index < std::min(contents.threads.size(), kMostListed); ++index) {
    const trace::Thread& thread = contents.threads[index];
    list += fmt::format("{}{} ({})", index == 0 ? "" : ", ", thread.tid, thread.name);
  }
  fail("no thread has the tid or name `{}`. The trace has {}{}", word, list.empty() ? "none" : list,
       contents.threads.size() > kMostListed ? " and more, which `sonde info` lists" : "");
}

}  // namespace

Scope::Scope(const Model& model, Filter filter)
    : model_(model),
      filter_(std::move(filter)),
      roles_(model.roles()),
      targets_(model.callees().size()) {
  if (filter_.layers.empty()) filter_.layers = LayerSet::all();
  if (filter_.from && filter_.to && *filter_.from >= *filter_.to) {
    throw UsageError("--from must be earlier than --to");
  }
  if (filter_.from) window_.begin = model.at(*filter_.from);
  if (filter_.to) window_.end = model.at(*filter_.to);
  if (!filter_.raw) roles_.probes = model.probe_accounts();
  if (filter_.from || filter_.to) require_kept(model, window_);
  choose_threads();
  if (uses_statistics() && !filter_.threads.empty()) require_own_statistics(model, threads_);
  if (has_function()) choose_targets();
}

void Scope::choose_threads() {
  const trace::Contents& contents = model_.contents();
  for (const std::string& word : filter_.threads) {
    const auto named = [&](const trace::Thread& thread) { return is_named(thread, word); };
    if (std::ranges::none_of(contents.threads, named)) fail_no_thread(contents, word);
  }
  for (const trace::ThreadEvents& thread : contents.threads) {
    const auto names = [&](const std::string& word) { return is_named(thread, word); };
    if (!filter_.threads.empty() && std::ranges::none_of(filter_.threads, names)) continue;
    if (!calls::chunks_until(thread, window_).empty()) threads_.push_back(&thread);
  }
}

void Scope::choose_targets() {
  const symbols::NamePattern pattern(filter_.function);
  bool any = false;
  for (CalleeId id = 1; id < targets_.size(); ++id) {
    const Callee& callee = model_.callee(id);
    targets_[id] = pattern.matches(callee.name) || callee.label() == filter_.function ||
                   callee.outlined_name == filter_.function;
    any = any || targets_[id];
  }
  if (!any) throw Error(explain_absence(model_, filter_.function));
  keep_targets_in(filter_.layers);
}

// Unless that leaves none: `--function main --layer syscall` asks for the system calls below main.
void Scope::keep_targets_in(LayerSet layers) {
  std::vector<bool> kept(targets_.size());
  for (CalleeId id = 1; id < targets_.size(); ++id) {
    kept[id] = targets_[id] && layers.has(model_.callee(id).layer);
  }
  if (std::find(kept.begin(), kept.end(), true) != kept.end()) targets_ = std::move(kept);
}

void Scope::keep_outermost_layer_of_targets() {
  for (const Layer layer : kLayers) {
    LayerSet only;
    only.add(layer);
    keep_targets_in(only);
  }
}

void Scope::fail_not_called() const {
  const bool narrowed = filter_.from || filter_.to || !filter_.threads.empty();
  fail("`{}` was traced, but {}", filter_.function,
       narrowed ? "not called in the chosen threads and time" : "never called");
}

std::vector<calls::Threads> Scope::groups() const {
  if (filter_.split == Split::kNone) return {threads_};
  std::vector<calls::Threads> groups;
  std::map<std::pair<uint32_t, uint32_t>, size_t> index_of;
  for (const trace::ThreadEvents* thread : threads_) {
    const uint32_t id = filter_.split == Split::kByThread ? thread->id : 0;
    const auto [found, is_new] = index_of.try_emplace({thread->pid, id}, groups.size());
    if (is_new) groups.emplace_back();
    groups[found->second].push_back(thread);
  }
  return groups;
}

}  // namespace sonde::analyze
