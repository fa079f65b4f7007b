// A 32-bit program that has no C library and no thread pointer. It prints a line and ends with status 5.
        .globl _start
_start: call greet
        mov $1, %eax  // exit
        mov $5, %ebx
        int $0x80

        .type greet, @function
greet:  mov $4, %eax  // write
        mov $1, %ebx
        mov $text, %ecx
        mov $6, %edx
        int $0x80
        ret
        .size greet, . - greet

        .data
text:   .ascii "hello\n"
