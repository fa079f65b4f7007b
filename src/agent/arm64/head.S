// The image's abi::ImageHead, and its first instructions.

#include <asm/unistd.h>

#include "agent/head.inc"

        .section .head, "ax"
        .globl  sonde_image
        .hidden sonde_image
sonde_image:
        b       start
        image_head 183                          // EM_AARCH64
        // x0 is yet to get the result of the exec.
        image_registers 19, 20, 21, 22, \
                        8, __NR_shmat, 1, 0, 2, 0110000         // SHM_RDONLY | SHM_EXEC

// Unlike br, ret needs no landing mark where it leads.
bootstrap:
        mov     x0, x19
        svc     #0
        tbnz    x0, #63, 1f
        br      x0
1:      mov     x0, #0
        ret     x22
bootstrap_end:

// The program's entry expects cleared registers: x0 would be a function to call at exit.
start:
        .cfi_startproc
        .cfi_undefined x30
        mov     x0, x20
        mov     x1, x21
        bl      sonde_start
        .irp    register, x0, x1, x2, x3, x4, x5, x6, x7, x8, x16, x17, x19, x20, x21, x30
        mov     \register, #0
        .endr
        ret     x22
        .cfi_endproc

        .section .note.GNU-stack, "", %progbits
