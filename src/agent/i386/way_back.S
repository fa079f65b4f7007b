// See abi::Errands. The frame is a signal mask, and then a struct user_regs_struct up to its flags.
// It ends where the thread's own stack begins.

        .text
        .globl  sonde_way_back, sonde_way_back_size
        .hidden sonde_way_back, sonde_way_back_size
sonde_way_back:
        int     $0x80
        mov     $175, %eax                      // SYS_rt_sigprocmask
        mov     $2, %ebx                        // SIG_SETMASK
        mov     %esp, %ecx
        xor     %edx, %edx
        lea     8(%edx), %esi
        int     $0x80
        .irp    register, eax, eax, ebx, ecx, edx, esi, edi, ebp, eax
        pop     %\register
        .endr
        add     $20, %esp                       // Four segments, and orig_eax.
        iret
        .set    sonde_way_back_size, . - sonde_way_back

        .section .note.GNU-stack, "", @progbits
