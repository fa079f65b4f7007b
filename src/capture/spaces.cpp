#include "capture/spaces.h"

#include <atomic>
#include <csignal>

#include "base/error.h"
#include "capture/ring_sizes.h"
#include "capture/task.h"

namespace sonde::capture {

std::shared_ptr<AddressSpace> Spaces::add(pid_t pid, std::string name, size_t ring_size) {
  return spaces_.emplace_back(std::make_shared<AddressSpace>(
      pid, std::move(name), ring_for_new_process(ring_size, added_++), ring_bytes_));
}

void Spaces::report_troubles(Ticks now) {
  for (const auto& space : spaces_) report_troubles(*space, now);
}

void Spaces::report_troubles(AddressSpace& space, Ticks now) {
  space.tell_of_fibers();
  abi::Mailbox& mailbox = space.mailbox();
  catalog_->lost(Layer::kUser, std::atomic_ref(mailbox.dropped).exchange(0), now);
  const uint32_t troubles = std::atomic_ref(mailbox.troubles).exchange(0);
  if ((troubles & abi::kNoRing) != 0) {
    catalog_->gap(
        "the calls of some threads or children of " + space.name,
        "they could not attach shared memory: they are in another IPC namespace, or at a limit",
        "record from inside the namespace, or raise kernel.shmmni or `ulimit -v`");
  }
  if ((troubles & abi::kNoSites) != 0) {
    catalog_->gap(
        "calls from some call sites of " + space.name,
        fmt::format("no more return stubs could be made (the limit is {})", abi::kMostSites),
        "trace fewer functions with --only or --skip");
  }
  if ((troubles & abi::kQuiet) != 0) {
    catalog_->gap(
        fmt::format("what {} started or loaded after it installed a seccomp filter", space.name),
        "the filter forbids system calls that sonde would need for that",
        "run the program with its sandbox off");
  }
  if ((troubles & abi::kNoClock) != 0) {
    catalog_->gap("the later calls of a thread of " + space.name,
                  "it gave up the clock, by seccomp or PR_SET_TSC",
                  "run the program with its sandbox off");
  }
  if ((troubles & abi::kShadowStackDenied) != 0) {
    catalog_->note({trace::Note::Weight::kAside,
                    "the cost of a hardware shadow stack in " + space.name,
                    "it ran without one, which would have taken some patches for an attack", ""});
  }
}

void Spaces::sweep(Ticks now, const std::function<void(AddressSpace&)>& removed) {
  std::erase_if(spaces_, [&](const std::shared_ptr<AddressSpace>& space) {
    if (space->first_segment.attached_by_others()) return false;
    if (std::atomic_ref(space->mailbox().taken).load() != 0) return false;
    if (!space->connected && !space->tasks.empty() && kill(space->pid, 0) == 0) return false;
    if (!space->pending.empty()) {
      catalog_->gap("the calls of " + space->name,
                    "it could not load the agent: a sandbox or a limit forbids shared memory, or "
                    "it was killed first",
                    "run it with its sandbox off, or raise `ulimit -v`");
    }
    report_troubles(*space, now);
    removed(*space);
    return true;
  });
}

}  // namespace sonde::capture
