#include "inject/resident.h"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/syscall_names.h"

namespace sonde::inject {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMostRegionBlocks = 1024;

template <typename Word>
std::vector<Resident::Region> read_regions(const Memory& memory, RunAddress next, uint32_t flags) {
  using Block = abi::RegionBlockOf<Word>;
  std::vector<Resident::Region> regions;
  for (size_t count = 0; next.value != 0 && count < kMostRegionBlocks; ++count) {
    const Block block = memory.read_array<Block>(next, 1)[0];
    for (const auto& region : std::span(block.regions, std::min(block.used, Block::kCapacity))) {
      const auto offset =
          reinterpret_cast<const char*>(&region.flags) - reinterpret_cast<const char*>(&block);
      if ((region.flags & flags) != 0)
        regions.push_back({{{region.begin}, {region.end}}, region.flags, next + offset});
    }
    next = {block.next};
  }
  return regions;
}

// All but what a recorder fills in.
bool is_same_build(std::vector<uint8_t> code, const AgentImage& image) {
  constexpr size_t kFilled = offsetof(abi::ImageHead, recorder);
  const Bytes ours = image.bytes().first(image.head().code_size);
  if (code.size() != ours.size()) return false;
  std::copy_n(&ours[kFilled], sizeof(abi::ImageHead) - kFilled, &code[kFilled]);
  return std::ranges::equal(code, ours);
}

uint64_t checked(int64_t result) {
  if (result >= 0 || result < -4095) return result;
  fail("it could not load the agent: {}\nRun it with its sandbox off, or raise its `ulimit -v`",
       errno_text(static_cast<int>(-result)));
}

RunAddress attach_image(Loan& loan, const Memory& memory, RunRange way_back,
                        const AgentImage& image) {
  constexpr uint64_t kFlags = SHM_RDONLY | SHM_EXEC;
  constexpr uint64_t kShmatByIpc = 21;
  const auto segment = static_cast<uint64_t>(image.segment());
  if (!syscall_number(image.machine(), "ipc")) {
    return {checked(loan.system_call(way_back, "shmat", {segment, 0, kFlags}))};
  }
  checked(
      loan.system_call(way_back, "ipc", {kShmatByIpc, segment, kFlags, loan.scratch().value, 0}));
  return {memory.read_word(loan.scratch(), image.machine())};
}

}  // namespace

std::optional<Resident> Resident::find(const Memory& memory, std::span<const MemoryArea> areas,
                                       const AgentImage& image) {
  for (const MemoryArea& area : areas) {
    if (!area.executable || !area.path.starts_with("/SYSV") || area.offset.value != 0) continue;
    const auto head = memory.read_array<abi::ImageHead>(area.range.begin, 1)[0];
    // One that never started still has the whole segment.
    if (head.machine != image.head().machine || head.code_size != area.range.size()) continue;
    if (!is_same_build(memory.read_array<uint8_t>(area.range.begin, head.code_size), image)) {
      fail(
          "another build of sonde has recorded it, and its agent is still there\n"
          "Use that build, or restart the process");
    }
    return Resident(memory, image, area.range.begin);
  }
  return std::nullopt;
}

Resident Resident::install(Loan& loan, const Memory& memory, const AgentImage& image,
                           const std::optional<Resident>& old, RunAddress spare) {
  const abi::ImageHead& head = image.head();
  const uint64_t data_size = round_up(head.size, page_size()) - head.code_size;
  if (old) {
    // The code is the same, so the way back may be replaced while it runs.
    const RunAddress fresh = attach_image(loan, memory, old->way_back(), image);
    checked(loan.system_call(old->way_back(), "mremap",
                             {fresh.value, head.code_size, head.code_size,
                              MREMAP_MAYMOVE | MREMAP_FIXED, old->address_.value}));
    // Not before: if we died between, the rest would look like an agent.
    checked(loan.system_call(old->way_back(), "munmap", {fresh.value + head.code_size, data_size}));
    return *old;
  }
  const Bytes code = image.bytes().subspan(head.errands.way_back, head.errands.way_back_size);
  const auto unused = memory.read_array<uint8_t>(spare, code.size());
  memory.write(spare, code);
  const Resident agent(memory, image,
                       attach_image(loan, memory, {spare, spare + code.size()}, image));
  checked(loan.system_call(
      agent.way_back(), syscall_number(image.machine(), "mmap2") ? "mmap2" : "mmap",
      {agent.address_.value + head.code_size, data_size, PROT_READ | PROT_WRITE,
       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, UINT64_MAX, 0}));
  memory.write(spare, unused);
  return agent;
}

RunRange Resident::way_back() const {
  const RunAddress begin = address_ + image_->head().errands.way_back;
  return {begin, begin + image_->head().errands.way_back_size};
}

pid_t Resident::live_recorder() const {
  const uint32_t word = memory_->read_array<abi::ImageHead>(address_, 1)[0].recorder;
  return (word & abi::kRecorderDead) != 0 ? 0 : static_cast<pid_t>(word & FUTEX_TID_MASK);
}

abi::Ledger Resident::ledger() const {
  return memory_->read_array<abi::Ledger>(address_ + image_->head().errands.ledger, 1)[0];
}

void Resident::change_ledger(const std::function<void(abi::Ledger&)>& change) const {
  abi::Ledger value = ledger();
  change(value);
  // Only the recorder's part, since the agent may be running.
  constexpr size_t kOurs = offsetof(abi::Ledger, has_fibers);
  memory_->write(address_ + image_->head().errands.ledger + kOurs,
                 {reinterpret_cast<const uint8_t*>(&value) + kOurs, sizeof value - kOurs});
}

void Resident::set_rescue(abi::Ledger::Rescue rescue) const {
  memory_->write(address_ + image_->head().errands.ledger + offsetof(abi::Ledger, rescue),
                 {reinterpret_cast<const uint8_t*>(&rescue), sizeof rescue});
}

std::vector<Resident::Region> Resident::regions(uint32_t flags) const {
  const RunAddress first{ledger().regions};
  return word_size(image_->machine()) == 8 ? read_regions<uint64_t>(*memory_, first, flags)
                                           : read_regions<uint32_t>(*memory_, first, flags);
}

void Resident::forget_unmapped(std::span<const MemoryArea> areas) const {
  const auto is_code = [&](const MemoryArea* area) {
    return area != nullptr && area->executable && (area->inode != 0 || area->path == "[vdso]");
  };
  for (const Region& region : regions(abi::kPatched | abi::kHook)) {
    const MemoryArea* first = area_at(areas, region.range.begin);
    const MemoryArea* last = area_at(areas, region.range.end - 1);
    if (is_code(first) && is_code(last) && first->inode == last->inode) continue;
    memory_->write(region.flags_address, std::array<uint8_t, sizeof region.flags>{});
  }
}

void Resident::run(Loan& loan, abi::Ledger::Errand errand) const {
  change_ledger([&](abi::Ledger& ledger) {
    ledger.errand = errand;
    ledger.caught_signals = thread_status(loan.tid()).value_or(ThreadStatus{}).caught_signals;
  });
  loan.call(way_back(), address_ + image_->head().errands.run);
}

// The first has the largest stack.
HeldThread& lender(Hold& hold) {
  const auto can_be_diverted = [&](const HeldThread& thread) {
    return thread.can_be_diverted(hold.memory());
  };
  hold.nudge(std::not_fn(can_be_diverted), 1s);
  const auto found = std::ranges::find_if(hold.threads(), can_be_diverted);
  if (found == hold.threads().end())
    fail("none of its threads stopped where it could be borrowed\nTry again");
  return *found;
}

}  // namespace sonde::inject
