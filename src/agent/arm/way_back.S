// See abi::Errands. The frame is a signal mask, r0 to r15, and the CPSR.

#include <asm/unistd.h>

        .syntax unified
        .arm
        .text
        .globl  sonde_way_back, sonde_way_back_size
        .hidden sonde_way_back, sonde_way_back_size
sonde_way_back:
        svc     0
        mov     r7, #__NR_rt_sigprocmask
        mov     r0, #2                          // SIG_SETMASK
        mov     r1, sp
        mov     r2, #0
        mov     r3, #8
        svc     0
        ldr     r0, [sp, #8 + 16 * 4]
        msr     cpsr_fs, r0
        add     r0, sp, #8
        .inst   0xe890ffff                      // ldm r0, {r0-pc}, of which an assembler would warn
        .set    sonde_way_back_size, . - sonde_way_back

        .section .note.GNU-stack, "", %progbits
