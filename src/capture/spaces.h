// The address spaces that have an agent, or are about to.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "capture/address_space.h"
#include "capture/catalog.h"

namespace sonde::capture {

class Spaces {
 public:
  explicit Spaces(Catalog& catalog) : catalog_(&catalog) {}

  std::shared_ptr<AddressSpace> add(pid_t pid, std::string name, size_t ring_size);
  [[nodiscard]] const std::vector<std::shared_ptr<AddressSpace>>& all() const { return spaces_; }
  [[nodiscard]] size_t ring_bytes() const { return ring_bytes_; }

  // Passes on to the trace what the agents had to give up.
  void report_troubles(Ticks now);

  // Removes those that no process uses any more, after calling `removed` on each. A process that
  // has ended does not tell: its child may still need the mailbox to check in.
  void sweep(Ticks now, const std::function<void(AddressSpace&)>& removed);

 private:
  void report_troubles(AddressSpace& space, Ticks now);

  Catalog* catalog_;
  size_t ring_bytes_ = 0;
  size_t added_ = 0;
  std::vector<std::shared_ptr<AddressSpace>> spaces_;
};

}  // namespace sonde::capture
