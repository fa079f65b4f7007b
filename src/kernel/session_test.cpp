// Records real programs, so most of these need root.
#include "kernel/session.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <map>
#include <thread>

#include "base/error.h"
#include "kernel/parties.h"
#include "kernel/ring.h"

namespace sonde::kernel {
namespace {

constexpr int kPages = 50;
constexpr int kManyCalls = 20'000;

// The traced programs are this one, told what to do by its environment.
[[gnu::constructor]] void act_as_subject() {
  const char* role = getenv("SONDE_TEST_SUBJECT");
  if (role == nullptr) return;
  if (std::string_view(role) == "calls") {
    for (int i = 0; i < kManyCalls; ++i) getppid();
    _exit(0);
  }
  const auto page = static_cast<size_t>(getpagesize());
  auto* memory = static_cast<volatile char*>(
      mmap(nullptr, kPages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  getppid();
  for (size_t i = 0; i < kPages; ++i) memory[i * page] = 1;
  getppid();
  int ends[2];
  if (pipe(ends) != 0) _exit(1);
  std::thread reader([&] {
    pthread_setname_np(pthread_self(), "reader");
    char byte = 0;
    if (read(ends[0], &byte, 1) != 1) _exit(1);
  });
  usleep(100'000);
  if (write(ends[1], "x", 1) != 1) _exit(1);
  reader.join();
  close(ends[1]);
  _exit(0);
}

uint64_t now_ns() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_RAW, &time);
  return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + static_cast<uint64_t>(time.tv_nsec);
}

class SessionTest : public testing::Test {
 protected:
  void start(const char* role, const Options& options = {}) {
    const std::string variable = std::string("SONDE_TEST_SUBJECT=") + role;
    pid_ = fork();
    if (pid_ == 0) {
      raise(SIGSTOP);
      const char* environment[] = {variable.c_str(), nullptr};
      execle("/proc/self/exe", "subject", nullptr, environment);
      _exit(127);
    }
    waitpid(pid_, nullptr, WUNTRACED);
    session_.emplace(pid_, options);
  }

  void run_to_end() {
    kill(pid_, SIGCONT);
    int status = -1;
    waitpid(pid_, &status, 0);
    ended_ = true;
    ASSERT_EQ(status, 0);
  }

  void drain() {
    const uint64_t until = now_ns();
    while (session_->drain(until, events_) < until) {
    }
  }

  void TearDown() override {
    if (pid_ <= 0 || ended_) return;
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  static bool is_call(const Event& event, std::string_view name) {
    return event.kind == Kind::kSyscallEnter && event.syscall->name == name;
  }
  [[nodiscard]] auto find_call(std::string_view name, size_t from = 0) const {
    return std::find_if(events_.begin() + static_cast<ptrdiff_t>(from), events_.end(),
                        [&](const Event& event) { return is_call(event, name); });
  }
  [[nodiscard]] ptrdiff_t count(Kind kind) const {
    return std::ranges::count(events_, kind, &Event::kind);
  }

  pid_t pid_ = 0;
  bool ended_ = false;
  std::optional<Session> session_;
  std::vector<Event> events_;
};

#define SKIP_UNLESS_WHOLE(coverage) \
  if (!(coverage).recorded || !(coverage).remedy.empty()) GTEST_SKIP() << (coverage).reason

TEST_F(SessionTest, SeesWhatAProgramDoes) {
  const uint64_t start_ns = now_ns();
  start("mixed");
  SKIP_UNLESS_WHOLE(session_->syscalls());
  SKIP_UNLESS_WHOLE(session_->kernel());
  run_to_end();
  EXPECT_EQ(session_->drain(start_ns, events_), start_ns);
  EXPECT_TRUE(events_.empty()) << "later events are held back";
  drain();
  EXPECT_EQ(session_->finish(), 0U);
  EXPECT_TRUE(std::ranges::is_sorted(events_, {}, &Event::time_ns));
  EXPECT_EQ(count(Kind::kExec), 1);
  EXPECT_EQ(count(Kind::kBirth), 1);
  EXPECT_EQ(count(Kind::kDeath), 2);
  EXPECT_EQ(count(Kind::kLost), 0);

  const auto first = find_call("getppid");
  ASSERT_NE(first, events_.end());
  EXPECT_NE(first->ip.value, 0U);
  const auto second = find_call("getppid", static_cast<size_t>(first - events_.begin()) + 1);
  std::map<Kind, int> between;
  std::for_each(first, second, [&](const Event& event) { ++between[event.kind]; });
  EXPECT_GE(between[Kind::kFaultBegin], kPages);
  EXPECT_EQ(between[Kind::kFaultBegin],
            between[Kind::kMinorFaultEnd] + between[Kind::kMajorFaultEnd]);
  EXPECT_GE(between[Kind::kPageAlloc], kPages);

  const auto is = [](Kind kind) { return [=](const Event& event) { return event.kind == kind; }; };
  const Event& birth = *std::ranges::find_if(events_, is(Kind::kBirth));
  EXPECT_EQ(birth.tid, static_cast<uint32_t>(pid_));
  EXPECT_EQ(birth.other_pid, birth.pid);
  for (const Event& event : events_) {
    ASSERT_TRUE(event.tid == birth.tid || event.tid == birth.other_tid) << int(event.kind);
  }
  EXPECT_NE(std::ranges::find_if(events_, is(Kind::kCloned))->value & CLONE_FILES, 0U);
  EXPECT_EQ(*std::ranges::find_if(events_, is(Kind::kRename))->text, "reader");

  const auto sleep = find_call("clock_nanosleep");
  const auto write = find_call("write", static_cast<size_t>(sleep - events_.begin()));
  ASSERT_NE(write, events_.end());
  EXPECT_EQ(write->value, 1U);
  EXPECT_TRUE(std::any_of(sleep, write, is(Kind::kBlocked)));
  EXPECT_TRUE(std::any_of(sleep, write, [](const Event& event) {
    return event.kind == Kind::kTimerSet && event.value > 50'000'000 && event.value < 101'000'000;
  }));
  EXPECT_EQ(std::count_if(write, events_.cend(),
                          [&](const Event& event) {
                            return event.kind == Kind::kWakeup && event.tid == birth.tid &&
                                   event.other_tid == birth.other_tid && *event.text == "reader";
                          }),
            1);
}

TEST_F(SessionTest, KnowsOfClosesThatAreNotDrainedYet) {
  start("mixed", {.kernel = false});
  SKIP_UNLESS_WHOLE(session_->syscalls());
  run_to_end();
  EXPECT_TRUE(session_->may_have_closed(static_cast<uint32_t>(pid_), 3, 1));
  drain();
  const Event& write = *find_call("write");
  EXPECT_TRUE(session_->may_have_closed(write.pid, write.descriptor, write.time_ns));
  EXPECT_FALSE(session_->may_have_closed(write.pid, 1, write.time_ns));
}

TEST_F(SessionTest, CountsEveryLostEvent) {
  start("calls", {.kernel = false});
  SKIP_UNLESS_WHOLE(session_->syscalls());
  run_to_end();
  drain();
  ASSERT_EQ(session_->finish(), 0U);
  const auto all = std::ssize(events_);
  EXPECT_GT(all, 2 * kManyCalls);

  events_.clear();
  start("calls", {.kernel = false, .buffer_bytes = 0});
  run_to_end();
  drain();
  uint64_t lost = session_->finish();
  for (const Event& event : events_) lost += event.kind == Kind::kLost ? event.value : 0;
  EXPECT_GT(lost, 0U);
  EXPECT_GT(count(Kind::kLost), 0) << "the start of the gap is marked";
  EXPECT_EQ(std::ssize(events_) - count(Kind::kLost) + static_cast<ptrdiff_t>(lost), all);
}

TEST_F(SessionTest, RecordsATracepointThatTheUserNames) {
  start("mixed");
  SKIP_UNLESS_WHOLE(session_->kernel());
  try {
    const Session misspelt(pid_, {.events = {"sched:sched_proces_exit"}});
    ADD_FAILURE();
  } catch (const Error& error) {
    EXPECT_NE(std::string(error.what()).find("sched:sched_process_exit"), std::string::npos);
  }
  session_.emplace(pid_, Options{Options::Syscalls::kNever, false, {"task:task_rename"}});
  run_to_end();
  drain();
  EXPECT_TRUE(std::ranges::any_of(events_, [](const Event& event) {
    return event.kind == Kind::kPoint && std::string_view(event.name) == "task:task_rename" &&
           event.text->find("newcomm=reader") != std::string::npos;
  }));
}

TEST(Parties, SplitsAPreemptionWhereTheTracerPassesTheCpuOn) {
  Parties parties(1);
  std::vector<Event> out;
  const auto name = std::make_shared<const std::string>("name");
  parties.take({1, 5, 5, Kind::kExec}, 0, out);
  parties.overhear(
      {.time_ns = 2, .pid = 5, .tid = 5, .kind = Kind::kSwitch, .of_tracer = true, .other_tid = 6},
      0, out);
  parties.take({3, 5, 5, Kind::kPreempted}, 0, out);
  for (const uint32_t tid : {6U, 7U}) {
    parties.overhear(
        {.time_ns = tid, .tid = tid, .kind = Kind::kSwitch, .other_tid = tid + 1, .text = name}, 0,
        out);
  }
  ASSERT_EQ(out.size(), 3U) << "a switch between strangers leaves nothing";
  EXPECT_TRUE(out[1].of_tracer);
  EXPECT_EQ(std::tuple(out[2].kind, out[2].time_ns, out[2].tid, out[2].other_tid, out[2].of_tracer),
            std::tuple(Kind::kPreempted, 6U, 5U, 7U, false));
}

TEST(Parties, TellsAPreemptionThatAnOldKernelShowsAsBlocking) {
  Parties parties(1);
  std::vector<Event> out;
  parties.take({1, 5, 5, Kind::kExec}, 0, out);
  for (const uint64_t runnable : {1U, 0U}) {
    parties.overhear({.time_ns = 2, .pid = 5, .tid = 5, .kind = Kind::kSwitch, .value = runnable},
                     0, out);
    parties.take({3, 5, 5, Kind::kBlocked}, 0, out);
    EXPECT_EQ(out.back().kind, runnable != 0 ? Kind::kPreempted : Kind::kBlocked);
  }
}

TEST(Ring, CountsOnWhereA32BitKernelsHeadWraps) {
  const auto size = 2 * static_cast<size_t>(getpagesize());
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  Ring ring{Mapping(start, size)};
  ring.release(0xffff'fff0);
  static_cast<perf_event_mmap_page*>(start)->data_head = 0x10;
  EXPECT_EQ(ring.head(), 0x1'0000'0010U);
}

TEST(Syscalls, AreNamedByCpu) {
  using enum Machine;
  EXPECT_EQ(syscall_numbered(kX86_64, 1).name, "write");
  EXPECT_EQ(syscall_numbered(kArm64, 64).name, "write");
  EXPECT_EQ(syscall_numbered(kI386, 4).name, "write");
  EXPECT_EQ(syscall_numbered(kArm, 0xf0005).name, "set_tls");
  EXPECT_EQ(syscall_numbered(kX86_64, 452).name, "fchmodat2");
  EXPECT_EQ(syscall_numbered(kX86_64, 1000).name, "syscall_0x3e8");
  EXPECT_EQ(syscall_numbered(kArm, 181).value_argument, 2) << "pwrite64";
  EXPECT_EQ(syscall_called(kI386, 102, 3).name, "connect");
  EXPECT_EQ(syscall_called(kI386, 117, 0x10015).name, "shmat");
  EXPECT_EQ(syscall_called(kI386, 117, 7).name, "ipc");
}

TEST(Syscalls, HaveResultsOfTheProgramsWidth) {
  EXPECT_EQ(syscall_result(Machine::kArm, 0xffff'fffe), -2);
  EXPECT_EQ(syscall_result(Machine::kArm, 0xffff'ffff'b6f0'0000), 0xb6f0'0000);
  EXPECT_EQ(syscall_result(Machine::kArm64, 0xffff'fffe), 0xffff'fffe);
}

}  // namespace
}  // namespace sonde::kernel
