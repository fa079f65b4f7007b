// The image's abi::ImageHead, and its first instructions.

#include <asm/unistd.h>

#include "agent/head.inc"

        .syntax unified
        .arm
        .section .head, "ax"
        .globl  sonde_image
        .hidden sonde_image
sonde_image:
        b       start
        image_head 40, sonde_find_exidx_probe, sonde_iterate_phdr_probe, \
                   sonde_unwind_backtrace_probe, sonde_personality      // EM_ARM
        // r0 is yet to get the result of the exec.
        image_registers 4, 5, 6, 8, \
                        7, __NR_shmat, 1, 0, 2, 0110000                 // SHM_RDONLY | SHM_EXEC

bootstrap:
        mov     r0, r4
        svc     0
        cmn     r0, #4096
        bxcc    r0
        mov     r0, #0
        bx      r8
bootstrap_end:

// The program's entry expects cleared registers: r0 would be a function to call at exit.
start:
        mov     r0, r5
        mov     r1, r6
        bl      sonde_start
        .irp    register, r0, r1, r2, r3, r4, r5, r6, r7, ip, lr
        mov     \register, #0
        .endr
        bx      r8

        .section .note.GNU-stack, "", %progbits
