// Closes tracepoints without making anybody wait.
//
// Whoever closes the last event on a tracepoint waits for every CPU to pass a quiet state, tens of
// milliseconds, and all that time nobody can open one. For a session that adds up to seconds. So a
// detached process takes over the disabled events. It holds them for a moment, which also makes the
// next recording start sooner, and then closes them with gaps in which others can open theirs.
#pragma once

#include <string>
#include <vector>

namespace sonde::kernel {

// The names by which the scheduler knows sonde's tasks.
inline constexpr const char* kKeeperName = "sonde-keeper";
std::string recorder_name();

struct Kept {
  std::vector<int> costly;  // While these exist, every system call on the machine takes longer.
  std::vector<int> cheap;
};

// The caller still closes its own copies, which then costs nothing.
void keep_for_a_moment(const Kept& kept) noexcept;

}  // namespace sonde::kernel
