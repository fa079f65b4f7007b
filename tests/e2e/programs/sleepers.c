// A thread for each way to block, or only the first thread in the named one. Each prints its name,
// its result and errno, and the milliseconds that it took.
// usage: sleepers MILLISECONDS [NAME]
#include "program.h"

#include <errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>

static int limit_ms;
static struct timespec limit;

KEEP long in_nanosleep(void) { return nanosleep(&limit, NULL); }
KEEP long in_poll(void) { return poll(NULL, 0, limit_ms); }
KEEP long in_select(void) {
  return select(0, NULL, NULL, NULL, &(struct timeval){limit.tv_sec, limit.tv_nsec / 1000});
}
KEEP long in_futex(void) { return syscall(SYS_futex, &(int){0}, FUTEX_WAIT, 0, &limit); }
KEEP long in_epoll(void) {
  return epoll_wait(epoll_create(1), &(struct epoll_event){0}, 1, limit_ms);
}
KEEP long in_sigtimedwait(void) { return sigtimedwait(&(sigset_t){0}, NULL, &limit); }
KEEP long in_recv(void) {
  int ends[2];
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
  setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO,
             &(struct timeval){limit.tv_sec, limit.tv_nsec / 1000}, sizeof(struct timeval));
  return recv(ends[0], &(char){0}, 1, 0);
}

static const struct Way {
  const char* name;
  long (*block)(void);
} ways[] = {{"nanosleep", in_nanosleep},
            {"poll", in_poll},
            {"select", in_select},
            {"futex", in_futex},
            {"epoll", in_epoll},
            {"sigtimedwait", in_sigtimedwait},
            {"recv", in_recv}};
enum { WAYS = sizeof ways / sizeof *ways };

static long now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec % 100000 * 1000 + now.tv_nsec / 1000000;
}

KEEP void* sleeper(void* argument) {
  const struct Way* way = argument;
  const long start = now_ms();
  const long result = way->block();
  dprintf(1, "%s %ld %d %ld\n", way->name, result, result < 0 ? errno : 0, now_ms() - start);
  return NULL;
}

int main(int argc, char** argv) {
  pthread_t threads[WAYS];
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
  limit_ms = atoi(argv[1]);
  limit = (struct timespec){limit_ms / 1000, limit_ms % 1000 * 1000000};
  dprintf(1, "%d\n", getpid());
  for (int i = 0; i < WAYS; i++) {
    if (argc == 2) pthread_create(&threads[i], NULL, sleeper, (void*)&ways[i]);
    if (argc > 2 && strcmp(argv[2], ways[i].name) == 0) sleeper((void*)&ways[i]);
  }
  for (int i = 0; argc == 2 && i < WAYS; i++) pthread_join(threads[i], NULL);
}
