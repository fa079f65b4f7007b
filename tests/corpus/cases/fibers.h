// Two fibers that take turns, for the cases that switch stacks in assembly. Such a case first
// declares switch_stacks(), and its main() gives each fiber a stack of WORDS.
#pragma once

#include "case.h"

enum { WORDS = 16384 / sizeof(void*) };

static void *scheduler, *fibers[2];
static unsigned sum;

KEEP void first_leaf(void) { sum = mix(sum); }
KEEP void second_leaf(void) { sum = mix(sum + 1); }

KEEP void first(void) {
  for (;; switch_stacks(&fibers[0], fibers[1])) first_leaf();
}

KEEP void second(void) {
  for (;; switch_stacks(&fibers[1], scheduler)) second_leaf();
}

KEEP void round_robin(void) {
  switch_stacks(&scheduler, fibers[0]);
  barrier();
}
