// The image's abi::ImageHead, and its first instructions.

        .section .head, "ax"
        .globl  sonde_image
        .hidden sonde_image
sonde_image:
        jmp     start
        .balign 8
        .long   sonde_call - sonde_image
        .long   sonde_before_syscall_probe - sonde_image
        .long   sonde_after_syscall_probe - sonde_image
        .long   sonde_find_object - sonde_image
        .long   sonde_iterate_phdr - sonde_image
        .long   sonde_unwind_backtrace - sonde_image
        .long   0                               // kPersonality
        .long   sonde_unwind_index - sonde_image
        .long   sonde_data - sonde_image
        .long   sonde_image_end - sonde_image
        .long   0                               // recorder
        .long   0                               // doorbell_segment

// The process has just been made by exec. %r12 is the mailbox's segment, %r13 its cookie, and %r15
// the program's entry. That expects cleared registers: %rdx would be a function to call at exit.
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
