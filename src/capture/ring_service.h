// Gets each thread a ring: beforehand as a spare one, or in answer to its request.
#pragma once

#include <memory>

#include "capture/request.h"
#include "capture/spaces.h"

namespace sonde::capture {

class RingService {
 public:
  using RequestPointer = std::shared_ptr<Request>;

  explicit RingService(const Spaces& spaces) : spaces_(&spaces) {}

  void offer_spares(AddressSpace& space);

  // Each of these finishes the request, at once or when the process has attached more rings.
  void give(const RequestPointer& request, size_t size);
  void welcome_thread(const RequestPointer& request);
  void enlarge(const RequestPointer& request);

 private:
  void add(const RequestPointer& request, size_t size, size_t count);
  [[nodiscard]] size_t size_for_new_thread(const AddressSpace& space) const;

  const Spaces* spaces_;
};

}  // namespace sonde::capture
