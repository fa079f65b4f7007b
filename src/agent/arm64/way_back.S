// See abi::Errands. No instruction jumps anywhere without a register, so the frame is a signal's.

#include <asm/unistd.h>

        .text
        .globl  sonde_way_back, sonde_way_back_size
        .hidden sonde_way_back, sonde_way_back_size
sonde_way_back:
        svc     #0
        mov     x8, #__NR_rt_sigprocmask
        mov     x0, #2                          // SIG_SETMASK
        add     x1, sp, #168                    // uc_sigmask
        mov     x2, #0
        mov     x3, #8
        svc     #0
        mov     x8, #__NR_rt_sigreturn
        svc     #0
        .set    sonde_way_back_size, . - sonde_way_back

        .section .note.GNU-stack, "", %progbits
