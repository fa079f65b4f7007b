// The code that runs on every call. abi/arm/thunk.h says how it is reached, abi/ring.h what it
// writes.
//
// It must keep every register and the flags, work on a misaligned stack, and unwind from any
// instruction. So all probes build the one frame of frame.h, and `row` tells personality.cpp how far
// they have got. Whatever is rare goes to C++.

#include "agent/layout.h"
#include "frame.h"

        .syntax unified
        .arm

        .section .unwind_index, "ax"            // An abi::arm::UnwindIndex.
        .balign 4
        .reloc  ., R_ARM_PREL31, sonde_image
        .long   0, 4, 4
        b       sonde_personality
        .long   (.Lrows_end - .Lrows) / 12
.Lrows:

.macro row saved, pushed=0
.Lrow\@:
        .pushsection .unwind_index
        .long   .Lrow\@                         // The image is linked at 0.
        .long   0
        .short  \pushed, \saved
        .popsection
.endm

.macro function name
        .globl  \name
        .hidden \name
        .type   \name, %function
        .balign 32
\name:
.endm

// These keep the flags in r6.
.macro save
        row     SAVED_IP_AND_LR, 8
        push    {r0-r12, lr}
        row     SAVED_FRAME, FRAME_SIZE
        mrs     r6, CPSR
.endm

.macro restore
        msr     CPSR_f, r6
        pop     {r0-r12, lr}
        row     SAVED_IP_AND_LR, 8
.endm

.macro call_aligned function
        bic     sp, sp, #7
        bl      \function
.endm

// r11 holds the frame until `come_back`.
.macro call_out function
        mov     r11, sp
        row     SAVED_FRAME | SAVED_BY_R11, FRAME_SIZE
        call_aligned \function
.endm

.macro come_back
        mov     sp, r11
        row     SAVED_FRAME, FRAME_SIZE
.endm

.macro address_of register, symbol
        ldr     \register, .Lliteral\@
.Lbase\@:
        add     \register, pc, \register
        .subsection 1
.Lliteral\@:
        .long   \symbol - (.Lbase\@ + 8)
        .subsection 0
.endm

// Gives in ip the slot for the position in r0, and marks the claim with its lap.
.macro find_slot
        ldr     r2, [r7, #THREAD_LAP]
        ldr     r3, [r7, #THREAD_MASK]          // Before the records: a ring only ever grows.
        ldr     ip, [r7, #THREAD_RECORDS]
        tst     r0, r2
        orrne   r4, r4, #ODD_LAP
        and     r3, r0, r3
        add     ip, ip, r3
.endm

// `claim_slot` puts r4 and r5 into the next slot of the thread in r7, and sets Z if that worked. It
// leaves the position in r0 and r1, the time in r8 and r9, and the slot in ip. It reads the position
// before the clock, so that time follows ring order.
#if __ARM_ARCH >= 7

.macro thread_pointer
        mrc     p15, 0, r0, c13, c0, 3
.endm

.macro claim_slot
        ldrd    r0, r1, [r7, #THREAD_CURSOR]
        mrrc    p15, 1, r8, r9, c14
        find_slot
        ldrexd  r2, r3, [ip]                    // A signal that comes between makes the store fail.
        cmp     r2, r0
        cmpeq   r3, r1
        strexdeq r2, r4, r5, [ip]
        cmpeq   r2, #0
.endm

#else

.macro kernel_helper address
        mvn     r3, #0xf000
        sub     r3, r3, #0xffff0fff - \address
        blx     r3
.endm

.macro thread_pointer
        kernel_helper 0xffff0fe0                // __kuser_get_tls
.endm

.macro claim_slot
        ldrd    r0, r1, [r7, #THREAD_CURSOR]
        mov     r11, sp
        row     SAVED_FRAME | SAVED_BY_R11, FRAME_SIZE
        bic     sp, sp, #7
        push    {r0-r3}                         // The old value, and room for the new one.
        bl      sonde_read_clock
        mov     r8, r0
        mov     r9, r1
        ldr     r0, [sp]
        find_slot
        strd    r4, r5, [sp, #8]
        mov     r0, sp
        add     r1, sp, #8
        mov     r2, ip
        kernel_helper 0xffff0f60                // __kuser_cmpxchg64, which keeps r2.
        cmp     r0, #0
        mov     ip, r2
        ldrd    r0, r1, [sp]
        come_back
.endm

#endif

// Appends the claim in r4, with the stack pointer as its payload, to this thread's ring.
.macro record name
        add     r0, sp, #FRAME_SIZE
        orr     r4, r4, r0, lsl #PAYLOAD_SHIFT
        lsr     r5, r0, #32 - PAYLOAD_SHIFT
        thread_pointer
        ldr     r1, hash_factor
        mul     r1, r0, r1
        address_of r2, sonde_threads
        lsr     r1, r1, #32 - THREAD_BUCKET_BITS
        ldr     r7, [r2, r1, lsl #2]
.L\name\()_thread:
        cmp     r7, #0
        beq     .L\name\()_slowly
        ldr     r1, [r7, #THREAD_KEY]
        cmp     r0, r1
        bne     .L\name\()_next_thread
#if __ARM_ARCH < 7
        tst     r4, #BARE
        bne     .L\name\()_slowly
#endif
        claim_slot
        bne     .L\name\()_slowly
        strd    r8, r9, [ip, #8]
        adds    r0, r0, #16
        adc     r1, r1, #0
        strd    r0, r1, [r7, #THREAD_CURSOR]
.L\name\()_recorded:
.endm

.macro record_detours name
        row     SAVED_FRAME, FRAME_SIZE
.L\name\()_next_thread:
        ldr     r7, [r7, #THREAD_NEXT]
        b       .L\name\()_thread
.L\name\()_slowly:
        bic     r0, r4, #ODD_LAP
        mov     r1, r5
        call_out sonde_record_slowly
        come_back
        b       .L\name\()_recorded
.endm

        .section .probes, "ax"

function sonde_call
        save
        ldr     r0, [sp, #FRAME_RETURN]
        ldr     r2, hash_factor
        add     r3, r0, lr, lsl #2
        mul     r1, r2, r3
        address_of r2, sonde_site_index
        ldr     r2, [r2]
        lsr     r1, r1, #SITE_HASH_SHIFT
        ldr     r3, [r2], #INDEX_BUCKETS        // INDEX_MASK
.Lbucket:
        and     r1, r1, r3
        ldr     r7, [r2, r1, lsl #2]
        cmp     r7, #0
        beq     .Lnew_site
        ldm     r7, {r8, r9, r10, r11}          // SITE_RETURN, SITE_RESUME, SITE_NEXT, SITE_CLAIM
        cmp     r0, r8
        cmpeq   lr, r9
        bne     .Lnext_bucket
        movs    r4, r11
        beq     .Lentry_recorded
        record  entry
        // A stub takes `resume` in lr. Without a stub, lr is the return address.
        ldr     r0, [sp, #FRAME_LR]
        str     r10, [sp, #FRAME_IP]
        cmp     r10, r0
        ldreq   r0, [sp, #FRAME_RETURN]
        streq   r0, [sp, #FRAME_LR]
        restore
        bx      ip

        row     SAVED_FRAME, FRAME_SIZE
.Lnext_bucket:
        add     r1, r1, #1
        b       .Lbucket
.Lnew_site:
        add     r0, sp, #FRAME_RETURN
        mov     r1, lr
        call_out sonde_enter_slowly
        come_back
        mov     r10, r0
        b       .Lentry_recorded
        record_detours entry

// A stub comes here when its function has returned, with its Site in lr.
function sonde_return
        row     SAVED_SITE
        push    {ip, lr}
        row     SAVED_SITE | SAVED_IP_AND_LR, 8
        push    {r0-r12, lr}
        row     SAVED_SITE | SAVED_FRAME, FRAME_SIZE
        mrs     r6, CPSR
        ldr     r0, [lr, #SITE_RETURN]
        ldr     r4, [lr, #SITE_CLAIM]
        str     r0, [sp, #FRAME_RETURN]
        row     SAVED_FRAME, FRAME_SIZE
        add     r4, r4, #1                      // From Kind::kEnter to Kind::kExit.
        record  exit
        restore
        pop     {ip, pc}
        record_detours exit

// For calibration: a patched function with its thunk, and the same without.
function sonde_probed_empty_function
        row     SAVED_NOTHING
        b       1f
1:      push    {ip, lr}
        row     SAVED_IP_AND_LR, 8
        adr     lr, 2f
        b       sonde_call
        .long   0                               // ReturnRule::kRedirect
2:      ldr     ip, [sp], #8
        row     SAVED_NOTHING
        .globl  sonde_empty_function
        .hidden sonde_empty_function
        .type   sonde_empty_function, %function
sonde_empty_function:
        bx      lr

.macro framed name
function \name
        row     SAVED_NOTHING
        push    {ip, lr}
        save
.endm

// Calls `handler` with a SyscallFrame, whose number is the register at `slot` in the frame.
.macro syscall_probe name, handler, register, slot
framed \name
        cmn     ip, #1
        streq   r7, [sp, #FRAME_IP]             // Where the code does not show the number, r7 does.
        mov     r11, sp
        row     SAVED_FRAME | SAVED_BY_R11, FRAME_SIZE
        push    {\register}
        mov     r0, sp
        call_aligned \handler
        ldr     r0, [r11, #-4]
        come_back
        str     r0, [sp, #\slot]
        restore
        pop     {ip, pc}
.endm

syscall_probe sonde_before_syscall_probe, sonde_before_syscall, r7, FRAME_R7
syscall_probe sonde_after_syscall_probe, sonde_after_syscall, r0, 0

// Runs a C++ function of up to four arguments, so that an unwinder can pass it.
.macro wrapper function
framed \function\()_probe
        call_out \function
        come_back
        str     r0, [sp]
        restore
        pop     {ip, pc}
.endm

wrapper sonde_find_exidx
wrapper sonde_iterate_phdr
wrapper sonde_unwind_backtrace
wrapper sonde_run_handler

// The same for one of eight.
framed sonde_cancellable_probe
        mov     r11, sp
        row     SAVED_FRAME | SAVED_BY_R11, FRAME_SIZE
        add     ip, sp, #FRAME_SIZE
        ldm     ip, {r4, r5, r7, r8}
        bic     sp, sp, #7
        push    {r4, r5, r7, r8}
        bl      sonde_cancellable
        come_back
        str     r0, [sp]
        restore
        pop     {ip, pc}

        row     SAVED_FRAME | SAVED_BY_R11, FRAME_SIZE  // For all of the C++ code, which follows.
hash_factor:
        .long   HASH_FACTOR

        .section .unwind_index
.Lrows_end:

        .section .note.GNU-stack, "", %progbits
