// The parts of abi::ImageHead that every CPU's head.S writes alike.

// Follows the jump to the start. An entrance that the CPU lacks is given as sonde_image.
.macro image_head machine, find_object=sonde_find_object, iterate_phdr=sonde_iterate_phdr, \
                  backtrace=sonde_unwind_backtrace, personality=sonde_image
        .balign 8
        .long   \machine
        .long   sonde_call - sonde_image
        .long   sonde_before_syscall_probe - sonde_image
        .long   sonde_after_syscall_probe - sonde_image
        .long   \find_object - sonde_image
        .long   \iterate_phdr - sonde_image
        .long   \backtrace - sonde_image
        .long   \personality - sonde_image
        .long   sonde_cancellable_probe - sonde_image
        .long   sonde_unwind_index - sonde_image
        .long   sonde_data - sonde_image
        .long   sonde_image_end - sonde_image
        .long   bootstrap - sonde_image
        .long   bootstrap_end - bootstrap
.endm

// Takes the rest of abi::Bootstrap: `presets` are pairs of a register's place and its value.
.macro image_registers agent, mailbox, cookie, entry, presets:vararg
        .byte   \agent, \mailbox, \cookie, \entry
        .long   (2f - 1f) / 8
1:      .long   \presets
2:      .org    1b + 4 * 8
        .long   sonde_way_back - sonde_image
        .long   sonde_way_back_size
        .long   sonde_run_errand - sonde_image
        .long   sonde_rescue - sonde_image
        .long   sonde_ledger - sonde_image
        .fill   4, 4                            // What the recorder fills in.
        .balign 8, 0
        .quad   0
.endm
