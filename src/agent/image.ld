/* The agent's image: code and constants, then zeroed data. Nothing relocates or initialises it. */
ENTRY(sonde_image)
/* A CPU whose unwinder cannot pass C++ code puts a few instructions before these. */
PROVIDE(sonde_cancellable_probe = sonde_cancellable);
PROVIDE(sonde_run_handler_probe = sonde_run_handler);
PROVIDE(sonde_call_handler_probe = sonde_call_handler); /* i386 has its own. */
SECTIONS {
  . = 0;
  .text : { KEEP(*(.head)) *(.probes) *(.text .text.* .iplt .glue_7* .v4_bx .vfp11_veneer) }
  .rodata : { *(.rodata .rodata.*) *(.got.plt) /* i386 finds its data from there. */ }
  .eh_frame_hdr : { sonde_unwind_index = .; *(.eh_frame_hdr .unwind_index) }
  .eh_frame : { KEEP(*(.eh_frame)) LONG(0) }
  .data : { *(.data .data.* .got .igot.plt .rel.* .rela.*) }
  ASSERT(SIZEOF(.data) == 0, "the agent's data must start out as zeros")
  . = ALIGN(CONSTANT(MAXPAGESIZE));
  .bss : { sonde_data = .; *(.bss .bss.*) . = ALIGN(4096); sonde_image_end = .; }
  /DISCARD/ : { *(.comment .note.* .debug_* .llvm_addrsig .ARM.*) }
}
