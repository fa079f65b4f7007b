#include "inject/agent_image.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstring>

#include "base/error.h"

extern "C" const uint8_t sonde_agent_begin[], sonde_agent_end[];

namespace sonde::inject {
namespace {

intptr_t distance(const void* from, const void* to) {
  return reinterpret_cast<intptr_t>(to) - reinterpret_cast<intptr_t>(from);
}

}  // namespace

AgentImage::AgentImage(const Segment& doorbell)
    : code_(reinterpret_cast<const abi::ImageHead*>(sonde_agent_begin)->size, 0755) {
  auto* head = code_.at<abi::ImageHead>();
  std::memcpy(head, sonde_agent_begin, distance(sonde_agent_begin, sonde_agent_end));
  head->doorbell_segment = doorbell.id();
  head->recorder = gettid();

  // This takes the place of the C library's list, which only its robust mutexes use.
  robust_.list.next = &robust_entry_;
  robust_entry_.next = &robust_.list;
  robust_.futex_offset = distance(&robust_entry_, &head->recorder);
  if (syscall(SYS_set_robust_list, &robust_, sizeof robust_) != 0) {
    fail_errno("cannot set a robust futex, by which a program would outlive the recorder");
  }
}

AgentImage::~AgentImage() {
  std::atomic_ref(code_.at<abi::ImageHead>()->recorder).store(abi::kRecorderDead);
  syscall(SYS_set_robust_list, nullptr, sizeof robust_);
}

}  // namespace sonde::inject
