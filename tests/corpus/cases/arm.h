// Functions from exact instructions of 32-bit ARM. Thumb-1 is valid on every board; where there is
// Thumb-2, the same functions get other doors.
#pragma once

#include "case.h"

// It starts `skew` bytes after a whole word.
#define ARM_CODE(name, state, skew, body)                                                         \
  __asm__(".pushsection .text; .syntax unified; .balign 4; .fill " #skew                          \
          ", 1, 0\n"                                                                              \
          "." #state "; .globl " #name "; .type " #name ", %function\n" #name ": .fnstart\n" body \
          "\n.fnend; .size " #name ", . - " #name                                                 \
          "\n"                                                                                    \
          ".popsection")
#define ARM(name, body) ARM_CODE(name, arm, 0, body)
#define THUMB(name, body) ARM_CODE(name, thumb, 0, body)
#define ODD_THUMB(name, body) ARM_CODE(name, thumb, 2, body)

// Follows the Thumb function before it without a gap.
#define NEXT_THUMB(name, body)                                         \
  __asm__(".pushsection .text; .syntax unified; .thumb; .globl " #name \
          "\n"                                                         \
          ".type " #name ", %function\n" #name ":\n" body              \
          "\n"                                                         \
          ".size " #name ", . - " #name "; .popsection")

#define SAVE ".save {r4, lr}; push {r4, lr}\n"
#define RETURN "\npop {r4, pc}\n"

typedef unsigned Function(unsigned);

// Calls each ten times, through a pointer, and prints all that they return.
#define CALL_ALL(...)                                                     \
  do {                                                                    \
    Function* volatile all[] = {__VA_ARGS__};                             \
    for (unsigned which = 0; which < sizeof all / sizeof *all; which++) { \
      for (unsigned i = 0; i < 10; i++) printf("%x ", all[which](i));     \
      putchar('\n');                                                      \
    }                                                                     \
  } while (0)
