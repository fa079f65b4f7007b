// The code that runs on every call. abi/thunk.h says how it is reached, abi/ring.h what it writes.
//
// It must keep every register and the flags, work on a tiny or misaligned stack, and unwind from any
// instruction. At a function's entry and at its return the red zone is dead, and signals spare it. So
// the registers go there, the stack pointer stays on the return address, and one unwind rule holds
// throughout. Whatever is rare goes to C++.

#include "agent/layout.h"
#include "agent/x86/mark.h"

#define SAVED_R11 -8
#define SAVED_RAX -16
#define SAVED_RCX -24
#define SAVED_RDX -32
#define SAVED_RSI -40
#define SAVED_FLAGS -48
#define NEXT -56
#define SCRATCH_SIZE 56

.macro save
        mov     %rax, SAVED_RAX(%rsp)
        mov     %rcx, SAVED_RCX(%rsp)
        mov     %rdx, SAVED_RDX(%rsp)
        mov     %rsi, SAVED_RSI(%rsp)
        lahf
        seto    %al
        mov     %eax, SAVED_FLAGS(%rsp)
.endm

.macro restore
        mov     SAVED_FLAGS(%rsp), %eax
        add     $0x7f, %al                      // Overflows if seto gave 1.
        sahf
        mov     SAVED_RSI(%rsp), %rsi
        mov     SAVED_RDX(%rsp), %rdx
        mov     SAVED_RCX(%rsp), %rcx
        mov     SAVED_RAX(%rsp), %rax
        mov     SAVED_R11(%rsp), %r11
.endm

// Puts the claim in %rsi into the slot for the position in %rcx, and leaves the slot's address there.
.macro claim_slot name
        mov     %rcx, %rax
        test    %rcx, THREAD_LAP(%r11)
        jz      1f
        or      $ODD_LAP, %rsi
1:
        and     THREAD_MASK(%r11), %rcx         // Before the records: a ring only ever grows.
        add     THREAD_RECORDS(%r11), %rcx
        cmpxchg %rsi, (%rcx)                    // No lock: only a signal can come between.
        jne     .L\name\()_slowly
        prefetchw 2048(%rcx)
.endm

// Gives the claim in %rsi the stack pointer as its payload. Leaves the thread in %r11, and its cursor
// in %rcx, which is read before the clock so that time follows ring order.
.macro find_thread name, sort
        imul    $1 << PAYLOAD_SHIFT, %rsp, %rax
        or      %rax, %rsi
        mov     %fs:0, %rax
        mov     hash_factor(%rip), %rdx
        imul    %rax, %rdx
        shr     $64 - THREAD_BUCKET_BITS, %rdx
        lea     sonde_threads(%rip), %r11
        mov     (%r11,%rdx,8), %r11
.L\name\()_\sort\()_thread:
        test    %r11, %r11
        jz      .L\name\()_slowly
        cmp     THREAD_KEY(%r11), %rax
        jne     .L\name\()_\sort\()_next
        mov     THREAD_CURSOR(%r11), %rcx
.endm

.macro next_thread name, sort
.L\name\()_\sort\()_next:
        mov     THREAD_NEXT(%r11), %r11
        jmp     .L\name\()_\sort\()_thread
.endm

// Appends the claim in %rsi, unless it is 0, to this thread's ring. Then it restores the registers,
// and ends with `leave`. The bare way comes first, since the clock would hide what a branch costs.
.macro record name, leave:vararg
        test    $BARE, %sil
        jz      .L\name\()_not_bare
        find_thread \name, bare
        cmp     THREAD_SAMPLE_BEGIN(%r11), %ecx
        jns     .L\name\()_sample
        mov     %es, %eax
        cmp     $MARK, %eax
        jne     .L\name\()_slowly
        lea     16(%rcx), %rdx
        claim_slot \name
        mov     %rdx, THREAD_CURSOR(%r11)
.L\name\()_recorded:
        restore
        \leave

.L\name\()_not_bare:
        test    %esi, %esi
        jz      .L\name\()_recorded
        find_thread \name, timed
.L\name\()_timed:
        rdtsc
        shl     $32, %rdx
        or      %rax, %rdx
        claim_slot \name
        mov     %rdx, 8(%rcx)
        add     $16, %rax
        mov     %rax, THREAD_CURSOR(%r11)
        restore
        \leave

.L\name\()_sample:
        cmp     THREAD_SAMPLE_END(%r11), %ecx
        jns     .L\name\()_slowly
        xor     $BARE, %rsi
        jmp     .L\name\()_timed
        next_thread \name, bare
        next_thread \name, timed
.L\name\()_slowly:
        lea     sonde_record_slowly(%rip), %rax
        mov     %rsi, %rdx
        and     $~ODD_LAP, %rdx
        call_out
        jmp     .L\name\()_recorded
.endm

// Calls %rax(%rdx, %r11), and keeps what `save` did not.
.macro call_out
        lea     -SCRATCH_SIZE(%rsp), %rsp
        .cfi_adjust_cfa_offset SCRATCH_SIZE
        call    keeping_registers
        lea     SCRATCH_SIZE(%rsp), %rsp
        .cfi_adjust_cfa_offset -SCRATCH_SIZE
.endm

.macro function name
        .globl  \name
        .hidden \name
        .type   \name, @function
        .balign 64
\name:
        .cfi_startproc
.endm

        .text

function sonde_call
        save
        mov     (%rsp), %rdx
        lea     (%rdx,%r11,4), %rax
        imul    hash_factor(%rip), %rax
        mov     sonde_site_index(%rip), %rcx
        shr     $SITE_HASH_SHIFT, %rax
.Lbucket:
        and     INDEX_MASK(%rcx), %eax
        mov     INDEX_BUCKETS(%rcx,%rax,8), %rsi
        test    %rsi, %rsi
        jz      .Lnew_site
        cmp     SITE_RETURN(%rsi), %rdx
        jne     .Lnext_bucket
        cmp     SITE_RESUME(%rsi), %r11
        jne     .Lnext_bucket
        mov     SITE_NEXT(%rsi), %rax
        mov     %rax, NEXT(%rsp)
        mov     SITE_CLAIM(%rsi), %esi
        record  entry, jmp *NEXT(%rsp)

.Lnext_bucket:
        inc     %eax
        jmp     .Lbucket
.Lnew_site:
        lea     sonde_enter_slowly(%rip), %rax
        mov     %rsp, %rdx
        call_out
        mov     %rax, NEXT(%rsp)
        jmp     .Lentry_recorded
        .cfi_endproc

// A stub comes here when its function has returned, with its Site in %r11.
function sonde_return
        .cfi_def_cfa_offset 1
        .cfi_escape 0x16, 7, 2, 0x77, 0                 // val_expression rsp: breg7 0
        .cfi_escape 0x10, 16, 2, 0x7b, SITE_RETURN      // expression rip: breg11 SITE_RETURN
        push    SITE_RETURN(%r11)
        .cfi_def_cfa_offset 8
        .cfi_val_offset %rsp, 0
        .cfi_offset %rip, -8
        save
        mov     SITE_CLAIM(%r11), %esi
        inc     %esi                                    // From Kind::kEnter to Kind::kExit.
        record  exit, ret
        .cfi_endproc

// For calibration: a patched function with its thunk, and the same without.
function sonde_probed_empty_function
        jmp     1f
        .balign 16
1:      mov     %r11, SAVED_R11(%rsp)
        lea     sonde_empty_function(%rip), %r11
        jmp     sonde_call
        .byte   0                               // ReturnRule::kRedirect
        .globl  sonde_empty_function
        .hidden sonde_empty_function
sonde_empty_function:
        ret
        .cfi_endproc

function keeping_registers
        push    %rbp
        .cfi_adjust_cfa_offset 8
        .cfi_rel_offset %rbp, 0
        mov     %rsp, %rbp
        .cfi_def_cfa_register %rbp
        push    %rdi
        push    %r8
        push    %r9
        push    %r10
        and     $-16, %rsp
        mov     %rdx, %rdi
        mov     %r11, %rsi
        call    *%rax
        lea     -32(%rbp), %rsp
        pop     %r10
        pop     %r9
        pop     %r8
        pop     %rdi
        pop     %rbp
        .cfi_def_cfa %rsp, 8
        .cfi_restore %rbp
        ret
        .cfi_endproc

function sonde_is_stepping
        pushf
        .cfi_adjust_cfa_offset 8
        pop     %rax
        .cfi_adjust_cfa_offset -8
        shr     $8, %eax                        // The trap flag.
        and     $1, %eax
        ret
        .cfi_endproc

function sonde_toggle_stepping
        pushf
        .cfi_adjust_cfa_offset 8
        xorb    $1, 1(%rsp)
        popf
        .cfi_adjust_cfa_offset -8
        ret
        .cfi_endproc

// Calls `handler` with a SyscallFrame.
.macro syscall_probe name, handler
function \name
        lea     -8(%rsp), %rsp                  // For the flags. popf is slow.
        .cfi_adjust_cfa_offset 8
        push    %rbp
        .cfi_adjust_cfa_offset 8
        .cfi_rel_offset %rbp, 0
        mov     %rsp, %rbp
        .cfi_def_cfa_register %rbp
        .irp    register, r11, rcx, r9, r8, r10, rdx, rsi, rdi, rax
        push    %\register
        .endr
        lahf
        seto    %al
        mov     %eax, 8(%rbp)
        mov     %rsp, %rdi
        and     $-16, %rsp
        call    \handler                        // It has no string instruction, so DF may be set.
        mov     8(%rbp), %eax
        add     $0x7f, %al
        sahf
        lea     -72(%rbp), %rsp
        .irp    register, rax, rdi, rsi, rdx, r10, r8, r9, rcx, r11
        pop     %\register
        .endr
        pop     %rbp
        .cfi_def_cfa %rsp, 16
        .cfi_restore %rbp
        lea     8(%rsp), %rsp
        .cfi_adjust_cfa_offset -8
        ret
        .cfi_endproc
.endm

syscall_probe sonde_before_syscall_probe, sonde_before_syscall
syscall_probe sonde_after_syscall_probe, sonde_after_syscall

        .section .rodata
        .balign 8
hash_factor:
        .quad   HASH_FACTOR

        .section .note.GNU-stack, "", @progbits
