#include "inject/static_tables.h"

#include <elf.h>

#include <algorithm>

#include "base/error.h"
#include "inject/registers.h"
#include "inject/thread_abi.h"

namespace sonde::inject {
namespace {

constexpr uint64_t kWindowSize = 64 << 20;  // Stubs for a million sites.
constexpr uint64_t kWindowReach = 1792 << 20;
constexpr uint64_t kRoomForStack = 32 << 20;
constexpr size_t kSpareEntries = 16;
constexpr size_t kMoreHeaders = 8;

// The one form of .eh_frame_hdr that linkers write, and that libgcc searches by halves.
struct IndexHead {
  uint32_t form = 0x3b031b01;  // Version 1; pcrel sdata4, udata4, datarel sdata4.
  int32_t frames = 0;
  uint32_t count = 0;
};
struct IndexEntry {
  int32_t code = 0;
  int32_t frame = 0;
};

template <typename T>
Bytes bytes_of_array(const std::vector<T>& values) {
  return {reinterpret_cast<const uint8_t*>(values.data()), values.size() * sizeof(T)};
}

IndexHead read_index_head(const Memory& memory, RunAddress index) {
  const IndexHead head = memory.read_array<IndexHead>(index, 1)[0];
  if (head.form != IndexHead().form) fail("its .eh_frame_hdr has no table that could be extended");
  return head;
}

// With their distances from `base` instead.
std::vector<IndexEntry> read_entries(const Memory& memory, RunAddress index, RunAddress base) {
  auto entries = memory.read_array<IndexEntry>(index + sizeof(IndexHead),
                                               read_index_head(memory, index).count);
  for (IndexEntry& entry : entries) {
    entry = {static_cast<int32_t>(entry.code + (index - base)),
             static_cast<int32_t>(entry.frame + (index - base))};
  }
  return entries;
}

// Calls `use` with the program's headers, in their own class.
template <typename Use>
void with_headers(const Memory& memory, Machine machine, RunAddress headers_slot,
                  RunAddress count_slot, Use use) {
  const RunAddress address{memory.read_word(headers_slot, machine)};
  const auto count = static_cast<uint16_t>(memory.read_word(count_slot, machine));
  if (word_size(machine) == 8) return use(memory.read_array<Elf64_Phdr>(address, count));
  use(memory.read_array<Elf32_Phdr>(address, count));
}

// Where the value of that entry of the auxiliary vector is, given the stack of a new program.
RunAddress auxiliary_slot(const Memory& memory, Machine machine, RunAddress sp, RunAddress end,
                          uint64_t type) {
  const size_t word = word_size(machine);
  const auto stack = memory.read_array<uint8_t>(sp, static_cast<size_t>(end - sp));
  size_t at = static_cast<size_t>(word_at(stack, 0, machine) + 2) * word;  // Past the arguments.
  while (at < stack.size() && word_at(stack, at, machine) != 0) at += word;
  for (at += word; at + word < stack.size() && word_at(stack, at, machine) != AT_NULL;
       at += 2 * word) {
    if (word_at(stack, at, machine) == type) return sp + at + word;
  }
  fail("the kernel has not told it of its headers");
}

// As far up as can be, since the heap grows from below.
RunRange room_above(RunRange module, uint64_t reach, uint64_t size,
                    std::span<const MemoryArea> areas) {
  std::optional<uint64_t> best;
  uint64_t gap_begin = 0;
  for (const MemoryArea& area : areas) {
    const uint64_t margin = area.path == "[stack]" ? kRoomForStack : 0;
    const uint64_t end = round_down(
        std::min(area.range.begin.value - margin, module.begin.value + reach), page_size());
    if (std::max(gap_begin, module.end.value) + size <= end) best = end;
    if (margin != 0) break;
    gap_begin = area.range.end.value;
  }
  if (!best) fail("no addresses are free near it");
  return {{*best - size}, {*best}};
}

}  // namespace

StaticTables::StaticTables(pid_t pid, const Memory& memory, const Placement& program,
                           const AgentImage& agent)
    : machine_(agent.machine()), bias_(program.bias) {
  if (machine_ == Machine::kArm) fail("its unwind table could not be extended");
  std::vector<MemoryArea> areas = memory_areas(pid);
  const RunAddress sp{Registers(pid, machine_).get(thread_abi(machine_).sp)};
  const MemoryArea* stack = area_at(areas, sp);
  if (stack == nullptr) fail("its stack is not in its memory map");
  headers_slot_ = auxiliary_slot(memory, machine_, sp, stack->range.end, AT_PHDR);
  count_slot_ = auxiliary_slot(memory, machine_, sp, stack->range.end, AT_PHNUM);

  const abi::Plan& plan = *program.plan;
  uint64_t size = sizeof(IndexHead) + kSpareEntries * sizeof(IndexEntry) +
                  (plan.area.size() - plan.unwind_index) + agent.head().code_size;
  with_headers(memory, machine_, headers_slot_, count_slot_, [&](const auto& headers) {
    size += (headers.size() + kMoreHeaders) * sizeof headers[0];
    for (const auto& header : headers) {
      if (header.p_type == PT_GNU_EH_FRAME) own_index_ = {header.p_vaddr + bias_};
    }
  });
  if (own_index_.value != 0)
    size += uint64_t{read_index_head(memory, own_index_).count} * sizeof(IndexEntry);

  window_ = room_above(program.whole(), kWindowReach, kWindowSize, areas);
  tables_.begin = window_.begin + round_up(agent.head().size, page_size());
  tables_.end = tables_.begin + round_up(size, page_size());
  if (bias_ == 0) return;
  areas.insert(std::ranges::upper_bound(areas, window_.begin, {},
                                        [](const MemoryArea& area) { return area.range.begin; }),
               {.range = window_});
  area_ = room_above(program.whole(), std::min(plan.reach - page_size(), kWindowReach),
                     round_up(plan.area.size(), page_size()), areas);
}

void StaticTables::install(const Memory& memory, std::span<const Code> tracer) {
  const RunAddress index = tables_.begin;
  const auto distance = [&](RunAddress to) { return static_cast<int32_t>(to - index); };
  const auto absolute = [&](const IndexEntry& entry) {
    const uint64_t address = index.value + int64_t{entry.code};
    return word_size(machine_) == 8 ? address : static_cast<uint32_t>(address);
  };
  std::vector<RunRange> loads{{tables_.begin, window_.end}};
  std::vector<RunAddress> indexes;
  if (own_index_.value != 0) indexes.push_back(own_index_);
  for (const Code& code : tracer) {
    // That leaves out the thunks of the vDSO.
    if (word_size(machine_) == 8 &&
        code.range.begin - index != static_cast<uint64_t>(int64_t{distance(code.range.begin)}))
      continue;
    loads.push_back(code.range);
    indexes.push_back(code.unwind_index);
  }
  const IndexEntry spare{distance(window_.end - 1)};
  std::vector<IndexEntry> entries;
  for (const RunAddress each : indexes)
    std::ranges::copy(read_entries(memory, each, index), std::back_inserter(entries));
  entries.insert(entries.end(), kSpareEntries, {spare.code, entries.front().frame});
  std::ranges::stable_sort(entries, {}, absolute);
  const auto first_spare =
      std::ranges::find(entries, spare.code, &IndexEntry::code) - entries.begin();
  spare_entries_.begin = index + sizeof(IndexHead) + first_spare * sizeof(IndexEntry);
  spare_entries_.end = spare_entries_.begin + kSpareEntries * sizeof(IndexEntry);

  const IndexHead head{.frames = static_cast<int32_t>(read_index_head(memory, indexes[0]).frames +
                                                      (indexes[0] - index)),
                       .count = static_cast<uint32_t>(entries.size())};
  const uint64_t index_size = sizeof head + bytes_of_array(entries).size();
  memory.write(index, bytes_of_array(std::vector{head}));
  memory.write(index + sizeof head, bytes_of_array(entries));

  const RunAddress copy = index + round_up(index_size, sizeof(uint64_t));
  with_headers(memory, machine_, headers_slot_, count_slot_, [&](auto headers) {
    using Header = typename decltype(headers)::value_type;
    using Word = decltype(Header::p_vaddr);
    const auto describe = [&](Header& header, uint32_t type, RunRange range) {
      header.p_type = type;
      header.p_flags = type == PT_LOAD ? PF_R | PF_X : PF_R;
      header.p_vaddr = header.p_paddr = static_cast<Word>(range.begin.value - bias_);
      header.p_filesz = header.p_memsz = static_cast<Word>(range.size());
      header.p_align = sizeof(uint32_t);
    };
    if (own_index_.value == 0) headers.push_back({.p_type = PT_GNU_EH_FRAME});
    for (const RunRange load : loads) describe(headers.emplace_back(), PT_LOAD, load);
    for (Header& header : headers) {
      if (header.p_type == PT_GNU_EH_FRAME)
        describe(header, PT_GNU_EH_FRAME, {index, index + index_size});
      // musl takes the bias from this.
      if (header.p_type == PT_PHDR)
        describe(header, PT_PHDR, {copy, copy + headers.size() * sizeof header});
    }
    memory.write(copy, bytes_of_array(headers));
    // If we die between these two, the program sees its own headers and no more.
    memory.write(headers_slot_, bytes_of_array(std::vector{static_cast<Word>(copy.value)}));
    memory.write(count_slot_, bytes_of_array(std::vector{static_cast<Word>(headers.size())}));
  });
}

// The entry stays in order, so a thread that searches meanwhile finds what it would have.
void StaticTables::add_stubs(const Memory& memory, RunAddress batch) {
  const std::vector<IndexEntry> entries = read_entries(memory, batch, tables_.begin);
  if (bytes_of_array(entries).size() > spare_entries_.size()) fail("its unwind table is full");
  memory.write(spare_entries_.begin, bytes_of_array(entries));
  spare_entries_.begin = spare_entries_.begin + bytes_of_array(entries).size();
}

}  // namespace sonde::inject
