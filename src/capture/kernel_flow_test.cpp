#include "capture/kernel_flow.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <protozero/pbf_reader.hpp>

namespace sonde::capture {
namespace {

using kernel::Event;
using kernel::Family;
using enum kernel::Kind;

constexpr RunAddress kTracerMemory{0x7000};
constexpr int kUnused = 700;  // Not a descriptor of this process, so /proc knows nothing of it.

int32_t number_of(std::string_view name) {
  for (int32_t number = 0; number < 500; ++number) {
    if (kernel::syscall_numbered(Machine::kX86_64, number).name == name) return number;
  }
  return -1;
}

class Host : public KernelHost {
 public:
  trace::SiteId site(Layer, std::string_view name, bool, uint32_t,
                     std::optional<RunAddress> instruction) override {
    names.push_back(instruction ? fmt::format("{}@{}", name, instruction->value)
                                : std::string(name));
    return static_cast<trace::SiteId>(names.size() - 1);
  }
  bool locates_faults(uint32_t) override { return locates; }
  bool is_tracer(uint32_t, RunAddress address) override { return address == kTracerMemory; }
  bool is_agent(uint32_t pid, RunAddress address) override { return is_tracer(pid, address); }
  bool may_have_closed(const Event&, int, uint64_t) override { return closed; }

  std::vector<std::string> names;
  bool locates = false;
  bool closed = false;
};

// Each step takes one tick. The result reads "name(children details)", with "@begin-end" on demand.
class Thread {
 public:
  explicit Thread(Host& host) : host_(&host), flow_(host, out_) {}

  Thread& event(Event event) {
    event.time_ns = ++now;
    event.pid = event.tid = static_cast<uint32_t>(getpid());
    flow_.handle(last_ = event, {now});
    return *this;
  }
  // The last event again, from a second listener.
  Thread& echo() {
    ++last_.listener;
    return event(last_);
  }
  Thread& probe(std::string_view name) {
    Event entry{.probed = true, .number = number_ = number_of(name)};
    kernel::describe_entry(entry, std::array<uint64_t, kernel::kTellingArguments>{});
    return flow_.enter_probed(entry, {++now}), *this;
  }
  Thread& operator()(kernel::Kind kind, uint64_t value = 0) {
    return event({.kind = kind, .value = value});
  }
  Thread& enter(std::string_view name, int descriptor = -1, uint32_t second = 0, uint32_t third = 0,
                RunAddress ip = {}) {
    number_ = number_of(name);
    return event({.kind = kSyscallEnter,
                  .number = number_,
                  .descriptor = descriptor,
                  .arguments = {second, third},
                  .value = third,
                  .ip = ip,
                  .syscall = &kernel::syscall_numbered(Machine::kX86_64, number_)});
  }
  Thread& exit(int64_t result, std::string_view name = {}) {
    return event({.kind = kSyscallExit,
                  .number = name.empty() ? number_ : number_of(name),
                  .value = static_cast<uint64_t>(result)});
  }
  Thread& path(std::string_view path) { return flow_.opened(path), *this; }
  Thread& open(std::string_view name, int result, uint32_t flags = 0, int directory = AT_FDCWD) {
    return enter("openat", directory, 0, flags).exit(result).path(name);
  }
  Thread& pause() { return flow_.pause({++now}), *this; }
  Thread& resume() { return flow_.resume({++now}), *this; }
  void born_of(Thread& parent, bool same_process, uint64_t flags) {
    parent.enter("clone3");
    flow_.inherit(parent.flow_, {.pid = 1, .other_pid = same_process ? 1U : 2U});
    parent(kCloned, flags).exit(2);
  }
  KernelFlow& flow() { return flow_; }

  std::string take(bool times = false) {
    flow_.close_all({++now});
    std::string text;
    std::string_view extras = out_.extras();
    uint64_t time = out_.start().value;
    for (size_t i = 0; i < out_.size(); ++i) {
      time += out_.deltas()[i];
      const uint16_t op = out_.ops()[i];
      if (op >= trace::kFirstSiteOp) {
        text += host_->names[op - trace::kFirstSiteOp] + (times ? fmt::format("({} ", time) : "(");
      } else if (op == static_cast<uint16_t>(trace::Op::kExit)) {
        text += times ? fmt::format("{})", time) : ")";
      } else if (op == static_cast<uint16_t>(trace::Op::kSuspend)) {
        text += "...)";
      } else if (op == static_cast<uint16_t>(trace::Op::kResume)) {
        text += host_->names[static_cast<uint8_t>(extras[0])] + "(...";
        extras.remove_prefix(2);
      } else {
        const auto size = static_cast<size_t>(static_cast<uint8_t>(extras[0]));
        if (!times) text += detail(extras.substr(1, size));
        extras.remove_prefix(size + 1);
      }
    }
    out_.clear();
    return text;
  }

  // The name that a call on that descriptor is shown with.
  std::string name_of(int descriptor) {
    take();
    const std::string text = enter("fsync", descriptor).exit(0).take();
    const size_t at = text.find("file=");
    return at == std::string::npos ? "" : text.substr(at + 5, text.size() - at - 6);
  }

  static inline uint64_t now = 0;

 private:
  static std::string detail(std::string_view message) {
    constexpr std::array kLabels = {"",        "result", "fd",    "file", "bytes",
                                    "address", "major",  "pages", "tid",  "name",
                                    "timeout", "text",   "delay"};
    std::string text;
    for (protozero::pbf_reader reader(message.data(), message.size()); reader.next();) {
      text += fmt::format("{}{}=", text.empty() ? "" : " ", kLabels.at(reader.tag()));
      text += reader.wire_type() == protozero::pbf_wire_type::varint
                  ? std::to_string(reader.get_sint64())
                  : reader.get_string();
    }
    return text;
  }

  Host* host_;
  trace::EventBuffer out_{0, {}};
  KernelFlow flow_;
  Event last_;
  int32_t number_ = 0;
};

class KernelFlowTest : public testing::Test {
 protected:
  KernelFlowTest() { Thread::now = 0; }

  Host host_;
  Thread t_{host_};
};

const Event kIrqBegin{.kind = kBegin, .family = Family::kIrq, .name = "irq:disk"};
const Event kIrqEnd{.kind = kEnd, .family = Family::kIrq};

TEST_F(KernelFlowTest, NestsEverythingUnderItsCause) {
  t_.enter("write", kUnused, 0, 9)(kFaultBegin, 64)(kPageAlloc, 1)(kBlocked)(kRunning);
  t_(kMajorFaultEnd).event(kIrqBegin).event(kIrqEnd).exit(-EINTR)(kPreempted)(kRunning);
  EXPECT_FALSE(t_.flow().in_kernel());
  EXPECT_EQ(t_.take(),
            "write(page_fault(page_alloc(pages=1)sched:blocked()address=64 major=1)irq:disk()"
            "result=-4 fd=700 bytes=9)sched:preempted()");
}

TEST_F(KernelFlowTest, CountsCallsAsStraceDoes) {
  EXPECT_EQ(t_(kRunning).exit(0, "clone").take(), "") << "a new thread made no call";
  EXPECT_EQ(t_.enter("pause").exit(-514).enter("rt_sigreturn").exit(-4, "none").take(),
            "pause(...)rt_sigreturn()pause(...result=-4)");
  EXPECT_EQ(t_.exit(-EPERM, "getpid").take(), "getpid(result=-1)") << "seccomp hides the entry";
  EXPECT_EQ(t_.enter("execve")(kExec).exit(0, "munmap").take(), "execve(result=0)");
  EXPECT_EQ(t_.enter("getpid").take(), "getpid()");
  EXPECT_EQ(t_.exit(5).take(), "") << "it was closed early, but is still one call";
  EXPECT_EQ(t_.enter("exit_group")(kPreempted)(kRunning)(kDeath).take(),
            "exit_group(sched:preempted())");
}

TEST_F(KernelFlowTest, AFailedFaultClaimsNoTimeThatIsNotProved) {
  t_(kFaultBegin)(kSignal)(kFaultBegin)(kFaultBegin).enter("getpid")(kFaultBegin).exit(0);
  EXPECT_EQ(t_.take(true),
            "page_fault(1 2)page_fault(3 3)page_fault(4 4)getpid(5 page_fault(6 6)7)");
}

TEST_F(KernelFlowTest, LocatesFaultsOnDemand) {
  host_.locates = true;
  EXPECT_EQ(t_.event({.kind = kFaultBegin, .ip = {42}})(kMinorFaultEnd).take(),
            "page_fault@42(address=0)");
}

TEST_F(KernelFlowTest, RecoversFromLostEvents) {
  t_.open("a", kUnused).take();
  t_.enter("read", kUnused, 0, 1).event(kIrqBegin)(kLost, 9).enter("getpid").event(kIrqEnd).exit(1);
  EXPECT_EQ(t_.take(), "read(irq:disk())getpid(result=1)");
  EXPECT_EQ(t_.name_of(kUnused), "");
}

TEST_F(KernelFlowTest, CountsARestartedCallOnce) {
  EXPECT_EQ(
      t_.enter("pause").exit(-512).enter("rt_sigreturn").exit(0).enter("pause").exit(1).take(),
      "pause(...)rt_sigreturn()pause(...result=1)");
  EXPECT_EQ(t_.enter("nanosleep").exit(-516).enter("restart_syscall").exit(0).take(),
            "nanosleep(...)nanosleep(...result=0)");
  EXPECT_EQ(t_.enter("pause").exit(-512).enter("getpid").exit(1).enter("pause").exit(1).take(),
            "pause(...)getpid(result=1)pause(result=1)")
      << "the handler left by longjmp";
}

TEST_F(KernelFlowTest, ChangesOverFromProbesWithoutATwin) {
  t_.probe("getpid").exit(1);  // The tracepoints began inside this call.
  t_.flow().exit_probed({}, 1, 0, {++Thread::now});
  t_.probe("getuid").enter("futex", -1, 0, 0, kTracerMemory).exit(0).enter("getuid").exit(2);
  EXPECT_TRUE(t_.flow().uses_tracepoints());
  t_.enter("getgid")
      .echo()
      .exit(3)
      .echo()
      .exit(-EPERM, "getsid")
      .echo()
      .exit(-EPERM, "getsid")
      .echo();
  EXPECT_EQ(t_.take(),
            "getpid(result=1)getuid(result=2)getgid(result=3)getsid(result=-1)getsid(result=-1)");
}

TEST_F(KernelFlowTest, HidesTheTracer) {
  t_.enter("getpid").exit(1).take();
  t_.enter("futex", -1, 0, 0, kTracerMemory)(kBlocked)(kRunning).exit(0);
  t_(kFaultBegin, kTracerMemory.value)(kPageAlloc, 1)(kMinorFaultEnd);
  t_.pause().pause().enter("mmap").resume().exit(0)(kFaultBegin).resume()(kMinorFaultEnd);
  EXPECT_EQ(t_.take(true), "tracer(4 7)tracer(8 10)tracer(11 17)");
}

TEST_F(KernelFlowTest, NamesTheOtherPartyOfAWait) {
  const auto name = std::make_shared<const std::string>("other");
  t_(kBlocked).event({.kind = kRunning, .other_tid = 7, .value = 5, .text = name});
  t_.event({.kind = kPreempted, .other_tid = 8, .text = name})(kRunning);
  EXPECT_EQ(t_.take(), "sched:blocked(tid=7 name=other delay=5)sched:preempted(tid=8 name=other)");
}

TEST_F(KernelFlowTest, BooksTheRecordersTurnsAsTheTracers) {
  t_.event({.kind = kBegin, .of_tracer = true, .name = "irq:reschedule"})(kEnd);
  t_.event({.kind = kPreempted, .of_tracer = true})(kPreempted)(kRunning);
  EXPECT_EQ(t_.take(true), "tracer(1 2)tracer(3 4)sched:preempted(4 5)");
}

TEST_F(KernelFlowTest, HidesAStopInsideExecve) {
  t_.enter("execve")(kExec)(kBlocked).pause()(kRunning).exit(0).enter("mmap").exit(0)(kBlocked);
  EXPECT_EQ(t_.resume()(kRunning).take(true), "execve(1 tracer(3 11)11)");
  EXPECT_EQ(t_.enter("execve").pause().exit(0).enter("mmap").exit(7).resume().take(),
            "execve(tracer()result=0)");
}

TEST_F(KernelFlowTest, WaitsForThePathOfAnOpen) {
  t_.enter("openat", AT_FDCWD).exit(-ENOENT)(kPreempted)(kRunning).pause().enter("futex").exit(0);
  EXPECT_TRUE(t_.flow().in_kernel());
  EXPECT_EQ(t_.resume().path("gone").take(),
            "openat(result=-2 file=gone)sched:preempted()tracer()");
  EXPECT_EQ(t_.enter("openat", AT_FDCWD).exit(kUnused).enter("getpid").exit(1).path("late").take(),
            "openat(result=700)getpid(result=1)");
}

TEST_F(KernelFlowTest, FollowsDescriptors) {
  t_.open("/usr", 700, O_CLOEXEC).open("lib", 701, 0, 700).open("x", 702, 0, 799);
  t_.enter("dup", 700).exit(703).enter("dup3", 701, 704, O_CLOEXEC).exit(704);
  t_.enter("fcntl", 701, F_DUPFD).exit(705).enter("fcntl", 701, F_SETFD, FD_CLOEXEC).exit(0);
  EXPECT_EQ(t_.name_of(702), "") << "its folder is unknown";
  EXPECT_EQ(t_.name_of(704), "/usr/lib");
  t_.enter("execve")(kExec).exit(0);
  for (const int gone : {700, 701, 704}) EXPECT_EQ(t_.name_of(gone), "");
  EXPECT_EQ(t_.name_of(703), "/usr");
  EXPECT_EQ(t_.enter("dup2", 799, 703).exit(703).name_of(703), "");
  EXPECT_EQ(t_.name_of(705), "/usr/lib");
  EXPECT_EQ(t_.enter("close_range", 705, UINT32_MAX).exit(0).name_of(705), "");
  EXPECT_EQ(t_.open("a", 700).enter("io_uring_setup").exit(9).name_of(700), "");
}

TEST_F(KernelFlowTest, SharesOrCopiesDescriptorsAsCloneSays) {
  for (const bool thread : {false, true}) {
    for (const bool shares : {false, true}) {
      Thread child(host_);
      child.born_of(t_.open("a", kUnused), thread, shares ? CLONE_FILES : 0);
      EXPECT_EQ(child.name_of(kUnused), "a");
      child.enter("close", kUnused).exit(0);
      EXPECT_EQ(t_.name_of(kUnused), shares ? "" : "a");
    }
  }
}

TEST_F(KernelFlowTest, TrustsProcOnlyWithProof) {
  const int file = open("/dev/null", O_RDONLY);
  host_.closed = true;
  EXPECT_EQ(t_.name_of(file), "");
  host_.closed = false;
  EXPECT_EQ(t_.enter("close", file).exit(0).name_of(file), "/dev/null");

  t_.flow().seed_descriptors(static_cast<uint32_t>(getpid()));
  close(file);
  EXPECT_EQ(t_.enter("execve")(kExec).exit(0).name_of(file), "/dev/null");
}

}  // namespace
}  // namespace sonde::capture
