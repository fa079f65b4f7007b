// Does something while sonde is attached that only shows after it has left. It prints its id, and
// then the number of each step that it has finished; a byte of input starts the next.
// usage: aftermath parked|away|rewrite|crowd
#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <string_view>

#define KEPT extern "C" [[gnu::noipa]]

namespace {

constexpr size_t kStackSize = 1 << 20;
constexpr int kCrowd = 300;

ucontext_t home, fiber;
pthread_barrier_t barrier;

void step(int number) {
  char byte = 0;
  dprintf(1, "%d\n", number);
  if (read(0, &byte, 1) != 1) _exit(0);
}

void prepare_fiber(void (*body)()) {
  getcontext(&fiber);
  fiber.uc_stack.ss_sp = new char[kStackSize];
  fiber.uc_stack.ss_size = kStackSize;
  fiber.uc_link = &home;
  makecontext(&fiber, body, 0);
}

}  // namespace

KEPT void switch_and_throw(ucontext_t* from, ucontext_t* to) {
  swapcontext(from, to);
  throw 2;
}

KEPT void switch_and_catch(ucontext_t* from, ucontext_t* to) {
  try {
    switch_and_throw(from, to);
  } catch (int number) {
    step(number);
  }
}

KEPT void* join_in(void* result) {
  pthread_barrier_wait(&barrier);
  pthread_barrier_wait(&barrier);
  return result;
}

// It lies among the code.
extern "C" volatile char constant;
asm(".pushsection .text; constant: .byte 0; .balign 16; .popsection");

int main(int /*count*/, char** words) {
  const std::string_view act = words[1];
  if (act == "crowd") {
    pthread_barrier_init(&barrier, nullptr, kCrowd + 1);
    for (int i = 0; i < kCrowd; ++i) {
      pthread_t thread;
      pthread_create(&thread, nullptr, join_in, nullptr);
    }
  }
  step(getpid());
  if (act == "parked") {
    prepare_fiber([] { switch_and_catch(&fiber, &home); });
    swapcontext(&home, &fiber);
    step(1);
    swapcontext(&home, &fiber);
  } else if (act == "away") {
    prepare_fiber([] { step(1); });
    switch_and_catch(&home, &fiber);
  } else if (act == "rewrite") {
    const uintptr_t size = getpagesize();
    auto* page = reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(&constant) & -size);
    mprotect(page, size, PROT_READ | PROT_WRITE | PROT_EXEC);
    constant = 2;
    mprotect(page, size, PROT_READ | PROT_EXEC);
    step(1);
    step(constant);
  } else {
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    step(1);
  }
}
