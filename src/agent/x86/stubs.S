// The patterns that compose_stubs.cpp copies. Each sonde_stub*_field label follows a 32-bit field to fill.

#include "stub.inc"

.macro label name
        .globl  \name
        .hidden \name
\name:
.endm

        .section .rodata
        .balign 8

// One unwind entry for all the stubs that follow this head: a frame of no size whose return address
// is in the stub's Site. libgcc tells frames apart by their CFA, so the frame gets one of its own.
label sonde_stubs_head
        .byte   1, 0x1b, 0x03, 0x3b             // .eh_frame_hdr: version; pcrel, udata4, datarel
        .long   .Lcie - .
        .long   1
        .long   4096, .Lfde - sonde_stubs_head
        .balign 8
.Lcie:  .long   .Lfde - . - 4
        .long   0
        .byte   1
        .asciz  "zR"
        .byte   1, 0x7f, DWARF_PC               // Code factor 1, data factor -1.
        .byte   1, 0x1b                         // Addresses are pcrel sdata4.
        .balign 8, 0
.Lfde:  .long   .Lend - . - 4
        .long   . - .Lcie
        .long   sonde_stubs_head + 4096 - .
        .long   0
label sonde_stubs_size_field
        .byte   0
        .byte   0x0c, DWARF_SP, 1               // def_cfa sp + 1
        .byte   0x16, DWARF_SP, 15              // val_expression sp:
        .byte   0x0c                            //   const4u
        .long   STUB_DEPTHS                     //   STUB_DEPTHS,
        .byte   0x70 + DWARF_PC, 0, 0x4f, 0x1a  //   breg pc 0, lit31, and,
        .byte   0x25, 0x3c, 0x1a                //   shr, lit12, and,
        .byte   0x70 + DWARF_SP, 0, 0x22        //   breg sp 0, plus
        .byte   0x16, DWARF_PC, 2f - 1f         // val_expression pc:
1:
        .byte   0x70 + DWARF_PC, 0              //   breg pc 0,
        .byte   0x09, 0xe0, 0x1a                //   const1s -32, and,
        .byte   0x0c                            //   const4u
        .long   0                               //   the distance to the Site,
label sonde_stubs_distance_field
        .byte   0x22, 0x06                      //   plus, deref
        after_return
2:
        .balign 8, 0
.Lend:  .long   0
        .balign 8, 0
label sonde_stubs_head_end                      // The address of sonde_return goes here.

// Stands for one return address. Since it *calls* the function, the return predictor stays right.
        .balign 32
label sonde_stub
        stub
        .balign 32, 0xcc                        // int3

        .section .note.GNU-stack, "", @progbits
