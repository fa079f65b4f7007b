// What the planner hands to the recorder: the changes that trace one module, wherever it is loaded.
// The agent never sees a plan. Addresses are link-time addresses; thunk.h describes the area.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "abi/fixup.h"

namespace sonde::abi {

// Bytes to write over the module's code. Patches never leave its executable segments, because the
// others may not be mapped yet.
struct Patch {
  uint64_t address = 0;
  uint32_t offset = 0;  // In Plan::patch_bytes.
  uint32_t size = 0;
};

inline constexpr uint32_t kNoFunction = UINT32_MAX;

// A thunk that records calls.
struct Probe {
  uint32_t resume = 0;    // The offset of its `resume` label in the area.
  uint32_t function = 0;  // An index into the module's functions, as the trace lists them.
  uint64_t import = 0;    // For an import, the hash of its name; otherwise 0.
  bool from_traced_code_only = false;  // As its thunk says.
  // An import that is not traced. It has a probe only to show where an exception or a longjmp
  // lands.
  bool only_marks = false;
  bool returns_twice = false;  // As setjmp does.
};

// A name by which other modules reach a traced function. A call that passes the import's probe and
// then the function's is one call.
struct Export {
  uint64_t name = 0;      // Hashed like Probe::import.
  uint32_t function = 0;  // kNoFunction for an ifunc, which may lead to any function.
};

struct Span {
  uint64_t begin = 0;
  uint64_t end = 0;
};

// Code that belongs to a function: its body or a cold part.
struct Extent {
  Span span;
  uint32_t function = 0;
};

struct Segment {
  Span span;
  uint64_t file_offset = 0;
  bool executable = false;
};

// An instruction that has moved into the area.
struct Copy {
  enum class Way : uint8_t {  // What becomes of a thread at its old address.
    kNone,                    // It must not be there.
    kDoor,                    // It is led to the copy.
    kStays,                   // It makes the system call there, but has missed the probe before.
  };
  uint64_t address = 0;
  uint32_t offset = 0;  // Past the probe of a function's entry. As for Probe::resume.
  uint8_t size = 0;
  Way way = Way::kNone;
};

struct Plan {
  uint16_t machine = 0;           // ELF's e_machine.
  std::vector<Segment> segments;  // Every PT_LOAD.

  // No byte of the area may be farther than `reach` from any of these addresses.
  Span reached;
  uint64_t reach = 0;
  bool area_lies_above = false;  // It must have higher addresses than the module.

  std::vector<uint8_t> area;  // Entrances, thunks and their unwind tables. Empty without patches.
  std::vector<Fixup> area_fixups;
  uint32_t unwind_index = 0;  // The offset in the area of an .eh_frame_hdr, with its search table.

  std::vector<Patch> patches;  // By address; they do not overlap.
  std::vector<uint8_t> patch_bytes;
  std::vector<Fixup> patch_fixups;  // Offsets in patch_bytes.

  std::vector<Probe> probes;    // By resume.
  std::vector<Export> exports;  // By name.
  std::vector<Extent>
      extents;  // By address. Excluded functions are kNoFunction, and skipped ones have none.

  // The patches by which unwinders learn of the tracer's code. They also work without the others.
  std::vector<Span> hooks;  // By address.
  // For a process that runs already. The area then works whether or not the patches are there.
  bool is_detachable = false;
  std::vector<Copy> copies;  // By address; only if so.

  // The code that a redirected call may return into: all but that of runtimes which inspect their
  // own stacks. By address, and merged into as few spans as can be.
  std::vector<Span> redirectable;

  uint32_t call_sites = 0;        // About how many calls can reach a probe. Sizes the stubs.
  bool traces_calls_out = false;  // Its calls into other modules are to be recorded.
  bool has_sanitizer = false;     // It takes its stacks from frame pointers, and would find stubs.
  bool has_unwinder = false;      // The module may look for unwind tables.
  bool guides_unwinder = false;   // Its dl_iterate_phdr or its _dl_find_object is wrapped.

  // The function in which musl and newer glibc make the system calls that may be cancelled, if the
  // calls to it lead to the agent instead. Otherwise 0.
  uint64_t cancellable = 0;
  // Why some of its system calls have no probe; empty if all have one.
  std::string unprobed_syscalls;

  // Why no agent may enter a process that runs this program; empty if one may.
  std::string refusal;
};

}  // namespace sonde::abi
