// What all traced processes share with the recorder: the agents' code, and the doorbell.
#pragma once

#include <linux/futex.h>

#include <deque>

#include "abi/image.h"
#include "base/machine.h"
#include "inject/segment.h"

namespace sonde::inject {

// The agent for one CPU.
class AgentImage {
 public:
  explicit AgentImage(Bytes image);

  [[nodiscard]] Machine machine() const { return static_cast<Machine>(head().machine); }
  [[nodiscard]] int segment() const { return code_.id(); }
  [[nodiscard]] const abi::ImageHead& head() const { return *code_.at<abi::ImageHead>(); }
  [[nodiscard]] Bytes bytes() const { return {code_.at<uint8_t>(), code_.size()}; }

 private:
  friend class Agents;
  Segment code_;
};

// One for each kind of program that this recorder's kernel may run.
class Agents {
 public:
  // They go on recording for as long as this object and the calling thread live.
  Agents(const Segment& doorbell, bool use_kernel_clock);
  ~Agents();
  Agents(const Agents&) = delete;
  Agents& operator=(const Agents&) = delete;

  // Throws if there is none. `machine` is ELF's.
  [[nodiscard]] const AgentImage& for_machine(uint16_t machine) const;

 private:
  std::deque<AgentImage> images_;
  robust_list_head robust_{};
};

}  // namespace sonde::inject
