// The patterns that compose_stubs.cpp copies: the head of a batch, and a stub.
//
// The head holds the probe of an exit, so that a stub gets there by a direct branch and needs no
// register but x30. Its unwind tables are written out, since they must follow it to wherever it is
// copied.

#include "record.inc"

#define HEAD_SIZE 1024

// Numbers that compose_stubs() fills in are listed in sonde_stubs_fields.
#define STUBS 0         // The address of the first stub,
#define SIZE 1          // and the size of all.
#define DISTANCE 2      // From a stub to its Site.
#define THREADS 3       // sonde_threads
#define SLOWLY 4        // sonde_return_slowly

.macro field which, size
.Lfield\@:
        .fill   \size
        .pushsection .rodata.fields, "a"
        .short  .Lfield\@ - sonde_stubs_head
        .byte   \which, \size
        .popsection
.endm

        .section .rodata.fields, "a"
        .balign 4
label sonde_stubs_fields

// Leaves how far x30 is into the stubs, which is less than their size only if it is there. The mask
// removes a signature, whatever the size of the address space.
.macro offset_in_stubs
        .byte   0x8e, 0, 0x0e                   // breg30 0, const8u
        field   STUBS, 8
        .byte   0x1c, 0x0e                      // minus, const8u
        .quad   (1 << 36) - 1
        .byte   0x1a                            // and
.endm

// Leaves the real return address. At a stub's first instruction that is still in x30. At any other,
// x30 points into the stub, and it is in the Site.
.macro return_address
        .byte   0x8e, 0                         // breg30 0
        offset_in_stubs
        .byte   0x12, 0x0c                      // dup, const4u
        field   SIZE, 4
        .byte   0x2a, 0x28, 9f - 8f, 0          // ge, bra
8:      .byte   0x09, -32, 0x1a, 0x0e           // const1s -32, and, const8u
        field   STUBS, 8
        .byte   0x22, 0x0c                      // plus, const4u
        field   DISTANCE, 4
        .byte   0x22, 0x06, 0x16                // plus, deref, swap
9:      .byte   0x13                            // drop
.endm

// Replaces an address by whether it follows a call, or the branch that a moved call has left.
.macro follows_call
        .byte   0x34, 0x1c, 0x94, 4, 0x12       // lit4, minus, deref_size 4, dup
        .byte   0x4a, 0x25, 0x4f, 0x1a          // lit26, shr, lit31, and
        .byte   0x35, 0x29, 0x16, 0x0c          // lit5, eq, swap, const4u
        .long   0xfe200000
        .byte   0x1a, 0x0c                      // and, const4u
        .long   0xd6200000                      // blr
        .byte   0x29, 0x21                      // eq, or
.endm

.macro open_entry begin, end
        .long   \end - . - 4
        .long   . - .Lcie
        .long   \begin - .
.endm

.macro advance from, to
        .byte   0x40 + (\to - \from) / 4        // advance_loc
.endm

        .section .rodata
        .balign 64
label sonde_stubs_head
        .byte   1, 0x1b, 0x03, 0x3b             // .eh_frame_hdr: version; pcrel, udata4, datarel
        .long   .Lcie - .
        .long   2
        .long   .Lexit - sonde_stubs_head, .Lexit_fde - sonde_stubs_head
        .long   HEAD_SIZE, .Lstubs_fde - sonde_stubs_head
        .balign 8, 0
.Lcie:  .long   .Lexit_fde - . - 4
        .long   0
        .byte   1
        .asciz  "zR"
        .byte   4, 0x78, 30                     // Code factor 4, data factor -8, x30.
        .byte   1, 0x1b                         // Addresses are pcrel sdata4.
        .byte   0x0c, 31, 0                     // def_cfa sp
        .balign 8, 0

.Lexit_fde:
        open_entry .Lexit, .Lstubs_fde
        .long   .Lexit_end - .Lexit
        .byte   0
        .byte   0x10, 30, 8, 0x8e, 0, 0x0c      // expression x30: breg30 0, const4u
        field   DISTANCE, 4
        .byte   0x22                            //   plus
        advance .Lexit, .Lopened
        .byte   0x0e, SAVED                     // def_cfa_offset
        advance .Lopened, .Lloaded
        .byte   0x08, 30                        // same_value x30
        advance .Lloaded, .Lclosed
        .byte   0x0e, 0
        advance .Lclosed, .Ldetours
        .byte   0x0e, SAVED
        .balign 8, 0

// libgcc tells frames apart by their CFA, so a stub's, which has no size, is the stack pointer plus
// 1. But it takes the CFA below a signal-return trampoline for the address of the kernel's frame,
// so that must be exact, and can be: only a frame that made a call ever catches.
.Lstubs_fde:
        open_entry sonde_stubs_head + HEAD_SIZE, .Ltable_end
        field   SIZE, 4
        .byte   0
        .byte   0x0f, 2f - 1f                   // def_cfa_expression:
1:      .byte   0x8f, 0                         //   breg31 0
        offset_in_stubs                         //   At first, the thunk's registers are pushed.
        .byte   0x0c                            //   const4u
        field   SIZE, 4
        .byte   0x2a, 0x34, 0x24, 0x22          //   ge, lit4, shl, plus
        return_address
        follows_call
        .byte   0x22                            //   plus
2:      .byte   0x16, 31, 3, 0x09, -2, 0x1a     // val_expression sp: const1s -2, and
        .byte   0x16, 30, 2f - 1f               // val_expression x30:
1:      return_address
2:      .balign 8, 0
.Ltable_end:
        .long   0

        .balign 8, 0
.Ldistance:     field   DISTANCE, 8
.Lthreads:      field   THREADS, 8
.Lslowly_at:    field   SLOWLY, 8
.Lhash_factor:  .quad   HASH_FACTOR

// A stub comes here when its function has returned, with its own address in x30.
        .balign 64, 0
.Lexit: open_frame
.Lopened:
        save
        ldr     x0, .Ldistance
        add     x0, x0, x30
        ldr     x30, [x0, #SITE_RETURN]
.Lloaded:
        ldr     x0, [x0, #SITE_CLAIM]
        add     x0, x0, #1                      // From Kind::kEnter to Kind::kExit.
        ldr     x1, .Lthreads
        ldr     x2, .Lhash_factor
        record  exit, SAVED, .Lslowly
        restore
.Lclosed:
        ret
.Ldetours:
        record_detour exit
.Lslowly:
        ldr     x1, .Lslowly_at
        br      x1
.Lexit_end:
        .org    sonde_stubs_head + HEAD_SIZE, 0

// Stands for one return address. Since it *calls* the function, the return predictor stays right.
label sonde_stub
        blr     x17
        adr     x30, . - 4                      // After retaa, it would still be signed.
        b       .Lexit
        .balign 32, 0

        .section .rodata.fields, "a"
label sonde_stubs_fields_end

        .section .note.GNU-stack, "", %progbits
