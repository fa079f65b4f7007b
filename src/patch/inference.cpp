// A probe at something that is no function would overwrite a red zone that is in use, while a
// function that is missed only counts as part of the one before it. So the evidence must be good.
// A stretch of unknown text is considered only if it decodes from end to end like a compiler's
// work. In it, the target of a direct call is a function. So is that of a pointer or of a jump from
// another function, if nothing jumps across it and it uses the stack as a function does.
#include "patch/inference.h"

#include <algorithm>
#include <unordered_set>

#include "code/code_map.h"
#include "patch/runtimes.h"

namespace sonde::patch {
namespace {

using code::AddressSet;
using code::CodeMap;
using code::Flow;
using code::Instruction;

constexpr uint64_t kMostPadding = 64;

std::vector<LinkRange> unknown_stretches(const binary::Module& module,
                                         const binary::FunctionList& list) {
  return stretches_without(module, list, kMostPadding, [](const binary::Body&) { return true; });
}

uint64_t size_of(const std::vector<LinkRange>& ranges) {
  uint64_t size = 0;
  for (const LinkRange range : ranges) size += range.size();
  return size;
}

// What the paths from a place do with the stack, up to their first calls, which may not return.
enum class Conduct : uint8_t {
  kWrong,     // They use a frame that they did not make.
  kUnclear,   // They leave by a jump, as a label of an interpreter may.
  kLeaf,      // They return, as a case of a switch also may.
  kHasFrame,  // They make a frame, and call from it or return.
};

Conduct conduct_of(const CodeMap& map, LinkAddress start, const AddressSet& functions) {
  constexpr size_t kMostSteps = 128;
  constexpr int64_t kCallAlignment = 16;
  struct Path {
    LinkAddress at;
    int64_t depth = 0;
    bool grew = false;
    bool left = false;  // It jumped before it made a frame, so the frame may be another's.
  };
  const int64_t word = -map.cpu().conventions().return_slot;
  Conduct conduct = Conduct::kUnclear;
  bool dispatches = false;
  std::unordered_set<uint64_t> seen;
  for (std::vector<Path> paths = {{start}}; !paths.empty() && seen.size() < kMostSteps;) {
    Path path = paths.back();
    paths.pop_back();
    if (!seen.insert(path.at.value).second) continue;
    const std::optional<Instruction> in = map.at(path.at);
    if (!in) return Conduct::kWrong;
    const binary::Body* body = map.functions().body_at(path.at);
    if (in->flow == Flow::kReturn || (in->flow == Flow::kIndirectJump && in->refers_to_data()) ||
        (path.at != start && functions.has(path.at)) ||
        (body != nullptr && (body->stubs || body->range.begin == path.at))) {
      if (path.depth != 0) return Conduct::kWrong;
      conduct = std::max(conduct, path.grew && !path.left ? Conduct::kHasFrame : Conduct::kLeaf);
      continue;
    }
    // A call overwrites the link register, which a function saves first.
    if (in->is_call() && word == 0 && !path.grew) return Conduct::kWrong;
    // gcc does not align the stack for a callee that it knows to have no need of that.
    if (in->is_call() && (path.depth + word) % kCallAlignment == 0) {
      conduct = std::max(conduct, path.left ? Conduct::kLeaf : Conduct::kHasFrame);
      continue;
    }
    const bool names_argument = word == 4 && in->target.value >= 4;  // On i386 they are pushed.
    if (in->operand == code::Operand::kStack && !path.grew && !names_argument)
      return Conduct::kWrong;
    if (in->flow == Flow::kPlain || in->flow == Flow::kPushOrPop) {
      const code::Effects effects = map.effects(*in);
      const std::optional<int32_t> pushes = effects.pushes;
      // On i386, main may align the stack before all else.
      const bool aligns = word == 4 && (effects.reads & ~code::only(code::kNoRegister)) ==
                                           code::only(map.cpu().conventions().stack_pointer);
      if (!pushes && !path.grew) return aligns && !path.left ? Conduct::kHasFrame : Conduct::kWrong;
      if (!pushes) continue;
      path.depth += *pushes;
      path.grew = path.grew || *pushes > 0;
      if (path.depth < 0) return Conduct::kWrong;
    }
    dispatches = dispatches || (in->flow == Flow::kIndirectJump && !in->refers_to_data());
    path.left = path.left || (in->flow == Flow::kJump && !path.grew);
    if (in->is_jump()) paths.push_back({in->target, path.depth, path.grew, path.left});
    if (in->falls_through()) paths.push_back({in->end(), path.depth, path.grew, path.left});
  }
  return conduct == Conduct::kLeaf && dispatches ? Conduct::kUnclear : conduct;
}

class Inference {
 public:
  Inference(const binary::Module& module, const binary::FunctionList& list, code::Cpu& cpu)
      : map_(module, list, cpu),
        called_(map_.bounds()),
        computed_(map_.bounds()),
        stored_(map_.bounds()),
        crossed_(map_.bounds()) {
    called_.add(module.entry());
    map_.scan_all([this](std::span<const Instruction> batch, bool sure) {
      if (sure) std::ranges::for_each(batch, [this](const Instruction& in) { note(in); });
    });
    map_.finish();
    for (const LinkAddress pointer : module.relocations().pointers) stored_.add(pointer);
    map_.each_branch([this](LinkAddress from, LinkAddress to, bool is_call) {
      if (is_call) return;
      const LinkRange between{std::min(from, to) + 1, std::max(from, to) + 1};
      if (between.size() < kLongestJump && !called_.has(to) && !called_.any_in(between)) {
        crossed_.add(between);
      }
    });
  }

  void add_functions(LinkRange stretch, std::vector<binary::Symbol>& starts) const {
    if (map_.irregular().any_in(stretch) || !map_.starts().any_in(stretch)) return;
    bool after_break = true;
    bool after_table = false;  // The function so far has an indirect jump, and so may have labels.
    for (LinkAddress at = stretch.begin;
         (at = map_.starts().first_in({at, stretch.end})) != stretch.end; at = at + 1) {
      const Instruction in = map_.at(at).value_or(Instruction{});
      if (in.flow == Flow::kFill) continue;
      if (after_break && starts_function(at, after_table)) {
        starts.push_back({.address = at});
        after_table = false;
      }
      after_break = !in.falls_through() || in.is_call();
      after_table = after_table || (in.flow == Flow::kIndirectJump && !in.refers_to_data());
    }
  }

 private:
  static constexpr uint64_t kLongestJump = 1 << 16;

  void note(const Instruction& in) {
    if (in.flow == Flow::kCall) {
      if (in.target != in.end()) called_.add(in.target);
    } else if (in.operand == code::Operand::kAddress) {
      computed_.add(in.target);
    } else if (!map_.module().position_independent() && in.flow <= Flow::kPushOrPop) {
      computed_.add(map_.cpu().absolute_operand(map_.module().bytes_in(in.range())));
    }
  }

  [[nodiscard]] bool starts_function(LinkAddress at, bool after_table) const {
    if (called_.has(at)) return true;
    if (crossed_.has(at)) return false;
    const bool pointer = computed_.has(at) || stored_.has(at);
    const std::optional<Instruction> last = map_.falling_into(at);
    const bool after_call = last && last->is_call();
    if (!pointer && after_call) return false;  // For all we know, the call returns.
    if (pointer && !after_table) return conduct_of(map_, at, called_) != Conduct::kWrong;
    // After a break, only a jump or a table can lead to a label.
    const bool may_be_label = !pointer && (after_table || map_.jumped_to().has(at));
    const Conduct needed = may_be_label ? Conduct::kHasFrame : Conduct::kLeaf;
    return conduct_of(map_, at, called_) >= needed;
  }

  CodeMap map_;
  AddressSet called_;
  AddressSet computed_;  // By an instruction.
  AddressSet stored_;    // By a relocation.
  AddressSet crossed_;   // By a jump that stays between two called functions.
};

}  // namespace

size_t infer_functions(const binary::Module& module, binary::FunctionList& list) {
  constexpr uint64_t kQuickToScan = 4 << 20;
  constexpr uint64_t kSmallestRuntime = 256 << 10;
  if (!list.stripped || module.text().empty() || is_go(module)) return 0;
  if (code::is_surveyed(module)) return code::add_surveyed_functions(module, list);
  const std::unique_ptr<code::Cpu> cpu = code::make_cpu(module.machine(), module.word_size());
  std::vector<LinkRange> stretches = unknown_stretches(module, list);
  const uint64_t text = text_bytes(module);
  // V8's builtins decode cleanly too. They are a large stretch amid code that has unwind tables.
  if (size_of(stretches) < text / 2) {
    std::erase_if(stretches, [](LinkRange range) { return range.size() > kSmallestRuntime; });
  }
  const bool has_own_frames = std::ranges::any_of(list.bodies, [&](const binary::Body& body) {
    return body.frame != nullptr && !body.stubs && body.range.begin != module.entry();
  });
  const bool worth_it = !has_own_frames || std::ranges::any_of(stretches, [](LinkRange range) {
    return range.size() > kStartUpCode;
  });
  if (!cpu || !worth_it || (text > kQuickToScan && size_of(stretches) < text / 50)) return 0;

  std::vector<binary::Symbol> starts;
  {
    const Inference inference(module, list, *cpu);
    for (const LinkRange stretch : stretches) inference.add_functions(stretch, starts);
  }
  binary::add_unnamed_functions(module, starts, list);
  return starts.size();
}

bool is_inferred(const binary::FunctionList& list, const binary::Body& body) {
  return body.frame == nullptr && body.owner != binary::kNoOwner &&
         list.functions[body.owner].name.empty();
}

uint64_t unknown_bytes(const binary::Module& module, const binary::FunctionList& list) {
  return size_of(unknown_stretches(module, list));
}

uint64_t text_bytes(const binary::Module& module) { return size_of(module.text()); }

}  // namespace sonde::patch
