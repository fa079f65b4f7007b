// What the probe of an entry, in probes.S, shares with that of an exit, in stubs.S.
//
// No instruction here sets the flags, so they need no saving.

#include "agent/layout.h"

#define PUSHED 16       // By a thunk.
#define SAVED 48        // By `open_frame`.

// Apart from `save`, because unwind rules change between the two.
.macro open_frame
        stp     x0, x1, [sp, #-SAVED]!
.endm

.macro save
        stp     x2, x3, [sp, #16]
        stp     x4, x5, [sp, #32]
.endm

.macro restore
        ldp     x4, x5, [sp, #32]
        ldp     x2, x3, [sp, #16]
        ldp     x0, x1, [sp], #SAVED
.endm

// Appends the claim in x0 to this thread's ring, with x1 pointing to sonde_threads and HASH_FACTOR in
// x2. Its payload is the stack pointer from before the last `depth` bytes. Goes to `slowly` if it
// cannot, with the claim in x0, which may have its lap mark by then.
//
// The exclusive pair is the protocol's compare-and-swap: the return from a signal makes it fail. It
// stores the time together with the claim, so no barrier is needed between the two. The loads of
// the thread are ordered by their addresses, which depend on each other.
.macro record name, depth, slowly
        add     x3, sp, #\depth
        orr     x0, x0, x3, lsl #PAYLOAD_SHIFT
        mrs     x3, tpidr_el0
        mul     x2, x3, x2
        lsr     x2, x2, #64 - THREAD_BUCKET_BITS
        ldr     x1, [x1, x2, lsl #3]
.L\name\()_thread:
        cbz     x1, \slowly
        ldp     x2, x4, [x1, #THREAD_CURSOR]    // Before the clock, so that time follows ring order.
        eor     x4, x4, x3
        cbnz    x4, .L\name\()_next_thread
        mrs     x5, cntvct_el0
        ldr     x3, [x1, #THREAD_LAP]
        and     x3, x3, x2
        cbz     x3, 1f
        orr     x0, x0, #ODD_LAP
1:      ldp     x3, x4, [x1, #THREAD_MASK]
        and     x3, x3, x2
        add     x3, x3, x4
        ldxp    x4, xzr, [x3]
        eor     x4, x4, x2
        cbnz    x4, \slowly
        stxp    w4, x0, x5, [x3]
        cbnz    w4, \slowly
        add     x2, x2, #16
        str     x2, [x1, #THREAD_CURSOR]
.endm

.macro record_detour name
.L\name\()_next_thread:
        ldr     x1, [x1, #THREAD_NEXT]
        b       .L\name\()_thread
.endm

.if THREAD_KEY != THREAD_CURSOR + 8 || THREAD_RECORDS != THREAD_MASK + 8
.error "the fields that are loaded in pairs must be neighbours"
.endif

.macro label name
        .globl  \name
        .hidden \name
\name:
.endm
