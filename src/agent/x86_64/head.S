// The image's abi::ImageHead, and its first instructions.

#include "agent/head.inc"

// Places in struct user_regs_struct.
#define R15 0
#define R13 2
#define R12 3
#define RBX 5
#define RDX 12
#define RSI 13
#define RDI 14

        .section .head, "ax"
        .globl  sonde_image
        .hidden sonde_image
sonde_image:
        jmp     start
        image_head 62                           // EM_X86_64
        // rax is yet to get the result of the exec, so rbx holds the number of shmat.
        image_registers RDI, R12, R13, R15, \
                        RBX, 30, RSI, 0, RDX, 0110000   // SHM_RDONLY | SHM_EXEC

bootstrap:
        mov     %ebx, %eax
        syscall
        test    %rax, %rax
        js      1f
        jmp     *%rax
1:      xor     %edx, %edx
        jmp     *%r15
bootstrap_end:

// The program's entry expects cleared registers: %rdx would be a function to call at exit.
start:
        .cfi_startproc
        .cfi_undefined %rip
        mov     %r12, %rdi
        mov     %r13, %rsi
        call    sonde_start
        .irp    register, eax, ebx, ecx, edx, esi, edi, r8d, r9d, r10d, r11d, r12d, r13d
        xor     %\register, %\register
        .endr
        jmp     *%r15
        .cfi_endproc

        .section .note.GNU-stack, "", @progbits
