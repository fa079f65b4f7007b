// One address space with an agent in it. Threads share one, and so does a vfork child until its
// exec.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

#include "abi/mailbox.h"
#include "capture/layout.h"
#include "capture/nesting.h"
#include "capture/ring.h"
#include "capture/site_table.h"
#include "capture/spare_rings.h"
#include "capture/syscall_reader.h"
#include "inject/live_patch.h"
#include "inject/procfs.h"
#include "inject/segment.h"

namespace sonde::capture {

class Task;

// The segments that one address space shares with us, cut into rings. A ring is used again when its
// thread ends, but never by another process, which could read it.
class RingPool {
 public:
  // `total` counts the bytes of all pools.
  explicit RingPool(size_t& total) : total_(&total) {}
  ~RingPool();
  RingPool(const RingPool&) = delete;
  RingPool& operator=(const RingPool&) = delete;

  // Room for `count` rings after `offset` bytes.
  inject::Segment& add_segment(size_t offset, size_t ring_size, size_t count);
  // Once the process has attached the segment.
  void cut(const inject::Segment& segment, RunAddress address, size_t offset, size_t ring_size);

  SharedRing* take(size_t least_size, size_t most_size = SIZE_MAX);
  void give_back(SharedRing* ring) { free_.emplace(ring->ring.size(), ring); }
  [[nodiscard]] size_t count() const { return rings_.size(); }

 private:
  size_t* total_;
  std::deque<inject::Segment> segments_;
  std::deque<SharedRing> rings_;
  std::multimap<size_t, SharedRing*> free_;
};

// What a child starts from.
struct Fork {
  std::vector<Frame> frames;
  Layout layout;
  Fibers fibers;
  std::shared_ptr<Legacy> files;  // Null if the kernel's events tell of them.
  std::weak_ptr<Task> guest;      // A child that shares the address space.
};

struct AddressSpace {
  AddressSpace(pid_t process, std::string program, size_t ring_size, size_t& ring_bytes);

  [[nodiscard]] abi::Mailbox& mailbox() const { return *first_segment.at<abi::Mailbox>(); }
  // Once the agent has attached the first segment.
  void connect(RunAddress address);
  // Does beforehand what would take longest then.
  void prepare_first_ring();
  // Whoever ends the recording must know that some frames are on no thread's stack.
  void tell_of_fibers();

  pid_t pid;
  std::string name;
  bool nested = false;  // In a PID namespace below ours.
  bool connected = false;
  inject::Memory memory;
  RingPool rings;
  size_t first_ring_size;
  inject::Segment& first_segment;  // The mailbox, and one ring.
  SpareRings spares;
  size_t threads_started = 0;
  bool has_stock_of_rings = false;  // Enough to fill all the places for spares.

  Layout layout;
  SiteTable sites;
  Fibers fibers;
  SyscallBooks syscalls;
  std::unordered_map<uint32_t, Fork> forks;  // By token, until the child has checked in.
  std::vector<Task*> tasks;

  // The code that the kernel mapped, until the agent has started.
  struct Pending {
    inject::CodeSegment segment;
    LoadedModule module;
  };
  std::vector<Pending> pending;
  uint32_t first_sites = 0;
  // While sonde attaches: the code that is to be patched once all is ready.
  std::optional<std::vector<inject::Prepared>> prepared;
  bool has_told_of_fibers = false;
};

}  // namespace sonde::capture
