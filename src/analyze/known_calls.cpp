#include "analyze/known_calls.h"

#include <algorithm>

#include "base/text.h"
#include "symbols/name_pattern.h"

namespace sonde::analyze {
namespace {

// In these lists, a word that ends in * stands for all that start with it.
constexpr std::pair<Nature, std::string_view> kWaits[] = {
    {Nature::kLock,
     "futex* flock lockf* semop semtimedop* pthread_mutex_lock pthread_mutex_timedlock* "
     "pthread_mutex_clocklock* pthread_rwlock_rdlock pthread_rwlock_wrlock pthread_rwlock_timed* "
     "pthread_rwlock_clock* pthread_spin_lock pthread_cond_wait pthread_cond_timedwait* "
     "pthread_cond_clockwait* pthread_barrier_wait pthread_join pthread_timedjoin_np* sem_wait "
     "sem_timedwait* sem_clockwait* mtx_lock mtx_timedlock* cnd_wait cnd_timedwait* thrd_join "
     "omp_set_lock omp_set_nest_lock GOMP_barrier GOMP_critical_start GOMP_critical_name_start "
     "kmpc_barrier kmpc_critical std::condition_variable::wait std::thread::join "
     "std::__atomic_futex_unsigned_base::_M_futex_wait*"},
    {Nature::kSleep,
     "sleep usleep nanosleep* clock_nanosleep* thrd_sleep* pause sigsuspend sigwait* sigtimedwait* "
     "rt_sigsuspend rt_sigtimedwait*"},
    {Nature::kPoll,
     "poll poll_chk ppoll* select select64 newselect pselect* epoll_wait epoll_pwait* accept "
     "accept4 mq_receive "
     "mq_timedreceive* msgrcv io_getevents io_pgetevents*"},
    {Nature::kInput,
     "read read_chk readv pread* recv recv_chk recvfrom* recvmsg recvmmsg* fread* fgets* getline "
     "getdelim"},
    {Nature::kOutput,
     "write writev pwrite* send sendto sendmsg sendmmsg sendfile* fwrite* fflush* fsync fdatasync "
     "sync syncfs sync_file_range* msync "
     "open open64 open_2 openat* creat close fopen* fclose connect splice tee copy_file_range "
     "stat stat64* statx fstat* lstat* newfstatat getdents* rename* unlink* mkdir* truncate* "
     "ftruncate* fallocate* io_submit io_uring_enter mq_send mq_timedsend* msgsnd"},
};

constexpr std::string_view kNoAllocation =
    "memcpy* memmove* memset* memcmp memchr strlen strnlen strcmp strncmp strcasecmp strncasecmp "
    "strcpy* strncpy* stpcpy* strcat* "
    "strncat* strchr strrchr strstr strspn strcspn strpbrk strtol strtoul strtoll strtoull atoi "
    "atol bcmp bzero errno_location ctype_* tolower toupper pthread_mutex_* pthread_rwlock_* "
    "pthread_spin_* pthread_cond_* pthread_barrier_* pthread_self pthread_getspecific sem_wait "
    "sem_trywait sem_timedwait sem_clockwait sem_post clock clock_* time gettimeofday sleep usleep "
    "nanosleep sched_yield sched_getcpu getpid getppid gettid getuid syscall ioctl fcntl* read "
    "read_chk pread pread64 write pwrite pwrite64 open open64 openat close lseek* fsync fdatasync "
    "send* recv* poll ppoll select epoll_* mmap* munmap mprotect madvise rand rand_r random "
    "std::chrono::_V2::steady_clock::now std::chrono::_V2::system_clock::now";

// Each may also end in f or l.
constexpr std::string_view kMathematics =
    "sin cos tan sincos asin acos atan atan2 sinh cosh tanh exp exp2 expm1 log log2 log10 log1p "
    "pow sqrt cbrt hypot fmod remainder floor ceil round lround rint lrint trunc fmin fmax fabs "
    "fma ldexp frexp";

bool is_among(std::string_view name, std::string_view list) {
  return std::ranges::any_of(split(list, ' '), [&](std::string_view word) {
    return word.ends_with('*') ? name.starts_with(word.substr(0, word.size() - 1)) : name == word;
  });
}

// The C library's inner names, such as `___pthread_mutex_lock`, are the outer ones with a prefix.
std::string_view plain_name(std::string_view name) {
  name = symbols::bare_name(name);
  name.remove_prefix(std::min(name.find_first_not_of('_'), name.size()));
  return name;
}

Nature nature_of_event(std::string_view name) {
  if (name == "sched:blocked") return Nature::kBlocking;
  if (name == kPreempted) return Nature::kPreemption;
  if (name == "sched:wakeup") return Nature::kWakeUp;
  if (name == "page_fault") return Nature::kFault;
  if (name.starts_with("irq:") || name.starts_with("softirq:")) return Nature::kInterrupt;
  return name.starts_with("fs:") ? Nature::kOutput : Nature::kWork;
}

}  // namespace

Nature nature_of(const Callee& callee) {
  if (callee.layer == Layer::kKernel) return nature_of_event(callee.name);
  std::string_view name = callee.name;
  // A static program holds the C library. But a `select` or `send_reply` there may be its own.
  if (callee.layer == Layer::kUser && !name.starts_with("__") && !name.starts_with("pthread_")) {
    return Nature::kWork;
  }
  name = plain_name(name);
  for (const auto& [nature, names] : kWaits) {
    if (is_among(name, names)) return nature;
  }
  return Nature::kWork;
}

bool is_kernel_event(std::string_view name) {
  return is_among(name,
                  "page_fault page_alloc sched:blocked sched:preempted sched:wakeup timer:set");
}

bool is_allocator(std::string_view name) {
  return is_among(name, "malloc calloc realloc free aligned_alloc posix_memalign memalign");
}

bool never_allocates(std::string_view name) {
  name = plain_name(name);
  const bool has_suffix = name.ends_with('f') || name.ends_with('l');
  return is_among(name, kNoAllocation) || is_among(name, kMathematics) ||
         (has_suffix && is_among(name.substr(0, name.size() - 1), kMathematics));
}

}  // namespace sonde::analyze
