// Addresses and paths change with every build, so a function is known by its layer and its name.
// The file of a static function is used only to keep namesakes apart, since files get renamed too:
// two callees with different files stay apart if a build lists one beside the other.
#include "analyze/diff_match.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "analyze/function_layer.h"
#include "analyze/known_calls.h"
#include "base/paths.h"
#include "symbols/name_pattern.h"
#include "symbols/names.h"

namespace sonde::analyze {
namespace {

using Name = std::pair<Layer, std::string>;
using State = trace::Function::State;

constexpr Both<std::string_view> kSideNames = {"OLD", "NEW"};

// An outlined region and a resolver have a suffix too, but do another job than their function.
std::string without_clone(const std::string& name) {
  const size_t parameters_end = name.rfind(')');
  const size_t dot = name.find('.', std::max(symbols::bare_name(name).size(),
                                             parameters_end == name.npos ? 0 : parameters_end));
  const bool is_clone =
      dot != name.npos && name.find("omp", dot) == name.npos && name.find(".resolver") == name.npos;
  return is_clone ? name.substr(0, dot) : name;
}

// What one trace knows of functions, whether or not they ran.
class Build {
 public:
  struct Listed {
    std::string_view file;
    bool is_clone;
    State state;
  };

  explicit Build(const Model& model) : model_(model) {
    for (const trace::Module& module : model.contents().modules) {
      build_ids_.insert(module.build_id);
      by_file_name_.emplace(file_name(module.path), &module);
    }
    build_ids_.erase("");
  }

  [[nodiscard]] bool has_build_id(std::string_view id) const { return build_ids_.contains(id); }

  // The module after which a function without a symbol is called; null for any other name.
  [[nodiscard]] const trace::Module* module_of_nameless(std::string_view name) const {
    const size_t plus = name.rfind("+0x");
    if (plus == name.npos) return nullptr;
    const auto found = by_file_name_.find(name.substr(0, plus));
    return found == by_file_name_.end() ? nullptr : found->second;
  }

  const std::vector<Listed>& listed(const Name& name) {
    list_once();
    return listed_[name];
  }

  // Whether the program's own functions have mostly lost their names.
  bool is_stripped() {
    list_once();
    return nameless_ > named_;
  }

 private:
  // Naming every function of a large program takes a while, and equal builds never need it.
  void list_once() {
    if (std::exchange(has_listed_, true)) return;
    std::set<std::pair<std::string_view, size_t>> seen;
    for (const trace::Module& module : model_.contents().modules) {
      if (!seen.emplace(module.path, module.functions.size()).second) continue;
      for (const trace::Function& function : module.functions) {
        const Layer layer = layer_of(module, function.imported);
        if (layer == Layer::kUser) ++(function.symbol.empty() ? nameless_ : named_);
        if (function.symbol.empty()) continue;
        const std::string name = symbols::readable_name(function.symbol);
        std::string plain = without_clone(name);
        const Listed entry{function.file, plain != name, function.state};
        listed_[{layer, std::move(plain)}].push_back(entry);
      }
    }
  }

  const Model& model_;
  std::set<std::string_view> build_ids_;
  std::map<std::string_view, const trace::Module*> by_file_name_;
  std::map<Name, std::vector<Listed>> listed_;
  bool has_listed_ = false;
  size_t named_ = 0;
  size_t nameless_ = 0;
};

class Matcher {
 public:
  explicit Matcher(Both<const Model*> models)
      : models_(models), builds_{Build(*models[kOld]), Build(*models[kNew])} {
    result_.matches.emplace_back();
    for (const Side side : kSides) result_.of_callee[side].resize(models[side]->callees().size());
  }

  Matching match() && {
    std::map<Name, std::vector<Member>> by_name;
    std::vector<Member> nameless;
    for (const Side side : kSides) {
      for (CalleeId id = 1; id < models_[side]->callees().size(); ++id) {
        const Callee& callee = callee_of({side, id});
        if (builds_[side].module_of_nameless(callee.name) != nullptr) {
          nameless.push_back({side, id});
        } else {
          const bool is_function = callee.layer <= Layer::kLibrary;
          by_name[{callee.layer, is_function ? without_clone(callee.name) : callee.name}].push_back(
              {side, id});
        }
      }
    }
    for (const auto& [name, members] : by_name) match_namesakes(name, members);
    if (!nameless.empty()) match_by_address(nameless);
    for (Match& match : result_.matches) explain_if_alone(match);
    return std::move(result_);
  }

 private:
  struct Member {
    Side side;
    CalleeId id;
  };

  [[nodiscard]] const Callee& callee_of(Member member) const {
    return models_[member.side]->callee(member.id);
  }

  MatchId add(Member first, std::string name) {
    const Callee& callee = callee_of(first);
    const Nature nature = nature_of(callee);
    result_.matches.push_back(
        {.callee = {.layer = callee.layer, .name = std::move(name), .instant = callee.instant},
         .wait = nature == Nature::kBlocking,
         .interference = nature == Nature::kPreemption || nature == Nature::kInterrupt});
    return static_cast<MatchId>(result_.matches.size() - 1);
  }

  void join(MatchId id, Member member) {
    result_.matches[id].members[member.side].push_back(member.id);
    result_.of_callee[member.side][member.id] = id;
  }

  // A clone is local to its file even if its function is global, and so has none.
  std::string_view file_of(const Name& name, Member member) {
    const Callee& callee = callee_of(member);
    if (callee.name == name.second) return callee.file;
    bool has_global = false;
    for (const Build::Listed& listed : builds_[member.side].listed(name)) {
      if (listed.is_clone) continue;
      if (listed.file == callee.file) return callee.file;
      has_global = has_global || listed.file.empty();
    }
    return has_global ? std::string_view() : callee.file;
  }

  bool lists(Side side, const Name& name, std::string_view file) {
    return std::ranges::any_of(builds_[side].listed(name),
                               [&](const Build::Listed& listed) { return listed.file == file; });
  }

  void match_namesakes(const Name& name, const std::vector<Member>& members) {
    const bool one_file = std::ranges::all_of(members, [&](Member member) {
      return callee_of(member).file == callee_of(members.front()).file;
    });
    std::map<std::string_view, std::vector<Member>> by_file;
    for (const Member member : members) {
      by_file[one_file ? callee_of(member).file : file_of(name, member)].push_back(member);
    }
    // Those whose file only one build has were moved, if each build has some. They are pooled.
    Both<std::vector<std::string_view>> moved;
    for (const auto& [file, group] : by_file) {
      const Side side = group.front().side;
      if (!one_file && group.back().side == side && !lists(other(side), name, file)) {
        moved[side].push_back(file);
      }
    }
    if (!moved[kOld].empty() && !moved[kNew].empty()) {
      std::vector<Member>& pool = by_file[moved[kNew].front()];
      for (const Side side : kSides) {
        for (const std::string_view file : moved[side]) {
          if (file == moved[kNew].front()) continue;
          pool.insert(pool.end(), by_file[file].begin(), by_file[file].end());
          by_file.erase(file);
        }
      }
    }
    for (const auto& [file, group] : by_file) {
      const MatchId id = add(group.front(), name.second);
      result_.matches[id].callee.file = file;
      if (by_file.size() > 1) result_.matches[id].callee.place = file;
      for (const Member member : group) join(id, member);
    }
  }

  // Within one build an address is as good as a name, and also finds the name in the other trace.
  void match_by_address(const std::vector<Member>& nameless) {
    std::map<std::string, MatchId> by_address;
    for (const Side side : kSides) {
      for (CalleeId id = 1; id < models_[side]->callees().size(); ++id) {
        const std::optional<trace::Location>& location = callee_of({side, id}).location;
        if (!location || result_.of_callee[side][id] == kNoMatch) continue;
        const std::string& build_id = models_[side]->contents().modules[location->module].build_id;
        by_address.emplace(symbols::name_by_address(build_id, location->address),
                           result_.of_callee[side][id]);
      }
    }
    for (const Member member : nameless) {
      const std::string& name = callee_of(member).name;
      const std::string& build_id = builds_[member.side].module_of_nameless(name)->build_id;
      if (builds_[other(member.side)].has_build_id(build_id)) {
        MatchId& id = by_address[build_id + name.substr(name.rfind("+0x"))];
        if (id == kNoMatch) id = add(member, name);
        join(id, member);
      } else {
        join(add(member, name), member);
        result_.matches.back().unseen = build_id.empty()
                                            ? "without a name, in a file without a build id"
                                            : "without a name, and the build ids differ";
      }
    }
  }

  // The state in that trace of the function at the same place in the same build.
  [[nodiscard]] std::optional<State> state_by_address(Side side, CalleeId id) {
    const std::optional<trace::Location>& location = callee_of({other(side), id}).location;
    if (!location) return std::nullopt;
    const std::string& build_id =
        models_[other(side)]->contents().modules[location->module].build_id;
    if (!builds_[side].has_build_id(build_id)) return std::nullopt;
    const auto [states, is_new] = states_[side].try_emplace(build_id);
    for (const trace::Module& module : models_[side]->contents().modules) {
      if (!is_new || module.build_id != build_id) continue;
      for (const trace::Function& function : module.functions) {
        if (!function.imported) states->second.emplace(function.address, function.state);
      }
    }
    const auto found = states->second.find(location->address);
    return found == states->second.end() ? State::kExcluded : found->second;
  }

  [[nodiscard]] bool is_in_untraced_library(Side side, CalleeId id) const {
    const std::optional<trace::Location>& location = callee_of({other(side), id}).location;
    if (!location) return false;
    const trace::Module& home = models_[other(side)]->contents().modules[location->module];
    const auto is_own = [](const trace::Function& function) { return !function.imported; };
    return !home.is_program &&
           std::ranges::any_of(models_[side]->contents().modules, [&](const trace::Module& module) {
             return file_name(module.path) == file_name(home.path) &&
                    std::ranges::none_of(module.functions, is_own);
           });
  }

  void explain_if_alone(Match& match) {
    if (match.members[kOld].empty() == match.members[kNew].empty() || !match.unseen.empty()) return;
    const Side side = match.members[kOld].empty() ? kOld : kNew;
    const Callee& callee = match.callee;
    const trace::LayerState& layer =
        models_[side]->contents().layers[static_cast<size_t>(callee.layer)];
    const auto explain = [&](std::string_view why) {
      match.unseen = fmt::format("{} in {}", why, kSideNames[side]);
    };
    if (!layer.recorded) return explain("in a layer that was not recorded");
    if (callee.name == trace::kLostName) return explain("without a counterpart");
    if (callee.layer > Layer::kLibrary) {
      if (!layer.reason.empty()) explain("in a layer that was only partly recorded");
      return;
    }
    const CalleeId id = match.members[other(side)].front();
    std::optional<State> state = state_by_address(side, id);
    if (!state) {
      const Name name{callee.layer, callee.name};
      const bool by_file = lists(side, name, callee.file);
      for (const Build::Listed& listed : builds_[side].listed(name)) {
        if (by_file ? listed.file != callee.file : !callee.place.empty()) continue;
        state = std::max(state.value_or(State::kTraced), listed.state);
      }
    }
    if (state ? *state != State::kTraced : is_in_untraced_library(side, id)) {
      explain("not traced");
    } else if (!state && callee.layer == Layer::kUser && builds_[side].is_stripped()) {
      explain("without a name");
    } else {
      match.not_in_build = !state && callee.layer == Layer::kUser;
    }
  }

  Both<const Model*> models_;
  Both<Build> builds_;
  Both<std::map<std::string, std::map<LinkAddress, State>>> states_;  // By build id.
  Matching result_;
};

}  // namespace

Matching match_callees(Both<const Model*> models) { return Matcher(models).match(); }

}  // namespace sonde::analyze
