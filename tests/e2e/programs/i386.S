// A 32-bit program that needs no 32-bit libraries. It prints a line and ends with status 5.
        .globl _start
_start: mov $4, %eax  // write
        mov $1, %ebx
        mov $text, %ecx
        mov $6, %edx
        int $0x80
        mov $1, %eax  // exit
        mov $5, %ebx
        int $0x80

text:   .ascii "hello\n"
