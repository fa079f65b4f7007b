#include "capture/site_table.h"

#include <algorithm>

namespace sonde::capture {
namespace {

// Threads define their sites in parallel, so numbers come out of order, but not by this much.
constexpr size_t kMostAhead = 1 << 18;

void find_callee(RunAddress resume, const Layout& layout, Catalog& catalog, CallSite& site) {
  const auto* area = layout.tracer.find(resume);
  if (area == nullptr || !area->value) return;
  const PlannedModule& module = *area->value->planned;
  const uint64_t offset = resume - area->range.begin;
  const auto probe = std::ranges::lower_bound(module.plan.probes, offset, {}, &abi::Probe::resume);
  if (probe == module.plan.probes.end() || probe->resume != offset) return;
  site.function = catalog.function(module, *probe);
  if (probe->only_marks) site.flags |= CallSite::kOnlyMarks;
  if (probe->returns_twice) site.flags |= CallSite::kReturnsTwice;
}

void find_caller(RunAddress call, const Layout& layout, Catalog& catalog, CallSite& site) {
  const auto* module = layout.modules.find(call);
  if (module == nullptr) return;
  const PlannedModule& planned = *module->value.planned;
  const std::vector<abi::Extent>& extents = planned.plan.extents;
  const uint64_t linked = call.value - module->value.bias;
  const auto extent = std::ranges::upper_bound(
      extents, linked, {}, [](const abi::Extent& each) { return each.span.end; });
  if (extent == extents.end() || linked < extent->span.begin) {
    site.from_odd_code = !extents.empty() && site.flags == 0;
    return;
  }
  site.flags &=
      ~abi::kNotCalled;  // The call may lie under a patch, where the agent could not see it.
  if (extent->function != abi::kNoFunction)
    site.caller = catalog.function(planned, {.function = extent->function});
}

}  // namespace

bool SiteTable::define(uint64_t claim, const Layout& layout, Catalog& catalog) {
  const uint32_t number = abi::index_of(claim);
  if (number > sites_.size() + kMostAhead) return false;
  using Part = abi::SitePart;
  const auto value = static_cast<uint32_t>(abi::payload_of(claim));
  Parts& parts = unfinished_[number];
  if (const uint64_t part = abi::payload_of(claim) >> 32; part < parts.size()) {
    parts[part] = value;
    return true;
  }
  const auto address = [&](Part low) {
    const auto index = static_cast<size_t>(low);
    return RunAddress{uint64_t{parts[index + 1]} << 32 | parts[index]};
  };
  const RunAddress from = address(Part::kReturnLow);
  const RunAddress own_claim = address(Part::kClaimLow);
  CallSite site{.flags = static_cast<uint8_t>(value)};
  find_callee(address(Part::kResumeLow), layout, catalog, site);
  unfinished_.erase(number);
  if (site.function == 0) return false;

  if ((site.flags & abi::kTail) == 0) find_caller(from - 1, layout, catalog, site);
  if ((site.flags & (abi::kTail | CallSite::kOnlyMarks)) == 0) {
    site.id = catalog.call_site(site.function, layout.locate(from), 0);
    if (site.flags == 0) site.op = op_for(site.id);
  }
  if (number >= sites_.size()) sites_.resize(number + 1);
  sites_[number] = site;
  const bool is_tail = (site.flags & abi::kTail) != 0;
  sampler_.define(number, site.function, own_claim,
                  is_tail ? std::optional(static_cast<uint32_t>(from.value)) : std::nullopt);
  return true;
}

SiteTable SiteTable::first(uint64_t count) const {
  SiteTable copy;
  copy.sites_.assign(sites_.begin(), sites_.begin() + static_cast<ptrdiff_t>(std::min<uint64_t>(
                                                          count, sites_.size())));
  copy.sampler_ = sampler_.first(copy.sites_.size());
  return copy;
}

}  // namespace sonde::capture
