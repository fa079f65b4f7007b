// A task with a ring that the test writes to, in place of an agent. Needs no privilege.
#pragma once

#include <unistd.h>

#include <string>
#include <vector>

#include "base/error.h"
#include "capture/task.h"

namespace sonde::capture {

// Function N of its one module spans [kCode + N * kSize, + kSize), and has its probe at kArea + N.
class RingRig final : private Planner, private TaskHost {
 public:
  static constexpr uint32_t kFunctions = 26;
  static constexpr uint64_t kCode = 0x100000;
  static constexpr uint64_t kSize = 0x100;
  static constexpr uint64_t kArea = 0x200000;
  static constexpr size_t kRingSize = 4096;

  explicit RingRig(trace::Writer::Sink sink) : writer_(std::move(sink)) {
    trace::Module record{.is_program = true};
    for (uint32_t i = 0; i < kFunctions; ++i) {
      module_.plan.probes.push_back({i, i});
      module_.plan.extents.push_back({{kCode + i * kSize, kCode + (i + 1) * kSize}, i});
      record.functions.push_back({std::string(1, static_cast<char>('a' + i))});
    }
    writer_.add(record);
    space_->layout.modules.add({{kCode}, {kCode + kFunctions * kSize}}, {&module_});
    space_->layout.tracer.add({{kArea}, {kArea + kSize}}, LoadedModule{&module_});
    space_->connect({0x300000});
    task_.enter_space(space_);
    SharedRing* shared = space_->rings.take(0);
    shared->ring.make_ready();
    task_.use_ring(shared);
    position_ = task_.ring()->position();
  }

  // As it stands: the caller sees to the lap mark and the time.
  void write(abi::Record record) {
    if (has_ring() && unread() * sizeof record >= kRingSize) drain();
    auto* records =
        space_->first_segment.at<abi::Record>(sizeof(abi::Mailbox) + sizeof(abi::RingHead));
    records[position_ % kRingSize / sizeof record] = record;
    position_ += sizeof record;
  }
  void append(uint64_t claim) { write({claim ^ lap_mark(), now_ += 10}); }
  [[nodiscard]] uint64_t lap_mark() const { return abi::lap_mark(position_, kRingSize); }

  void define(uint32_t site, uint32_t function, uint64_t return_address, uint64_t flags) {
    append(abi::site_claim(site, abi::SitePart::kResumeLow, kArea + function));
    append(abi::site_claim(site, abi::SitePart::kReturnLow, return_address));
    append(abi::site_claim(site, abi::SitePart::kFlags, flags));
  }

  void handle(kernel::Kind kind) { task_.handle({.kind = kind}, {now_ += 10}); }
  [[nodiscard]] uint64_t now() const { return now_; }
  void set_now(uint64_t now) { now_ = now; }
  void advance() { task_.advance({now_ + 1}); }
  void drain() { task_.drain_all({now_ + 1}); }
  void finish() {
    drain();
    task_.end({now_ + 1});
    writer_.finish({});
  }

  [[nodiscard]] bool has_ring() const { return task_.ring() != nullptr; }
  [[nodiscard]] uint64_t unread() const {
    return (position_ - task_.ring()->position()) / sizeof(abi::Record);
  }
  [[nodiscard]] const std::vector<trace::Site>& sites() const { return sites_; }

 private:
  std::shared_ptr<const PlannedModule> plan(ModuleFile /*file*/) override { fail("no plans here"); }
  std::vector<OpenCalls> unwind(const StackSamples& /*stacks*/) override { return {}; }
  void saw(const trace::Site& site) override { sites_.push_back(site); }
  trace::SiteId site(Layer layer, std::string_view name, bool instant, uint32_t /*pid*/,
                     std::optional<RunAddress> /*instruction*/) override {
    return catalog_.named_site(layer, name, instant, std::nullopt);
  }
  bool locates_faults(uint32_t /*pid*/) override { return false; }
  bool is_tracer(uint32_t /*pid*/, RunAddress /*address*/) override { return false; }
  bool is_agent(uint32_t /*pid*/, RunAddress /*address*/) override { return false; }
  bool may_have_closed(const kernel::Event& /*call*/, int /*descriptor*/,
                       uint64_t /*since*/) override {
    return true;
  }
  uint64_t ns_at(Ticks time) override { return time.value; }
  void catch_up(Ticks /*time*/) override {}
  void expect_renames() override {}
  uint32_t syscall_mode(const Layout& /*layout*/) override { return abi::SyscallBoard::kRecord; }
  void watch_syscalls(Task& /*task*/, const Unprobed& /*what*/) override {}

  trace::Writer writer_;
  std::vector<trace::Site> sites_;
  Catalog catalog_{writer_, *this};
  Streams streams_{writer_, catalog_, *this, 64};
  PlannedModule module_;
  size_t ring_bytes_ = 0;
  std::shared_ptr<AddressSpace> space_ =
      std::make_shared<AddressSpace>(getpid(), "rig", kRingSize, ring_bytes_);
  Task task_{streams_, {}, {1}};
  uint64_t position_ = 0;
  uint64_t now_ = 100;
};

}  // namespace sonde::capture
