/* No exception passes through the C libraries, but for one from std::call_once. */
SECTIONS {
  /DISCARD/ : {
    *libc.a:*(EXCLUDE_FILE(*:pthread_once.o) .eh_frame)
    *libzstd.a:*(.eh_frame)
    *libtraceevent.a:*(.eh_frame)
  }
}
INSERT BEFORE .text;
