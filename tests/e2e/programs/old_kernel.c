// Runs a command as if on Linux 4.4: newer system calls and requests fail as they do there.
// usage: old_kernel none|perf|tracefs|sysvipc COMMAND...    The first names what else is missing.
#include "program.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define REFUSE(error) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (error))
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
// Refuses the call if that argument is in the range.
#define REFUSE_RANGE(call, index, first, last, error)                           \
  LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 4), LOAD(args[index]), \
      BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, first, 0, 2),                         \
      BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, last, 1, 0), REFUSE(error)

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const int no_tracefs = strcmp(argv[1], "tracefs") == 0;
  const unsigned missing = strcmp(argv[1], "perf") == 0      ? SYS_perf_event_open
                           : strcmp(argv[1], "sysvipc") == 0 ? SYS_shmget
                                                             : ~0u;
  struct sock_filter rules[] = {
      LOAD(nr),
      BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, SYS_mlock2, 1, 0),  // The last that 4.4 has.
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, missing, 0, 1),
      REFUSE(ENOSYS),
      REFUSE_RANGE(SYS_madvise, 2, 18, 99, EINVAL),      // From MADV_WIPEONFORK.
      REFUSE_RANGE(SYS_ptrace, 0, 0x420d, 0x42ff, EIO),  // From PTRACE_SECCOMP_GET_METADATA.
      REFUSE_RANGE(SYS_membarrier, 0, 2, ~0u, EINVAL),   // All but the global one.
      REFUSE_RANGE(SYS_prctl, 0, 48, 0xff, EINVAL),      // After PR_CAP_AMBIENT.
      REFUSE_RANGE(SYS_waitid, 0, 3, ~0u, EINVAL),       // P_PIDFD.
      // A mount without flags, as of a file system that the kernel does not know.
      REFUSE_RANGE(no_tracefs ? SYS_mount : ~0u, 3, 0, 0, ENODEV),
      ALLOW,
  };
  const struct sock_fprog filter = {sizeof rules / sizeof rules[0], rules};
  personality(UNAME26);
  if (prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) != 0) return 2;
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) return 2;
  execvp(argv[2], argv + 2);
  return 127;
}
