// The code that runs on every call. abi/arm64/thunk.h says how it is reached, and abi/ring.h what it
// writes. That for a return is in stubs.S.
//
// It must keep every register and the flags, and unwind from any instruction. The return address
// stays in x30 throughout, as in a leaf function. Whatever is rare goes to C++, which is compiled to
// leave x9 to x15, x18 and the vectors alone.

#include "record.inc"

.macro function name
        .type   \name, %function
        .balign 64
label \name
        .cfi_startproc
.endm

// These keep what `save` did not, around a call of C++. `depth` is what the stack held before.
.macro save_rest depth
        stp     x6, x7, [sp, #-64]!
        .cfi_adjust_cfa_offset 64
        mrs     x6, nzcv
        stp     x6, x8, [sp, #16]
        stp     x16, x17, [sp, #32]
        str     x30, [sp, #56]
        .cfi_offset x30, -(\depth + 8)
.endm

.macro restore_rest
        ldr     x30, [sp, #56]
        .cfi_restore x30
        ldp     x16, x17, [sp, #32]
        ldp     x6, x8, [sp, #16]
        msr     nzcv, x6
        ldp     x6, x7, [sp], #64
        .cfi_adjust_cfa_offset -64
.endm

.macro record_slowly depth
        save_rest \depth
        and     x0, x0, #~ODD_LAP
        bl      sonde_record_slowly
        restore_rest
.endm

        .text

function sonde_call
        .cfi_def_cfa_offset PUSHED
        open_frame
        .cfi_def_cfa_offset PUSHED + SAVED
        save
        ldr     x0, sonde_site_index
        ldr     x2, hash_factor
        add     x1, x30, x17, lsl #2
        ldr     x3, [x0], #INDEX_BUCKETS        // The mask.
        mul     x1, x1, x2
        and     x1, x3, x1, lsr #SITE_HASH_SHIFT
.Lbucket:
        ldr     x16, [x0, x1, lsl #3]
        cbz     x16, .Lnew_site
        ldp     x4, x5, [x16, #SITE_RETURN]
        eor     x4, x4, x30
        cbnz    x4, .Lnext_bucket
        eor     x5, x5, x17
        cbnz    x5, .Lnext_bucket
        ldp     x16, x0, [x16, #SITE_NEXT]
        cbz     x0, .Lrecorded
        adr     x1, sonde_threads
        record  entry, PUSHED + SAVED, .Lslowly
.Lrecorded:
        restore
        .cfi_def_cfa_offset PUSHED
        br      x16

        .cfi_def_cfa_offset PUSHED + SAVED
.Lnext_bucket:
        add     x1, x1, #1
        and     x1, x1, x3
        b       .Lbucket
.Lnew_site:
        save_rest PUSHED + SAVED
        add     x0, sp, #56                     // Where x30 is.
        mov     x1, x17
        bl      sonde_enter_slowly
        restore_rest
        mov     x16, x0
        b       .Lrecorded
        record_detour entry
.Lslowly:
        record_slowly PUSHED + SAVED
        b       .Lrecorded
        .cfi_endproc

        .balign 8
hash_factor:
        .quad   HASH_FACTOR

// The end of an exit's probe that could not record.
function sonde_return_slowly
        .cfi_def_cfa_offset SAVED
        record_slowly SAVED
        restore
        .cfi_def_cfa_offset 0
        ret
        .cfi_endproc

// For calibration: a patched function with its thunk, and the same without.
function sonde_probed_empty_function
        b       1f
        .balign 16
1:      stp     x16, x17, [sp, #-PUSHED]!
        .cfi_def_cfa_offset PUSHED
        adr     x16, sonde_call
        adr     x17, 2f
        br      x16
        .long   0                               // ReturnRule::kRedirect
2:      ldp     x16, x17, [sp], #PUSHED
        .cfi_def_cfa_offset 0
label sonde_empty_function
        ret
        .cfi_endproc

// The wrapper of a signal handler jumps here. Without SA_SIGINFO, which an odd w3 tells, the kernel
// passes no context, but it lies on the stack all the same, after the siginfo_t.
function sonde_run_handler_probe
        tbz     w3, #0, 1f
        add     x2, sp, #128
1:      b       sonde_run_handler
        .cfi_endproc

// Calls `handler` with a SyscallFrame, whose first word is the register `first`.
.macro syscall_probe name, handler, first
function \name
        stp     \first, x0, [sp, #-112]!
        .cfi_def_cfa_offset 112
        stp     x1, x2, [sp, #16]
        stp     x3, x4, [sp, #32]
        stp     x5, x6, [sp, #48]
        stp     x7, x16, [sp, #64]
        mrs     x16, nzcv
        stp     x17, x16, [sp, #80]
        stp     x8, x30, [sp, #96]
        .cfi_offset x30, -8
        mov     x0, sp
        bl      \handler
        ldp     x8, x30, [sp, #96]
        .cfi_restore x30
        ldp     x17, x16, [sp, #80]
        msr     nzcv, x16
        ldr     x7, [sp, #64]
        ldp     x5, x6, [sp, #48]
        ldp     x3, x4, [sp, #32]
        ldp     x1, x2, [sp, #16]
.ifc \first, x0
        ldr     x0, [sp], #112
.else
        ldp     \first, x0, [sp], #112
.endif
        .cfi_def_cfa_offset 0
        ret
        .cfi_endproc
.endm

syscall_probe sonde_before_syscall_probe, sonde_before_syscall, x8
syscall_probe sonde_after_syscall_probe, sonde_after_syscall, x0

        .section .note.GNU-stack, "", %progbits
