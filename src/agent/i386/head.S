// The image's abi::ImageHead, and its first instructions.

#include "agent/head.inc"

// Places in struct user_regs_struct.
#define EBX 0
#define ECX 1
#define EDX 2
#define ESI 3
#define EDI 4
#define EBP 5

        .section .head, "ax"
        .globl  sonde_image
        .hidden sonde_image
sonde_image:
        jmp     start
        image_head 3, sonde_find_object_shim, sonde_iterate_phdr_shim, sonde_unwind_backtrace_shim
        image_registers ECX, ESI, EDI, EBP, \
                        EBX, 21, EDX, 0110000   // SHMAT; SHM_RDONLY | SHM_EXEC

// The program's entry expects cleared registers: %edx would be a function to call at exit.
bootstrap:
        push    %ebp
        push    %edi
        push    %esi
        push    %eax                            // For the agent's address.
        mov     %esp, %esi
        xor     %edi, %edi
        push    $117                            // SYS_ipc
        pop     %eax
        int     $0x80
        test    %eax, %eax
        jz      1f
        add     $12, %esp
        xor     %edx, %edx
1:      ret
bootstrap_end:

// The stack holds the arguments of sonde_start, and then the program's entry.
start:
        .cfi_startproc
        .cfi_undefined %eip
        call    sonde_start
        add     $8, %esp
        .irp    register, eax, ebx, ecx, edx, esi, edi, ebp
        xor     %\register, %\register
        .endr
        ret
        .cfi_endproc

        .section .note.GNU-stack, "", @progbits
