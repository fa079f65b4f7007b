// What the test programs share. Include first.
#pragma once

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// The function keeps its name and its calls, as long as its body has a side effect.
#ifdef __clang__
#define KEEP __attribute__((noinline, used, disable_tail_calls))
#else
#define KEEP __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

#define CHECK(condition) ((condition) ? (void)0 : abort())

// Lets a test decide when the program goes on. It gives up after two minutes.
static KEEP __attribute__((unused)) void await_file(const char* name) {
  dprintf(STDOUT_FILENO, "ready: %d waits for %s\n", getpid(), name);
  for (int tries = 0; access(name, F_OK) != 0; tries++) {
    CHECK(tries < 12000);
    usleep(10000);
  }
}
