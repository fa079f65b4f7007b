// What all traced processes share with the recorder: the agent's code, and the doorbell.
#pragma once

#include <linux/futex.h>

#include "abi/mailbox.h"
#include "inject/segment.h"

namespace sonde::inject {

class AgentImage {
 public:
  // The agents go on recording for as long as this object and the calling thread live.
  explicit AgentImage(const Segment& doorbell);
  ~AgentImage();
  AgentImage(const AgentImage&) = delete;
  AgentImage& operator=(const AgentImage&) = delete;

  [[nodiscard]] int segment() const { return code_.id(); }
  [[nodiscard]] const abi::ImageHead& head() const { return *code_.at<abi::ImageHead>(); }

 private:
  Segment code_;
  robust_list_head robust_{};
  robust_list robust_entry_{};
};

}  // namespace sonde::inject
