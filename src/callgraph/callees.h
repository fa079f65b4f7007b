// What an address in one module's code stands for: one of its functions, or an import behind a
// stub.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "callgraph/module_calls.h"
#include "callgraph/words.h"
#include "code/code_map.h"

namespace sonde::callgraph {

class Callees {
 public:
  // It adds to `functions` those that it finds, and decodes stubs with `cpu`.
  Callees(const Image& image, code::CodeMap& map, const Words& words, code::Cpu& cpu,
          std::vector<ModuleCalls::Function>& functions);

  // Comes first, once the map is finished. Both have an element for each of the image's functions:
  // its name, and the function that it is a part of, or else itself.
  void list(std::vector<std::string> names, const std::vector<uint32_t>& owners);
  // Says that a call or a pointer leads there, which starts a function in code that nothing marks.
  void add_stray(LinkAddress address);

  // FunctionList::body_at() without the search, which is felt at half a million calls.
  [[nodiscard]] const binary::Body* body_at(LinkAddress address) const;
  [[nodiscard]] bool is_retpoline(LinkAddress entry) const { return retpolines_.contains(entry); }

  // Code that nothing marks is cut where it is called. kNone for stubs and for what is no code.
  uint32_t function_at(LinkAddress address);
  // The same, but nothing for such code. After the last stray, any thread may ask.
  [[nodiscard]] std::optional<uint32_t> listed_at(LinkAddress address) const;

  // Of a branch.
  std::optional<Callee> callee_for(Target target);
  // Of a pointer. Only a function's first byte counts, since any number may look like an address.
  std::optional<Callee> pointee(Target target);

 private:
  static constexpr uint64_t kBucket = 256;

  uint32_t add(ModuleCalls::Function function);
  [[nodiscard]] bool may_be_stub(LinkAddress address) const;
  [[nodiscard]] std::optional<Target> through_stub(LinkAddress address) const;

  const Image& image_;
  const binary::Module& module_;
  const binary::FunctionList& list_;
  code::CodeMap& map_;
  const Words& words_;
  code::Cpu& cpu_;
  std::vector<ModuleCalls::Function>& functions_;

  code::AddressSet starts_body_;
  std::vector<uint32_t> function_of_body_;
  std::vector<uint32_t> first_body_;  // That ends in or after each bucket of the text.
  std::set<LinkAddress> retpolines_;
  std::set<LinkAddress> strays_;
  std::map<LinkAddress, uint32_t> unlisted_;
  std::unordered_map<uint64_t, Target> stubs_;
};

}  // namespace sonde::callgraph
