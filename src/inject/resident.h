// An agent in a running process, which this recorder or an earlier one has put there.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "abi/ledger.h"
#include "abi/mailbox.h"
#include "inject/agent_image.h"
#include "inject/hold.h"

namespace sonde::inject {

class Resident {
 public:
  struct Region {
    RunRange range;
    uint32_t flags = 0;  // abi::RegionFlags.
    RunAddress flags_address;
  };

  // One of the same build as `image`. Throws if the process has one that cannot be taken over.
  static std::optional<Resident> find(const Memory& memory, std::span<const MemoryArea> areas,
                                      const AgentImage& image);
  // Maps the image, over that of `old` if there is one. `spare` is for the way back meanwhile.
  static Resident install(Loan& loan, const Memory& memory, const AgentImage& image,
                          const std::optional<Resident>& old, RunAddress spare);

  [[nodiscard]] RunAddress address() const { return address_; }
  [[nodiscard]] RunRange way_back() const;
  [[nodiscard]] RunAddress rescue() const { return address_ + image_->head().errands.rescue; }
  [[nodiscard]] pid_t live_recorder() const;  // Or 0.

  [[nodiscard]] abi::Ledger ledger() const;
  void change_ledger(const std::function<void(abi::Ledger&)>& change) const;
  void set_rescue(abi::Ledger::Rescue rescue) const;
  // Those that have one of the flags.
  [[nodiscard]] std::vector<Region> regions(uint32_t flags) const;

  // Libraries may have been unloaded while no probe saw that.
  void forget_unmapped(std::span<const MemoryArea> areas) const;

  void run(Loan& loan, abi::Ledger::Errand errand) const;

 private:
  Resident(const Memory& memory, const AgentImage& image, RunAddress address)
      : memory_(&memory), image_(&image), address_(address) {}

  const Memory* memory_;
  const AgentImage* image_;
  RunAddress address_;
};

// The thread that is best borrowed.
HeldThread& lender(Hold& hold);

}  // namespace sonde::inject
