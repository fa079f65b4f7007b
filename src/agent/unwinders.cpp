// Shows the agent's code to unwinders, which the loader has not told of it, and hides it from
// backtraces. These run instead of the functions that abi/thunk.h names.

#include <linux/elf.h>

#include "agent/regions.h"
#include "agent/start.h"
#include "agent/system.h"

namespace sonde::agent {
namespace {

// How glibc's struct dl_find_object begins.
struct FoundObject {
  uint64_t flags;
  uintptr_t begin;
  uintptr_t end;
  uintptr_t link_map;
  uintptr_t unwind_index;
};

// How struct dl_phdr_info begins. Without the counts of loads and unloads that follow, no unwinder
// caches it.
struct Object {
  uintptr_t bias;
  const char* name;
  const void* headers;
  uint16_t header_count;
};

template <size_t word_size>
struct Elf {
  using Header = Elf64_Phdr;
};
template <>
struct Elf<4> {
  using Header = Elf32_Phdr;
};

using PhdrCallback = int (*)(Object*, size_t, void*);
using FrameCallback = int (*)(void* context, void* argument);

struct Backtrace {
  FrameCallback callback;
  void* argument;
  uintptr_t (*get_ip)(void* context);
};

// The load spares the cache line.
void note_unwinding() {
  if (load(sonde_ledger.has_unwound) == 0) store(sonde_ledger.has_unwound, 1);
}

int offer(const Region& region, PhdrCallback callback, void* argument) {
  using Header = Elf<sizeof(uintptr_t)>::Header;
  const auto header = [&](uint32_t type, uintptr_t begin, uintptr_t size) {
    Header made;
    made.p_type = type;
    made.p_flags = PF_R | PF_X;
    made.p_offset = made.p_paddr = 0;
    made.p_vaddr = begin - region.begin;
    made.p_filesz = made.p_memsz = size != 0 ? size : region.end - begin;
    made.p_align = 1;
    return made;
  };
  const Header headers[] = {header(PT_LOAD, region.begin, 0),
                            header(kUnwindSegment, region.unwind_index, kUnwindSegmentSize)};
  Object object{region.begin, "[sonde]", headers, 2};
  return callback(&object, sizeof object, argument);
}

int visit_frame(void* context, void* argument) {
  const Backtrace& backtrace = *static_cast<Backtrace*>(argument);
  if (region_at(frame_address(backtrace.get_ip, context), abi::kTracerCode) != nullptr) return 0;
  return backtrace.callback(context, backtrace.argument);
}

}  // namespace

extern "C" int sonde_find_object(uintptr_t address, FoundObject* found, uintptr_t /*unused*/,
                                 int (*original)(uintptr_t, FoundObject*)) {
  note_unwinding();
  const Region* region = region_at(address, abi::kTracerCode);
  if (region == nullptr) return original(address, found);
  *found = {0, region->begin, region->end, 0, region->unwind_index};
  return 0;
}

// A program that merely lists its libraries sees no more of them than it does untraced.
extern "C" int sonde_iterate_phdr(PhdrCallback callback, void* argument, uintptr_t /*unused*/,
                                  int (*original)(PhdrCallback, void*)) {
  const Region* caller = region_at(reinterpret_cast<uintptr_t>(callback), abi::kModule);
  if (caller != nullptr && (caller->flags & abi::kHasUnwinder) == 0) {
    return original(callback, argument);
  }
  note_unwinding();
  int result = original(callback, argument);
  if (result != 0) return result;
  find_region(abi::kTracerCode, [&](const Region& region) {
    result = offer(region, callback, argument);
    return result != 0;
  });
  return result;
}

extern "C" int sonde_unwind_backtrace(FrameCallback callback, void* argument,
                                      uintptr_t (*get_ip)(void*),
                                      int (*original)(FrameCallback, void*)) {
  Backtrace backtrace{callback, argument, get_ip};
  return original(visit_frame, &backtrace);
}

}  // namespace sonde::agent
