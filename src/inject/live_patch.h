// Puts patches into code that threads are running, and takes them out again.
//
// Both rest on one property of a plan for a running process: its area works whether or not the
// module has the patches. So a thread may be moved from an instruction to its copy before anything
// is written, and may stay in a copy after all is undone.
#pragma once

#include <span>
#include <string>

#include "inject/apply.h"
#include "inject/resident.h"

namespace sonde::inject {

// Code whose thunks are in place.
struct Prepared {
  CodeSegment segment;
  RunAddress area;
};

// Gets the threads out of the bytes that will change. Then nothing may run until patch_held().
void make_way(Hold& hold, std::span<const Prepared> code);

// `has_old_hooks`: frames from an earlier recording need the hooks that it left.
void patch_held(Hold& hold, const Resident& agent, std::span<const Prepared> code,
                bool has_old_hooks);

// Ends what is left of a recording whose recorder no longer listens. Throws if the code keeps its
// patches, which then do nothing. Returns whether the hooks had to stay.
bool unpatch_held(Hold& hold, const Resident& agent);

// The return address that a word stands for, if it points into one of the stubs.
class StubReader {
 public:
  StubReader(Hold& hold, const Resident& agent);
  [[nodiscard]] bool is_return(uint64_t word) const { return batch_of(word) != nullptr; }
  [[nodiscard]] uint64_t real_return(uint64_t word) const;
  // Whether the CPU has signed the pointer, so that no other can take its place.
  [[nodiscard]] bool is_signed(uint64_t word) const { return word > address_mask_; }

 private:
  [[nodiscard]] const Resident::Region* batch_of(uint64_t word) const;

  Hold* hold_;
  std::vector<Resident::Region> batches_;
  uint32_t stub_size_;
  uint64_t address_mask_ = 0;
};

}  // namespace sonde::inject
