// See abi::Errands. The frame is a signal mask, and then a struct user_regs_struct.

#include <asm/unistd.h>

        .text
        .globl  sonde_way_back, sonde_way_back_size
        .hidden sonde_way_back, sonde_way_back_size
sonde_way_back:
        syscall
        mov     $__NR_rt_sigprocmask, %eax
        mov     $2, %edi                        // SIG_SETMASK
        mov     %rsp, %rsi
        xor     %edx, %edx
        lea     8(%rdx), %r10d
        syscall
        .irp    register, rax, r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi
        pop     %\register
        .endr
        add     $8, %rsp                        // orig_rax
        iretq
        .set    sonde_way_back_size, . - sonde_way_back

        .section .note.GNU-stack, "", @progbits
