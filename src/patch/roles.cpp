#include "patch/roles.h"

#include <algorithm>
#include <array>

#include "code/stack_use.h"

namespace sonde::patch {
namespace {

using binary::kNoOwner;
using code::CodeMap;

constexpr std::string_view kReadsReturn = "it reads its own return address";
constexpr std::string_view kActsOnCaller = "it acts on the address of its caller";
constexpr std::string_view kJumpsToReader = "it jumps to code that acts on its return address";
constexpr std::string_view kNoReturn = "it is the entry point, which has no return address";
constexpr std::string_view kMidFrame = "it is entered by a jump, with data on the stack";
constexpr std::string_view kRetpoline = "it is an indirect-branch thunk";
constexpr std::string_view kData = "it does not start with an instruction";

// A retpoline calls into itself, over a trap for speculation, and there replaces its return
// address.
bool is_retpoline(const CodeMap& map, const binary::Function& function) {
  if (function.name.starts_with("__x86_indirect_thunk") || function.name == "__x86_return_thunk" ||
      function.name.starts_with("__llvm_retpoline")) {
    return true;
  }
  if (!map.irregular().has(function.range.begin) || function.range.size() > 32) return false;
  const std::optional<code::Instruction> first = map.at(function.range.begin);
  return function.name.empty() && first && first->flow == code::Flow::kCall &&
         first->target > first->end() && function.range.contains(first->target);
}

// The cold part of a function without a frame has an FDE like any function's. But it comes right
// after its owner's in the table, only its owner jumps to it, and it lies apart or jumps back.
uint32_t owner_of_unnamed(const CodeMap& map, const binary::Body& body) {
  const binary::FunctionList& list = map.functions();
  const LinkRange range = body.range;
  if (body.frame == nullptr || map.called().has(range.begin)) return body.owner;
  const binary::Body* hot = list.body_at(body.frame->follows);
  if (hot == nullptr || hot == &body || hot->owner == kNoOwner) return body.owner;

  // gcc opens a cold part with a nop if it starts with a landing pad, and only then gives its
  // frame.
  if (const auto first = map.at(range.begin);
      first && first->flow == code::Flow::kFill &&
      !list.frames.as_called(list.frames.row_at(*body.frame, first->end()))) {
    return hot->owner;
  }

  bool from_hot = false;
  bool from_others = false;
  for (LinkAddress at = range.begin; (at = map.jumped_to().first_in({at, range.end})) != range.end;
       at = at + 1) {
    map.each_jump_to(at, [&](LinkAddress from) {
      from_hot = from_hot || hot->range.contains(from);
      from_others = from_others || (!hot->range.contains(from) && !range.contains(from));
    });
    if (from_others) return body.owner;
  }
  if (from_hot && hot + 1 != &body && !map.pinned().has(range.begin)) return hot->owner;

  bool jumps_back = false;
  const LinkAddress end = hot->range.end;
  for (LinkAddress at = hot->range.begin; (at = map.jumped_to().first_in({at + 1, end})) != end;) {
    map.each_jump_to(at,
                     [&](LinkAddress from) { jumps_back = jumps_back || range.contains(from); });
  }
  return jumps_back ? hot->owner : body.owner;
}

// Older linkers give every library an entry point: whichever function comes first.
bool is_entry_point(const CodeMap& map, LinkAddress address) {
  if (address != map.module().entry()) return false;
  const binary::Frames& frames = map.functions().frames;
  const binary::Frame* frame = frames.at(address);
  return map.module().is_program() || frame == nullptr ||
         !frames.as_called(frames.row_at(*frame, address));
}

void enter_mid_frame(const CodeMap& map, LinkAddress target, std::vector<Role>& roles) {
  const binary::FunctionList& list = map.functions();
  const uint32_t index = list.owner_at(target);
  if (index == kNoOwner || list.functions[index].range.begin != target) return;
  // One that is also called is a function, probably one that never returns.
  if (map.called().has(target) || list.functions[index].exported) {
    roles[index].untimed = kMidFrame;
  } else {
    roles[index].barred = kMidFrame;
  }
}

void follow_stacks(const CodeMap& map, std::vector<Role>& roles) {
  const binary::FunctionList& list = map.functions();
  const auto reads_return = [&](uint32_t index) {
    if (index != kNoOwner) roles[roles[index].owner].untimed = kReadsReturn;
  };
  for (const LinkAddress reader : map.return_readers()) reads_return(list.owner_at(reader));

  for (const binary::Body* body : map.undescribed()) {
    if (body->owner == kNoOwner || list.functions[body->owner].range != body->range) continue;
    const code::StackUse use = follow_stack(map, *body);
    if (use.reads_return) reads_return(body->owner);
    for (const LinkAddress target : use.entered_mid_frame) enter_mid_frame(map, target, roles);
    if (body->frame != nullptr) continue;
    map.each_jump_to(body->range.begin, [&](LinkAddress from) {
      const binary::Frame* frame = list.frames.at(from);
      if (frame != nullptr && !list.frames.as_called(list.frames.row_at(*frame, from))) {
        enter_mid_frame(map, body->range.begin, roles);
      }
    });
  }
}

}  // namespace

std::string_view untimed_by_name(std::string_view name) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"dlopen", "dlmopen", "dlsym", "dlvsym", "__libc_dlopen_mode", "mcount", "_mcount",
       "__fentry__", "_dl_mcount_wrapper", "_dl_mcount_wrapper_check", "__morestack"});
  const bool listed =
      std::ranges::find(kNames, name) != kNames.end() || name.starts_with("__sanitizer_cov_trace_");
  return listed ? kActsOnCaller : "";
}

std::vector<Role> find_roles(const CodeMap& map) {
  const binary::FunctionList& list = map.functions();
  std::vector<Role> roles(list.functions.size());
  for (uint32_t i = 0; i < roles.size(); ++i) roles[i].owner = i;
  for (const binary::Body& body : list.bodies) {
    if (body.owner == kNoOwner) continue;
    const binary::Function& function = list.functions[body.owner];
    if (function.name.empty() && function.range == body.range &&
        function.range.begin != map.module().entry()) {
      roles[body.owner].owner = owner_of_unnamed(map, body);
    }
  }
  for (uint32_t i = 0; i < roles.size(); ++i) {
    // A part of a part is no compiler's work.
    if (roles[roles[i].owner].owner != roles[i].owner) roles[i].owner = i;
  }
  follow_stacks(map, roles);

  for (uint32_t i = 0; i < roles.size(); ++i) {
    const binary::Function& function = list.functions[i];
    Role& role = roles[i];
    if (const std::string_view why = untimed_by_name(function.name); !why.empty()) {
      role.untimed = why;
    }
    if (is_entry_point(map, function.range.begin)) role.untimed = kNoReturn;
    if (function.mid_frame) role.barred = kMidFrame;
    if (!map.starts().has(function.range.begin)) role.barred = kData;
    if (is_retpoline(map, function)) {
      role = {.owner = i, .barred = kRetpoline, .frozen = true};
    }
  }
  return roles;
}

void spare_tail_callers(const CodeMap& map, LinkAddress address, std::vector<Role>& roles) {
  const binary::FunctionList& list = map.functions();
  std::vector<LinkAddress> pending;
  const auto spare = [&](LinkAddress jump) {
    const uint32_t index = list.owner_at(jump);
    if (index == kNoOwner || !roles[roles[index].owner].untimed.empty()) return;
    roles[roles[index].owner].untimed = kJumpsToReader;
    pending.push_back(list.functions[roles[index].owner].range.begin);
  };
  spare(address);
  // A linker's stub may do something before its jump.
  pending.push_back(address);
  const binary::Body* body = list.body_at(address);
  for (int steps = 0; body != nullptr && body->stubs && steps < 2; ++steps) {
    if (const auto last = map.falling_into(pending.back())) pending.push_back(last->address);
  }
  while (!pending.empty()) {
    const LinkAddress target = pending.back();
    pending.pop_back();
    map.each_jump_to(target, spare);
  }
}

}  // namespace sonde::patch
