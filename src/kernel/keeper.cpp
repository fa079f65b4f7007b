#include "kernel/keeper.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <string>
#include <thread>

#include "base/file.h"
#include "base/folder.h"

namespace sonde::kernel {
namespace {

using namespace std::chrono_literals;

constexpr auto kCostlyHold = 1s;
constexpr auto kCheapHold = 4s;  // After that. Runs in a series mostly start within this time.
constexpr auto kSlowClose = 2ms;
constexpr auto kGap = 25ms;  // Long enough for another recording to open all that it needs.

struct Region {
  uintptr_t start;
  uintptr_t end;
};

// What a forked child would keep alive for others to see.
struct Ballast {
  std::vector<int> descriptors;
  std::vector<Region> shared_memory;
};

Ballast find_ballast(const std::vector<int>& kept) {
  Ballast ballast;
  for (const int number : numbered_entries("/proc/self/fd")) {
    if (!std::ranges::binary_search(kept, number)) ballast.descriptors.push_back(number);
  }
  const std::string maps = read_file("/proc/self/maps").value_or("");
  for (size_t line = 0; line < maps.size(); line = maps.find('\n', line) + 1) {
    char* next = nullptr;  // START-END rwxs
    const uintptr_t start = std::strtoull(&maps[line], &next, 16);
    const uintptr_t end = std::strtoull(next + 1, &next, 16);
    if (next[4] == 's') ballast.shared_memory.push_back({start, end});
  }
  return ballast;
}

// The parent has threads, so this may make only plain system calls.
void close_after(std::chrono::seconds hold, const std::vector<int>& descriptors) {
  if (!descriptors.empty()) std::this_thread::sleep_for(hold);
  for (const int descriptor : descriptors) {
    const auto start = std::chrono::steady_clock::now();
    close(descriptor);
    if (std::chrono::steady_clock::now() - start > kSlowClose) std::this_thread::sleep_for(kGap);
  }
}

}  // namespace

std::string recorder_name() {
  std::array<char, 16> name = {};
  prctl(PR_GET_NAME, name.data());
  return name.data();
}

void keep_for_a_moment(const Kept& kept) noexcept {
  std::vector<int> descriptors = kept.costly;
  descriptors.insert(descriptors.end(), kept.cheap.begin(), kept.cheap.end());
  if (descriptors.empty()) return;
  std::ranges::sort(descriptors);
  const Ballast ballast = find_ballast(descriptors);
  if (ballast.descriptors.empty()) return;  // Without /proc it would hold the user's pipes open.
  if (fork() != 0) return;
  setsid();
  for (const int descriptor : ballast.descriptors) close(descriptor);
  for (const auto [start, end] : ballast.shared_memory) syscall(SYS_munmap, start, end - start);
  if (chdir("/") != 0) _exit(0);
  prctl(PR_SET_NAME, kKeeperName);
  close_after(kCostlyHold, kept.costly);
  close_after(kCheapHold, kept.cheap);
  _exit(0);
}

}  // namespace sonde::kernel
