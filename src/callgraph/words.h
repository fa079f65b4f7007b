// What the words in a module's data point to, once it is loaded.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "callgraph/images.h"

namespace sonde::callgraph {

// An address in the module, or else one of its dynamic symbols.
struct Target {
  LinkAddress address;
  uint32_t symbol = 0;

  auto operator<=>(const Target&) const = default;
};

class Words {
 public:
  explicit Words(const Image& image);

  [[nodiscard]] Target at(LinkAddress place) const;
  // Only for a word that the program never changes: a slot of the linker's.
  [[nodiscard]] std::optional<Target> in_slot(LinkAddress place) const;
  [[nodiscard]] bool may_be_slot(LinkAddress place) const { return slots_.contains(place); }
  // All that may be pointers to code, apart from the slots.
  void each_pointer(const std::function<void(Target)>& use) const;
  // Where the first function of each vtable is, and how far the table may go.
  [[nodiscard]] std::vector<LinkRange> find_vtables() const;

 private:
  [[nodiscard]] const binary::Fixup* fixup_at(LinkAddress place) const;
  [[nodiscard]] uint64_t stored_at(LinkAddress place) const;
  [[nodiscard]] bool is_type_info(Target target) const;
  void each_stored(const auto& use) const;

  const Image& image_;
  unsigned size_;
  LinkRange slots_ = {{UINT64_MAX}, {}};  // From the first to the last.
};

}  // namespace sonde::callgraph
