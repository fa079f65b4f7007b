// Runs the ARMv5 agent and the planner's thunks on a CPU that has nothing newer.
//
// No emulated board has one, and qemu-user has no ptrace. So the guest loads the agent by itself,
// and this test answers its mailbox as a recorder would. The guest's memory lies 4 GB up in QEMU's,
// where every 32-bit fixup comes out the same.

#include <gmock/gmock.h>
#include <spawn.h>
#include <sys/wait.h>

#include <atomic>
#include <map>

#include "base/error.h"
#include "capture/request.h"
#include "patch/planner.h"
#include "symbols/workshop_test.h"

namespace sonde::record {
namespace {

using Order = abi::Order::Kind;

constexpr uint64_t kGuestBase = uint64_t{1} << 32;
constexpr uint64_t kArea = 0x380000;

// The registers are those that agent/arm/head.S names.
constexpr const char* kBoot = R"(
        .arm
        .globl  boot
boot:   ldr     r0, =AGENT
        mov     r1, #0
        mov     r2, #010000     @ SHM_RDONLY
        ldr     r7, =305        @ shmat
        svc     0
        mov     r4, r0
        ldr     r1, =AGENT_SIZE
        mov     r2, #5          @ PROT_READ | PROT_EXEC, since QEMU ignores SHM_EXEC
        mov     r7, #125        @ mprotect
        svc     0
        ldr     r5, =MAILBOX
        ldr     r6, =COOKIE
        ldr     r8, =_start
        bx      r4
        .section .note.GNU-stack, "", %progbits
)";

constexpr const char* kGuest = R"(
#include <csignal>
#include <cstdio>
#include "inject/counter.h"
#define TRACED extern "C" __attribute__((noipa))
int destroyed, handled;
struct Guard { ~Guard() { ++destroyed; } };
TRACED long long live_add(long long a, long long b) { return a + b; }
TRACED int live_fib(int n) { return n < 2 ? n : live_add(live_fib(n - 1), live_fib(n - 2)); }
TRACED void live_throw(int n) { Guard guard; if (n == 0) throw 7; live_throw(n - 1); }
TRACED void live_handler(int) { ++handled; }
int main() {
  int caught = 0;
  try { live_throw(3); } catch (int n) { caught = n; }
  signal(SIGUSR1, live_handler);
  raise(SIGUSR1);
  FILE* out = fopen("result", "w");
  fprintf(out, "%d %d %d %d %d", live_fib(10), caught, destroyed, handled, sonde::inject::counter_is_usable());
}
)";

class Armv5 : public symbols::Workshop, public testing::WithParamInterface<const char*> {
 protected:
  void serve(capture::Request& request, const abi::Plan& plan, const abi::ImageHead& head,
             pid_t guest) {
    if (request.ask == abi::Ask::kCopy) {
      const inject::Memory memory(guest);
      memory.write({kGuestBase + request.values[1]},
                   memory.read_array<uint8_t>({kGuestBase + request.values[0]}, request.values[2]));
    }
    if (request.ask == abi::Ask::kRing) return give_ring(request);  // It has a new thread pointer.
    if (request.ask != abi::Ask::kStart) return request.finish(true);
    request.space->connect({request.values[1]});
    request.order(Order::kMapCode, kArea, plan.area.size());
    request.then([&, guest](uint64_t area) {
      EXPECT_EQ(area, kArea);
      const inject::Memory memory(guest);
      const inject::Placement module{&plan, kGuestBase};
      memory.write({kGuestBase + area},
                   inject::thunks_at(module, {kGuestBase + area}, head, {request.values[0]}));
      const abi::Span code = plan.segments.at(0).span;
      inject::write_patches(memory, {module, module.at_run_time(code)}, {kGuestBase + area});
      request.order(Order::kAddRegion, code.begin, code.end, abi::kModule | abi::kRedirectable);
      request.order(Order::kAddRegion, area, area + plan.area.size(), abi::kTracerCode,
                    area + plan.unwind_index);
      request.order(Order::kReserveSites, 1024);
      ring_ = request.space->rings.take(0);
      ring_->ring.reset(ring_->ring.size());
      give_ring(request);
    });
  }

  void give_ring(capture::Request& request) const {
    request.order(Order::kUseRing, ring_->head.value, ring_->ring.size(), ring_->ring.position());
    request.finish(true);
  }

  // For each function, its entries and its exits.
  std::map<std::string, std::pair<int, int>> count(const patch::Result& planned) {
    std::map<std::string, std::pair<int, int>> counts;
    std::map<uint32_t, std::string> names;
    for (capture::Ring& ring = ring_->ring; ring.peek().claim != 0; ring.consume({1})) {
      const uint64_t claim = ring.peek().claim;
      std::string& name = names[abi::index_of(claim)];
      if (abi::kind_of(claim) == abi::Kind::kEnter) ++counts[name].first;
      if (abi::kind_of(claim) == abi::Kind::kExit) ++counts[name].second;
      if (abi::kind_of(claim) != abi::Kind::kSite) continue;
      for (const abi::Probe& probe : planned.plan.probes) {
        if (kArea + probe.resume == abi::payload_of(claim)) {
          name = planned.functions[probe.function].name;
        }
      }
    }
    std::erase_if(counts, [](const auto& each) { return !each.first.starts_with("live_"); });
    return counts;
  }

  capture::SharedRing* ring_ = nullptr;
};

TEST_P(Armv5, ProbesRunOnAnXscale) {
  const auto image = read_file(SONDE_BUILD "/recorders/armel/src/agent/arm.bin");
  if (!image || !has_tool("qemu-arm")) {
    GTEST_SKIP() << "needs qemu-user and `scripts/build-recorders armel`";
  }
  const inject::Segment doorbell(sizeof(abi::Doorbell));
  const inject::Segment agent(reinterpret_cast<const abi::ImageHead*>(image->data())->size);
  image->copy(agent.at<char>(), image->size());
  abi::ImageHead& head = *agent.at<abi::ImageHead>();
  head.doorbell_segment = doorbell.id();
  head.page_size = abi::kUnit;
  head.uses_kernel_clock = 1;
  size_t ring_bytes = 0;
  const auto space =
      std::make_shared<capture::AddressSpace>(getpid(), "guest", 1 << 20, ring_bytes);

  write("boot.S", kBoot);
  write("guest.cpp", kGuest);
  ASSERT_TRUE(succeeds(
      fmt::format("arm-linux-gnueabi-g++ -std=c++20 -O2 -I{1} -I{1}/inject/arm -DAGENT={2} "
                  "-DAGENT_SIZE={3} -DMAILBOX={4} -DCOOKIE={5} -c {1}/inject/counter.cpp boot.S && "
                  "arm-linux-gnueabi-g++ -std=c++20 -O2 -fno-optimize-sibling-calls -static -e "
                  "boot {0} -I{1} guest.cpp counter.o boot.o",
                  GetParam(), SONDE_SOURCE, agent.id(), head.code_size, space->first_segment.id(),
                  space->first_segment.offer_to(getpid()))));
  const binary::Module module(open_to_read(path("a.out")), "guest");
  const binary::FunctionList functions = binary::find_functions(module);
  const patch::Result planned = patch::plan(
      module, functions,
      {.trace_function = [](const binary::Function& each) { return each.name != "boot"; }});

  std::string command =
      fmt::format("cd {} && exec qemu-arm -cpu pxa270 -B {} a.out", path(""), kGuestBase);
  std::string shell[] = {"sh", "-c"};
  char* const words[] = {shell[0].data(), shell[1].data(), command.data(), nullptr};
  pid_t guest = 0;
  ASSERT_EQ(posix_spawnp(&guest, "sh", nullptr, nullptr, words, environ), 0);
  int status = 0;
  std::optional<capture::Request> request;
  while (waitpid(guest, &status, WNOHANG) == 0) {
    if (std::atomic_ref(space->mailbox().asked[0]).exchange(0) == 0) {
      usleep(1000);
    } else if (space->mailbox().desks[0].ask == abi::Ask::kResults) {
      request->go_on();
    } else {
      serve(request.emplace(space, 0), planned.plan, head, guest);
    }
  }

  ASSERT_EQ(status, 0);
  EXPECT_EQ(read_file(path("result")), "55 7 4 1 0");
  EXPECT_EQ(space->mailbox().dropped, 0U);
  using testing::Pair;
  EXPECT_THAT(
      count(planned),
      testing::ElementsAre(Pair("live_add", Pair(88, 88)), Pair("live_fib", Pair(177, 177)),
                           Pair("live_handler", Pair(1, 1)), Pair("live_throw", Pair(4, 0))));
}

INSTANTIATE_TEST_SUITE_P(States, Armv5, testing::Values("-marm", "-mthumb"));

}  // namespace
}  // namespace sonde::record
