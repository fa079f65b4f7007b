// What x86/stubs.S needs of this mode.

#define DWARF_SP 7
#define DWARF_PC 16
// Shifted right by an instruction's offset and masked with 12, it gives the bytes that the stub has
// on the stack there. At first that is the real return address.
#define STUB_DEPTHS 8

.macro stub
        lea     8(%rsp), %rsp
        call    *0(%rip)                        // Site::resume
label sonde_stub_resume_field
        mov     %r11, -16(%rsp)
        lea     0(%rip), %r11                   // The Site.
label sonde_stub_site_field
        jmp     *0(%rip)                        // sonde_return
label sonde_stub_exit_field
.endm

.macro after_return
.endm
