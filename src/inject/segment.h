// System V shared memory that vanishes with its last user, however that one ends.
#pragma once

#include <sys/types.h>

#include <cstdint>

#include "base/file.h"

namespace sonde::inject {

class Segment {
 public:
  explicit Segment(size_t size, mode_t mode = 0600);

  [[nodiscard]] int id() const { return id_; }
  [[nodiscard]] size_t size() const { return mapping_.bytes().size(); }
  template <typename T>
  [[nodiscard]] T* at(size_t offset = 0) const {
    return reinterpret_cast<T*>(mapping_.bytes().data() + offset);
  }

  // Fills in the abi::SegmentHead, lets the thread's user attach, and returns the cookie.
  [[nodiscard]] uint32_t offer_to(pid_t tid) const;

  // As the kernel tells, so a traced process cannot lie about these.
  [[nodiscard]] bool attached_by_others() const;
  [[nodiscard]] pid_t last_to_attach() const;

 private:
  int id_;
  Mapping mapping_;
};

}  // namespace sonde::inject
