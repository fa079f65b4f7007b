// What x86/stubs.S needs of this mode; see x86_64/stub.inc.

#define DWARF_SP 4
#define DWARF_PC 8
#define STUB_DEPTHS (8 | 4 << 15)

.macro stub
        lea     8(%esp), %esp                   // The thunk's word, and the real return address.
        call    *0                              // Site::resume
label sonde_stub_resume_field
        .byte   0x68, 0, 0, 0, 0                // push $Site
label sonde_stub_site_field
        jmp     *0                              // sonde_return
label sonde_stub_exit_field
.endm

// An unwinder reads the caller's tables one byte before the return address, where they still count
// the arguments that the function may have popped. So once it has returned, this adds 1. Until then
// the stub's address lies just below the stack pointer.
.macro after_return
        .byte   0x70 + DWARF_PC, 0, 0x4f, 0x1a  //   breg pc 0, lit31, and,
        .byte   0x34, 0x2b                      //   lit4, gt,
        .byte   0x70 + DWARF_SP, 0x7c, 0x06     //   breg sp -4, deref,
        .byte   0x70 + DWARF_PC, 0, 0x2e        //   breg pc 0, ne,
        .byte   0x1a, 0x22                      //   and, plus
.endm
