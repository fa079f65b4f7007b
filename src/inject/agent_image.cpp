#include "inject/agent_image.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "base/error.h"
#include "inject/procfs.h"

// Each image follows its size, and a size of 0 ends them.
extern "C" const uint64_t sonde_agents[];

namespace sonde::inject {

AgentImage::AgentImage(Bytes image)
    : code_(reinterpret_cast<const abi::ImageHead*>(image.data())->size, 0755) {
  char* const code = code_.at<char>();
  std::memcpy(code, image.data(), image.size());
  __builtin___clear_cache(code, code + image.size());
}

Agents::Agents(const Segment& doorbell, bool use_kernel_clock) {
  robust_.list.next = &robust_.list;
  for (const uint64_t* size = sonde_agents; *size != 0; size += 1 + *size / sizeof *size) {
    const Bytes image(reinterpret_cast<const uint8_t*>(size + 1), static_cast<size_t>(*size));
    auto* head = images_.emplace_back(image).code_.at<abi::ImageHead>();
    head->doorbell_segment = doorbell.id();
    head->page_size = page_size();
    head->uses_kernel_clock = use_kernel_clock ? 1 : 0;
    head->recorder = gettid();
    auto* entry = reinterpret_cast<robust_list*>(&head->robust_entry);
    entry->next = std::exchange(robust_.list.next, entry);
  }
  robust_.futex_offset = static_cast<long>(offsetof(abi::ImageHead, recorder)) -
                         static_cast<long>(offsetof(abi::ImageHead, robust_entry));
  // This takes the place of the C library's list, which only its robust mutexes use.
  if (syscall(SYS_set_robust_list, &robust_, sizeof robust_) != 0) {
    fail_errno("cannot set a robust futex, by which a program would outlive the recorder");
  }
}

Agents::~Agents() {
  for (const AgentImage& image : images_) {
    std::atomic_ref(image.code_.at<abi::ImageHead>()->recorder).store(abi::kRecorderDead);
  }
  syscall(SYS_set_robust_list, nullptr, sizeof robust_);
}

const AgentImage& Agents::for_machine(uint16_t machine) const {
  const auto found = std::ranges::find(images_, Machine{machine}, &AgentImage::machine);
  if (found == images_.end()) {
    fail("it is built for {}, and this recorder has no agent for that CPU",
         machine_name(Machine{machine}));
  }
  return *found;
}

}  // namespace sonde::inject
