#include "patch/roles.h"

#include <algorithm>
#include <array>

#include "code/parts.h"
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
constexpr std::string_view kExclusive =
    "it holds half of an exclusive access, which a probe would break";
constexpr std::string_view kData = "it does not start with an instruction";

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
       "__fentry__", "_dl_mcount_wrapper", "_dl_mcount_wrapper_check", "__morestack",
       "__gnu_mcount_nc", "__dlsym_time64"});
  const bool listed =
      std::ranges::find(kNames, name) != kNames.end() || name.starts_with("__sanitizer_cov_trace_");
  return listed ? kActsOnCaller : "";
}

std::vector<Role> find_roles(const CodeMap& map) {
  const binary::FunctionList& list = map.functions();
  std::vector<Role> roles(list.functions.size());
  for (size_t i = 0; const uint32_t owner : code::find_owners(map)) roles[i++].owner = owner;
  follow_stacks(map, roles);

  for (uint32_t i = 0; i < roles.size(); ++i) {
    const binary::Function& function = list.functions[i];
    Role& role = roles[i];
    if (const std::string_view why = untimed_by_name(function.name); !why.empty()) {
      role.untimed = why;
    }
    if (is_entry_point(map, function.range.begin)) role.untimed = kNoReturn;
    if (function.mid_frame) role.barred = kMidFrame;
    if (map.cpu().splits_exclusive(map.module().bytes_in(function.range))) role.barred = kExclusive;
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
  constexpr int kLongestStub = 6;
  pending.push_back(address);
  const binary::Body* body = list.body_at(address);
  for (int steps = 0; body != nullptr && body->stubs && steps < kLongestStub; ++steps) {
    if (const auto last = map.falling_into(pending.back())) pending.push_back(last->address);
  }
  while (!pending.empty()) {
    const LinkAddress target = pending.back();
    pending.pop_back();
    map.each_jump_to(target, spare);
  }
}

}  // namespace sonde::patch
