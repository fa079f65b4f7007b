// Checks each way into the kernel, with every register and the flags in use around it.
// builds: gcc-O2 gcc-O2-nopie
// also: gcc-O2-static
// arch: i386
// under: by_interrupt syscall getppid 10
// under: by_thread_pointer syscall getppid 10
// under: by_vdso syscall clock_gettime64 10
#include "x86.h"

#include <time.h>

unsigned by_interrupt(void), by_thread_pointer(void);

#define EACH(operation) ".irp r, ebx, ecx, edx, esi, edi, ebp\n" operation "\n.endr\n"
#define AROUND(call) \
  "pusha" GREW(32) "mov $3, %eax\n" EACH("imul $7, %eax; mov %eax, %\\r")              \
  "mov $64, %eax; stc\n" call "; mov $0, %eax; adc $0, %eax\n"                         \
  EACH("rol $3, %eax; add %\\r, %eax") "mov %eax, 28(%esp); popa" GREW(-32) "ret"

ASM_FUNCTION(by_interrupt, 16, AROUND("int $0x80"));
ASM_FUNCTION(by_thread_pointer, 16, AROUND("call *%gs:0x10"));

// The vDSO cannot read this clock, and calls its own gate.
KEEP int by_vdso(void) {
  return mix(clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &(struct timespec){0}));
}

int main(void) {
  for (int i = 0; i < 10; i++) printf("%u %u %d\n", by_interrupt(), by_thread_pointer(), by_vdso());
}
