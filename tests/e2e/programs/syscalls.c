// System calls that probes could miss or count twice, in numbers that do not depend on timing.
#include "program.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

enum { kTrap = 0x30000, kNotPermitted = 0x50001 };  // Verdicts of seccomp.

static int ends[2];
static sigjmp_buf escape;
static volatile pid_t sleeper;

static void ignore(int number) { (void)number; }
static void leave(int number) { siglongjmp(escape, number); }
static KEEP void feed(int number) { CHECK(write(ends[1], &number, 1) == 1); }

static void handle(int number, void (*handler)(int), int flags) {
  struct sigaction action = {.sa_handler = handler, .sa_flags = flags}, old;
  CHECK(sigaction(number, &action, NULL) == 0 && sigaction(number, NULL, &old) == 0);
  CHECK(old.sa_handler == handler);
}

// Looks with calls that nothing else here makes, so that a test can leave them out.
static void await_sleep(pid_t tid) {
  char text[512];
  snprintf(text, sizeof text, "/proc/%d/stat", tid);
  const int file = open(text, O_RDONLY);
  for (int times = 0; times < 3; sched_yield()) {
    CHECK(pread(file, text, sizeof text, 0) > 0);
    times = strstr(text, ") S ") != NULL ? times + 1 : 0;
  }
  close(file);
}

static void* disturb(void* target) {
  while (sleeper == 0) sched_yield();
  await_sleep(sleeper);
  CHECK(pthread_kill(*(pthread_t*)target, SIGUSR1) == 0);
  return NULL;
}

static KEEP int disturbed_read(void (*handler)(int), int flags) {
  pthread_t self = pthread_self(), other;
  char byte;
  volatile int result = 7;
  sleeper = 0;
  handle(SIGUSR1, handler, flags);
  CHECK(pthread_create(&other, NULL, disturb, &self) == 0);
  if (sigsetjmp(escape, 1) == 0) {
    sleeper = getpid();
    result = (int)read(ends[0], &byte, 1);
  }
  pthread_join(other, NULL);
  return result;
}

static void* block(void* unused) {
  char byte;
  sleeper = (pid_t)syscall(SYS_gettid);
  CHECK(read(ends[0], &byte, 1) < 0);
  return unused;
}

static KEEP void cancel(void) {
  pthread_t thread;
  void* result;
  sleeper = 0;
  CHECK(pthread_create(&thread, NULL, block, NULL) == 0);
  while (sleeper == 0) sched_yield();
  await_sleep(sleeper);
  CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0);
  CHECK(result == PTHREAD_CANCELED);
}

static int on_new_stack(void* unused) { return syscall(SYS_getppid) > 0 && unused == NULL ? 0 : 1; }

static KEEP void children(void) {
  static char stack[1 << 16] __attribute__((aligned(16)));
  int status;
  for (int shares = 0; shares < 2; shares++) {
    const int flags = SIGCHLD | (shares ? CLONE_VM | CLONE_VFORK : 0);
    CHECK(waitpid(clone(on_new_stack, stack + sizeof stack, flags, NULL), &status, 0) > 0);
    CHECK(status == 0);
  }
  const pid_t killed = fork();
  if (killed == 0) feed(0), _exit(pause());
  CHECK(read(ends[0], &status, 1) == 1);  // Until then, it may sleep for the tracer's sake.
  await_sleep(killed);
  CHECK(kill(killed, SIGKILL) == 0 && waitpid(killed, &status, 0) == killed);
}

// Installs a seccomp filter. musl comes without the kernel's headers.
static void refuse(unsigned number, unsigned verdict) {
  enum { kLoadNumber = 0x20, kJumpIfEqual = 0x15, kReturn = 6, kAllow = 0x7fff0000, kFilter = 2 };
  struct {
    unsigned short code;
    unsigned char yes, no;
    unsigned value;
  } code[] = {{kLoadNumber, 0, 0, 0},
              {kJumpIfEqual, 0, 1, number},
              {kReturn, 0, 0, verdict},
              {kReturn, 0, 0, kAllow}};
  struct {
    unsigned short length;
    void* code;
  } filter = {4, code};
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, kFilter, &filter) == 0);
}

static KEEP void refused(void) {
  handle(SIGSYS, ignore, 0);
  refuse(SYS_getpgid, kTrap);
  refuse(SYS_getsid, kNotPermitted);
  getpgid(0);
  CHECK(getsid(0) < 0);
}

static void awkward(void) {
  struct timespec time;
  CHECK(pipe(ends) == 0);
  CHECK(disturbed_read(ignore, 0) == -1 && disturbed_read(leave, SA_RESTART) == 7);
  handle(SIGUSR2, (void (*)(int))getuid, 0);  // A handler that is not traced.
  for (int i = 0; i < 20; i++) raise(SIGUSR2);
  for (int i = 0; i < 30; i++) clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  CHECK(syscall(999) < 0);
  cancel();
  children();
  refused();
}

static void* chatter(void* unused) {
  for (int i = 0; i < 2000; i++) getppid();
  return unused;
}

// Runs a copy of a system call, while other threads are in the middle of theirs.
static void generated(void) {
#if defined(__x86_64__)
  static const unsigned char code[] = {0xb8, SYS_getpgrp, 0,    0,
                                       0,    0x0f,        0x05, 0xc3};  // mov; syscall; ret
  pthread_t threads[3];
  for (int i = 0; i < 3; i++) CHECK(pthread_create(&threads[i], NULL, chatter, NULL) == 0);
  void* page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(page, code, sizeof code);
  CHECK(mprotect(page, 4096, PROT_READ | PROT_EXEC) == 0);
  for (int i = 0; i < 50; i++) ((void (*)(void))page)();
  for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
#endif
  chatter(NULL);
}

// Each thread opens a file of its own again and again, so they keep trading descriptors.
static KEEP void* reopen(void* name) {
  char bytes[8];
  CHECK(prctl(PR_SET_NAME, name) == 0);
  for (int i = 0; i < 300; i++) {
    const int file = open(name, O_RDONLY);
    CHECK(pread(file, bytes, strlen(name) - 8, 0) >= 0 && close(file) == 0);
  }
  return NULL;
}

static KEEP void inherited(int file) { CHECK(fsync(file) < 0); }

static void files(void) {
  char* names[] = {"/dev/zero", "/dev//null", "/dev///full"};
  pthread_t threads[3];
  for (int i = 0; i < 3; i++) CHECK(pthread_create(&threads[i], NULL, reopen, names[i]) == 0);
  for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
  const int file = open("/dev/./zero", O_RDONLY);
  if (fork() == 0) inherited(file), _exit(0);
  close(file);
  CHECK(open("/dev/null", O_RDONLY) == file && wait(NULL) > 0);
}

int main(int argc, char** argv) {
  CHECK(argc >= 2);
  if (strcmp(argv[1], "refuse-perf") == 0) {
    refuse(SYS_perf_event_open, kNotPermitted);
    return execvp(argv[2], argv + 2);
  }
  if (strcmp(argv[1], "awkward") == 0) awkward();
  if (strcmp(argv[1], "generated") == 0) generated();
  if (strcmp(argv[1], "files") == 0) files();
  if (strcmp(argv[1], "restart") == 0)
    CHECK(pipe(ends) == 0 && disturbed_read(feed, SA_RESTART) == 1);
  return 0;
}
