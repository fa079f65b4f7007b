// A process to attach to. Its workers check their own results, and one thread answers the commands
// on standard input, a line for each byte. As C++, its workers also throw.
// usage: server WORKERS [churn] [leaderless] [locked] [secret] [sandboxed]
#include "program.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { MOST = 16, STEPS = 300 };

static pthread_t workers[MOST];
static int worker_count;
static volatile unsigned long rounds[MOST];
static volatile int parked, is_parking;
static unsigned expected;

static struct {
  const unsigned char *begin, *copy;
  size_t size;
} code[MOST];
static int code_count;

#ifdef __cplusplus
extern "C" {
#endif

KEEP unsigned mix(unsigned x) { return x * 2654435761u + (x >> 7); }
// Its call is among the instructions that move.
KEEP unsigned twice(unsigned x) { return mix(mix(x)) + 1; }

KEEP unsigned risky(unsigned x) {
#ifdef __cplusplus
  if (x % 16 == 0) throw x;
#endif
  return twice(x);
}

KEEP unsigned step(unsigned x) {
#ifdef __cplusplus
  try {
    return risky(x) + 1;
  } catch (unsigned thrown) {
    return thrown + 3;
  }
#else
  return risky(x) + 1;
#endif
}

KEEP unsigned job(void) {
  unsigned x = 1;
  for (int i = 0; i < STEPS; i++) x = step(x) + (unsigned)getpagesize();
  return x;
}

KEEP void work(volatile unsigned long* count) {
  for (;; ++*count) CHECK(job() == expected);
}

KEEP void* worker(void* count) {
  work((volatile unsigned long*)count);
  return NULL;
}

KEEP void* brief(void* unused) {
  CHECK(job() == expected);
  return unused;
}

KEEP void* churn(void* unused) {
  for (pthread_t thread;; usleep(100)) {
    CHECK(pthread_create(&thread, NULL, brief, NULL) == 0 && pthread_join(thread, NULL) == 0);
  }
  return unused;
}

KEEP void park(int signal) {
  __sync_fetch_and_add(&parked, signal != 0);
  while (is_parking) usleep(5000);
  __sync_fetch_and_sub(&parked, 1);
}

KEEP void set_parking(int on) {
  is_parking = on;
  for (int i = 0; on && i < worker_count; i++) pthread_kill(workers[i], SIGUSR1);
  while (parked != (on ? worker_count : 0)) usleep(1000);
}

KEEP void await_progress(void) {
  for (int i = 0; i < worker_count; i++) {
    for (unsigned long seen = rounds[i]; rounds[i] < seen + 2;) usleep(500);
  }
}

static int copy_code(struct dl_phdr_info* module, size_t size, void* unused) {
  for (int i = 0; i < module->dlpi_phnum && code_count < MOST; i++) {
    const ElfW(Phdr)* segment = &module->dlpi_phdr[i];
    if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X)) continue;
    size = code[code_count].size = segment->p_memsz;
    const void* begin = code[code_count].begin =
        (unsigned char*)module->dlpi_addr + segment->p_vaddr;
    code[code_count++].copy = (unsigned char*)memcpy(malloc(size), begin, size);
  }
  return unused != NULL;
}

KEEP long changed_bytes(void) {
  long count = 0;
  for (int i = 0; i < code_count; i++) {
    for (size_t at = 0; at < code[i].size; at++) count += code[i].begin[at] != code[i].copy[at];
  }
  return count;
}

// The child stays, and counts its changed bytes when it is told to.
KEEP long start_child(void) {
  const pid_t child = fork();
  if (child != 0) return child;
  sigset_t wanted;
  sigfillset(&wanted);
  sigprocmask(SIG_BLOCK, &wanted, NULL);
  CHECK(job() == expected);
  dprintf(1, "0\n");
  CHECK(sigwaitinfo(&wanted, NULL) == SIGUSR2);
  dprintf(1, "%ld\n", changed_bytes());
  _exit(0);
}

KEEP long use_library(void) {
#ifdef STATIC
  return 0;
#else
  unsigned long (*adler)(unsigned long, const char*, unsigned);
  *(void**)&adler = dlsym(dlopen("libz.so.1", RTLD_NOW), "adler32");
  return (long)adler(1, "a", 1);
#endif
}

KEEP long answer(char command) {
  switch (command) {
    case 'w':
      return await_progress(), 0;
    case 'p':
      return set_parking(1), 0;
    case 'u':
      return set_parking(0), 0;
    case 'c':
      return changed_bytes();
    case 'f':
      return start_child();
    case 'l':
      return use_library();
    case 'r':
      return system("exec /bin/echo 0");
    default:
      exit(command - '0');
  }
}

KEEP void* serve(void* unused) {
  dprintf(1, "%d\n", getpid());
  for (char command;; dprintf(1, "%ld\n", answer(command))) CHECK(read(0, &command, 1) == 1);
  return unused;
}

#ifdef __cplusplus
}
#endif

static void forbid_gettid(void) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_gettid, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  struct sock_fprog filter = {4, rules};
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

int main(int argc, char** argv) {
  pthread_t thread;
  int is_leaderless = 0;
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
  signal(SIGUSR1, park);
  dl_iterate_phdr(copy_code, NULL);
  expected = job();
  for (int i = 2; i < argc; i++) {
    if (strcmp(argv[i], "churn") == 0) pthread_create(&thread, NULL, churn, NULL);
    if (strcmp(argv[i], "locked") == 0) CHECK(mlockall(MCL_CURRENT) == 0);
    if (strcmp(argv[i], "secret") == 0) prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
    if (strcmp(argv[i], "sandboxed") == 0) forbid_gettid();
    is_leaderless |= strcmp(argv[i], "leaderless") == 0;
  }
  for (; worker_count < atoi(argv[1]); worker_count++) {
    pthread_create(&workers[worker_count], NULL, worker, (void*)&rounds[worker_count]);
  }
  await_progress();
  pthread_create(&thread, NULL, serve, NULL);
  if (is_leaderless) syscall(SYS_exit, 0);
  pthread_join(thread, NULL);
}
