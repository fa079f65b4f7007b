// What the site numbers of one address space stand for. A number is resolved when the agent defines
// it, since another library may be at the same addresses later.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "abi/ring.h"
#include "capture/catalog.h"
#include "capture/layout.h"
#include "capture/sampler.h"

namespace sonde::capture {

struct CallSite {
  FunctionId function = 0;  // 0 until it is defined.
  // The function that holds the call, if that is traced. For a tail call, the jumper that `id` is
  // for.
  FunctionId caller = 0;
  trace::SiteId id = 0;
  uint16_t op = 0;    // The trace's op for entering `id`; 0 if the call needs more than that.
  uint8_t flags = 0;  // abi::SiteFlags, and those below.
  // It comes from a traced module, but from no ordinary function: perhaps a fiber's trampoline.
  bool from_odd_code = false;

  // As its `id`: a tail call that only completes a call to an import.
  static constexpr trace::SiteId kAbsorbed = UINT32_MAX;
  static constexpr uint8_t kOnlyMarks = 0x40;  // These two as in abi::Probe.
  static constexpr uint8_t kReturnsTwice = 0x80;
};

class SiteTable {
 public:
  // Takes one of the records of a definition. Returns false if that makes no sense.
  bool define(uint64_t claim, const Layout& layout, Catalog& catalog);

  CallSite* find(uint32_t number) {
    return number < sites_.size() && sites_[number].function != 0 ? &sites_[number] : nullptr;
  }
  std::span<CallSite> all() { return sites_; }
  Sampler& sampler() { return sampler_; }

  // For a child that was forked when there were `count`.
  [[nodiscard]] SiteTable first(uint64_t count) const;

 private:
  using Parts = std::array<uint32_t, static_cast<size_t>(abi::SitePart::kFlags)>;

  std::vector<CallSite> sites_;
  std::unordered_map<uint32_t, Parts> unfinished_;
  Sampler sampler_;
};

// 0 for a site whose number is too large for one.
inline uint16_t op_for(trace::SiteId site) {
  return site < trace::kNarrowSites ? static_cast<uint16_t>(trace::kFirstSiteOp + site) : 0;
}

}  // namespace sonde::capture
