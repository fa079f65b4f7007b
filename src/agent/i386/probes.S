// The code that runs on every call. abi/i386/thunk.h says how it is reached, abi/ring.h what it writes.
//
// It must keep every register and the flags, work on a tiny or misaligned stack, and unwind from any
// instruction. A signal may use all that lies below the stack pointer, so nothing is kept there.
// Whatever is rare goes to C++.

#include "abi/i386/thunk.h"
#include "agent/layout.h"
#include "agent/x86/mark.h"

// The frame that `save` makes. Above it are one word from the thunk or the stub, and the return slot.
#define TIME 0
#define SAVED_FLAGS 8
#define HANDED 36
#define SLOT 40

.macro  push_cfi register
        push    \register
        .cfi_adjust_cfa_offset 4
.endm

.macro  keep registers:vararg
        .irp    register, \registers
        push_cfi %\register
        .cfi_rel_offset %\register, 0
        .endr
.endm

.macro  give_back registers:vararg
        .irp    register, \registers
        pop     %\register
        .cfi_adjust_cfa_offset -4
        .cfi_restore %\register
        .endr
.endm

.macro  grow bytes
        lea     -(\bytes)(%esp), %esp
        .cfi_adjust_cfa_offset \bytes
.endm

// Also leaves the address of .L`name`_base in %edi.
.macro  save name
        keep    eax, ecx, edx, ebx, esi, edi
        lahf
        seto    %al
        push_cfi %eax
        call    .L\name\()_base                 // CPUs do not count this one as a call.
.L\name\()_base:
        .cfi_adjust_cfa_offset 4
        mov     (%esp), %edi
        grow    4
.endm

.macro  restore
        mov     SAVED_FLAGS(%esp), %eax
        add     $0x7f, %al                      // Overflows if seto gave 1.
        sahf
        grow    -12
        give_back edi, esi, ebx, edx, ecx, eax
.endm

// Appends the claim in %ebx, with the address of the return slot as its payload, to this thread's ring.
.macro  record name
        lea     SLOT(%esp), %ecx
        mov     %ecx, %eax
        shl     $PAYLOAD_SHIFT, %eax
        or      %eax, %ebx
        shr     $32 - PAYLOAD_SHIFT, %ecx
        mov     %gs, %eax
        test    %ax, %ax
        jz      .L\name\()_no_pointer
        mov     %gs:0, %eax
.L\name\()_hash:
        imul    $HASH_FACTOR, %eax, %edx
        shr     $32 - THREAD_BUCKET_BITS, %edx
        mov     sonde_threads - .L\name\()_base(%edi,%edx,4), %esi
.L\name\()_thread:
        test    %esi, %esi
        jz      .L\name\()_slowly
        cmp     THREAD_KEY(%esi), %eax
        jne     .L\name\()_next_thread
        mov     THREAD_CURSOR(%esi), %edi       // Before the clock, so that time follows ring order.
        test    $BARE, %bl
        jnz     .L\name\()_bare
.L\name\()_timed:
        rdtsc
.L\name\()_claim:
        mov     %eax, TIME(%esp)
        mov     %edx, TIME + 4(%esp)
        mov     %edi, %eax
        mov     THREAD_CURSOR + 4(%esi), %edx
        test    %edi, THREAD_LAP(%esi)
        jz      1f
        or      $ODD_LAP, %ebx
1:
        and     THREAD_MASK(%esi), %edi         // Before the records: a ring only ever grows.
        add     THREAD_RECORDS(%esi), %edi
        clc                                     // See atomics.cpp.
        cmpxchg8b (%edi)                        // No lock: only a signal can come between.
        jne     .L\name\()_slowly
        // Low halves first, so that a time or a cursor that is half stored is an earlier one.
        mov     TIME(%esp), %ebx
        mov     TIME + 4(%esp), %ecx
        mov     %ebx, 8(%edi)
        mov     %ecx, 12(%edi)
        prefetcht0 512(%edi)
        add     $16, %eax
        adc     $0, %edx
        mov     %eax, THREAD_CURSOR(%esi)
        mov     %edx, THREAD_CURSOR + 4(%esi)
.L\name\()_recorded:
.endm

.macro  record_detours name
.L\name\()_bare:
        cmp     THREAD_SAMPLE_BEGIN(%esi), %edi
        jns     .L\name\()_sample
        mov     %fs, %eax
        cmp     $MARK, %ax
        jne     .L\name\()_slowly
        xor     %edx, %edx                      // Any early time will do.
        jmp     .L\name\()_claim
.L\name\()_sample:
        cmp     THREAD_SAMPLE_END(%esi), %edi
        jns     .L\name\()_slowly
        xor     $BARE, %ebx
        jmp     .L\name\()_timed
.L\name\()_no_pointer:
        mov     $NO_THREAD_POINTER, %eax
        jmp     .L\name\()_hash
.L\name\()_next_thread:
        mov     THREAD_NEXT(%esi), %esi
        jmp     .L\name\()_thread
.L\name\()_slowly:
        and     $~ODD_LAP, %ebx
        call_out sonde_record_slowly, %ebx, %ecx
        jmp     .L\name\()_recorded
.endm

// The agent's C++ needs no alignment of the stack.
.macro  call_out function, first, second
        mov     \first, TIME(%esp)
        mov     \second, TIME + 4(%esp)
        call    \function
.endm

.macro  function name, alignment=16
        .globl  \name
        .hidden \name
        .type   \name, @function
        .balign \alignment
\name:
        .cfi_startproc
.endm

        .text

function sonde_call, 64
        .cfi_def_cfa_offset 8
        save    entry
        mov     SLOT(%esp), %edx
        mov     HANDED(%esp), %ebx
        lea     (%edx,%ebx,4), %eax
        imul    $HASH_FACTOR, %eax
        mov     sonde_site_index - .Lentry_base(%edi), %ecx
        shr     $SITE_HASH_SHIFT, %eax
.Lbucket:
        and     INDEX_MASK(%ecx), %eax
        mov     INDEX_BUCKETS(%ecx,%eax,4), %esi
        test    %esi, %esi
        jz      .Lnew_site
        cmp     SITE_RETURN(%esi), %edx
        jne     .Lnext_bucket
        cmp     SITE_RESUME(%esi), %ebx
        jne     .Lnext_bucket
        mov     SITE_NEXT(%esi), %eax
        mov     SITE_CLAIM(%esi), %esi
.Lfound:
        cmp     %eax, %ebx
        jne     1f
        sub     $DROP_TO_RESUME, %eax
1:      mov     %eax, HANDED(%esp)
        mov     %esi, %ebx
        test    %esi, %esi
        jz      .Lentry_recorded
        record  entry
        .cfi_remember_state
        restore
        jmp     *(%esp)

        .cfi_restore_state
.Lnext_bucket:
        inc     %eax
        jmp     .Lbucket
.Lnew_site:
        lea     SLOT(%esp), %eax
        call_out sonde_enter_slowly, %eax, %ebx
        xor     %esi, %esi                      // That has recorded it.
        jmp     .Lfound
        record_detours entry
        .cfi_endproc

// A stub comes here when its function has returned, with its Site where the return address goes.
function sonde_return, 64
        .cfi_signal_frame                               // The call is over; see stub.inc.
        .cfi_escape 0x10, 8, 3, 0x34, 0x1c, 0x06        // expression eip: lit4, minus, deref
        grow    4
        save    exit
        mov     SLOT(%esp), %eax
        mov     SITE_CLAIM(%eax), %ebx
        mov     SITE_RETURN(%eax), %eax
        mov     %eax, SLOT(%esp)
        .cfi_offset %eip, -4
        inc     %ebx                                    // From Kind::kEnter to Kind::kExit.
        record  exit
        .cfi_remember_state
        restore
        grow    -4
        ret
        .cfi_restore_state
        record_detours exit
        .cfi_endproc

// For calibration: a patched function with its thunk, and the same without.
function sonde_probed_empty_function
        call    1f
1:      .cfi_adjust_cfa_offset 4
        addl    $sonde_empty_function - 1b, (%esp)
        jmp     sonde_call
        grow    -4
        jmp     2f
        .byte   0                               // ReturnRule::kRedirect
        .globl  sonde_empty_function
        .hidden sonde_empty_function
sonde_empty_function:
2:      ret
        .cfi_endproc

function sonde_is_stepping
        pushf
        .cfi_adjust_cfa_offset 4
        pop     %eax
        .cfi_adjust_cfa_offset -4
        shr     $8, %eax                        // The trap flag.
        and     $1, %eax
        ret
        .cfi_endproc

function sonde_toggle_stepping
        pushf
        .cfi_adjust_cfa_offset 4
        xorb    $1, 1(%esp)
        popf
        .cfi_adjust_cfa_offset -4
        ret
        .cfi_endproc

// Calls `handler` with a SyscallFrame.
.macro  syscall_probe name, handler
function \name
        pushf
        .cfi_adjust_cfa_offset 4
        keep    ebp, edi, esi, edx, ecx, ebx, eax
        push_cfi %esp
        cld
        call    \handler
        grow    -4
        give_back eax, ebx, ecx, edx, esi, edi, ebp
        popf
        .cfi_adjust_cfa_offset -4
        ret
        .cfi_endproc
.endm

syscall_probe sonde_before_syscall_probe, sonde_before_syscall
syscall_probe sonde_after_syscall_probe, sonde_after_syscall

// Adds %edx and %ecx to the two arguments. The program's code runs below, so the alignment is kept.
.macro  wrapper name
function \name\()_shim
        grow    12
        push_cfi %ecx
        push_cfi %edx
        push_cfi 28(%esp)
        push_cfi 28(%esp)
        call    \name
        grow    -28
        ret
        .cfi_endproc
.endm

wrapper sonde_find_object
wrapper sonde_iterate_phdr
wrapper sonde_unwind_backtrace

// Calls a signal handler with the three arguments after it. Without a third, the second is the address
// of a struct sigcontext, which the kernel passes by value and the handler may change.
#define SIGCONTEXT_WORDS 22
.macro copy_context                             // From %esi to %edi. It leaves %ecx 0.
        mov     $SIGCONTEXT_WORDS, %ecx
.Lcopy\@:
        pushl   -4(%esi,%ecx,4)
        popl    -4(%edi,%ecx,4)
        loop    .Lcopy\@
.endm

function sonde_call_handler_probe
        keep    ebp, edi, esi, ebx
        mov     %esp, %ebp
        .cfi_def_cfa_register %ebp
        sub     $4 + 4 * SIGCONTEXT_WORDS, %esp
        and     $-16, %esp
        mov     24(%ebp), %eax
        mov     28(%ebp), %edx
        mov     32(%ebp), %ecx
        mov     %eax, (%esp)
        mov     %edx, 4(%esp)
        mov     %ecx, 8(%esp)
        xor     %ebx, %ebx
        test    %ecx, %ecx
        jnz     1f
        xchg    %edx, %ebx
        test    %ebx, %ebx
        jz      1f
        mov     %ebx, %esi
        lea     4(%esp), %edi
        copy_context
1:      call    *20(%ebp)                       // The kernel, too, has the arguments in registers.
        test    %ebx, %ebx
        jz      2f
        lea     4(%esp), %esi
        mov     %ebx, %edi
        copy_context
2:      mov     %ebp, %esp
        .cfi_def_cfa_register %esp
        give_back ebx, esi, edi, ebp
        ret
        .cfi_endproc

function sonde_system_call
        keep    ebp, edi, esi, ebx
        .set    .Largument, 20
        .irp    register, eax, ebx, ecx, edx, esi, edi, ebp
        mov     .Largument(%esp), %\register
        .set    .Largument, .Largument + 4
        .endr
        int     $0x80
        give_back ebx, esi, edi, ebp
        ret
        .cfi_endproc

        .section .note.GNU-stack, "", @progbits
