#include "inject/counter.h"

#include <chrono>
#include <csetjmp>
#include <csignal>

#include "cpu_counter.h"

namespace sonde::inject {
namespace {

sigjmp_buf after_trap;

bool counter_moves() {
  const uint64_t first = cpu_counter();
  const auto patience = std::chrono::steady_clock::now() + std::chrono::milliseconds(1);
  while (cpu_counter() == first && std::chrono::steady_clock::now() < patience) continue;
  return cpu_counter() > first;
}

}  // namespace

// No kernel interface tells, so it is tried.
bool counter_is_usable() {
  struct sigaction trap {};
  struct sigaction before[2];
  trap.sa_handler = [](int) { siglongjmp(after_trap, 1); };
  sigaction(SIGILL, &trap, &before[0]);
  sigaction(SIGSEGV, &trap, &before[1]);
  sigset_t traps;
  sigset_t mask;
  sigemptyset(&traps);
  sigaddset(&traps, SIGILL);
  sigaddset(&traps, SIGSEGV);
  pthread_sigmask(SIG_UNBLOCK, &traps, &mask);
  volatile bool usable = false;
  if (sigsetjmp(after_trap, 0) == 0) usable = counter_moves();
  pthread_sigmask(SIG_SETMASK, &mask, nullptr);
  sigaction(SIGILL, &before[0], nullptr);
  sigaction(SIGSEGV, &before[1], nullptr);
  return usable;
}

Ticks read_counter() { return {cpu_counter()}; }

}  // namespace sonde::inject
