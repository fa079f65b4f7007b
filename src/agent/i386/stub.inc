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
