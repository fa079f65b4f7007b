// Applies plans to the test's own process, with entrances that only count, and runs the result.
#include <dlfcn.h>
#include <gtest/gtest.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <stdexcept>

#include "abi/thunk.h"
#include "base/error.h"
#include "patch/planner.h"

asm(R"(
.macro fn name, align=16
  .balign \align
  .globl live_\name
  .type live_\name, @function
live_\name:
  .cfi_startproc
.endm
.macro endfn name
  .cfi_endproc
  .size live_\name, . - live_\name
.endm
.macro pushed size
  .cfi_adjust_cfa_offset \size
.endm
.macro filler count
  .rept \count; inc %eax; dec %eax; .endr
.endm
.pushsection .text

fn padded; lea 1(%rdi), %eax; ret; endfn padded
fn marked; endbr64; lea 2(%rdi), %eax; ret; endfn marked
fn loop_to_0; 1: mov %edi, %eax; shr %edi; test $1, %al; jz 1b; ret; endfn loop_to_0
fn loop_to_2; xor %eax, %eax; 1: add %edi, %eax; dec %edi; jnz 1b; ret; endfn loop_to_2
fn far_loop; xor %eax, %eax; 1: add %edi, %eax; filler 60; dec %edi; jnz 1b; ret; endfn far_loop
fn loop_with_call
  1: push %rdi; pushed 8; filler 2; call live_padded; pop %rdi; pushed -8; dec %edi; jnz 1b; ret
endfn loop_with_call
fn counted_loop; mov %edi, %ecx; jrcxz 2f; xor %eax, %eax; 1: add $3, %eax; loop 1b; 2: ret
endfn counted_loop
fn into_other; xor %eax, %eax; add $7, %eax; jmp live_entered + 2; endfn into_other
fn entered; xor %eax, %eax; add %edi, %eax; add %edi, %eax; ret; endfn entered
fn table_to_2
  xor %eax, %eax
  1: inc %eax; dec %edi; setz %cl; movzbl %cl, %ecx
  lea 3f(%rip), %rdx; movslq (%rdx,%rcx,4), %rcx; add %rdx, %rcx; jmp *%rcx
  2: ret
  .pushsection .rodata; .balign 4; 3: .long 1b - 3b, 2b - 3b; .popsection
endfn table_to_2
fn relative; cmpl $41, live_datum(%rip); sete %al; movzbl %al, %eax; ret; endfn relative
fn data_inside
  jmp 2f; 1: .byte 0xb8, 57, 0, 0, 0, 0x0f, 0x05, 0xeb, 0xf5
  2: mov 1b(%rip), %eax; add 1b + 4(%rip), %eax; add 1b + 5(%rip), %eax; ret
endfn data_inside

# Each gives the distance from its own start to the return address that its callee saw.
fn where; mov (%rsp), %rax; ret; endfn where
.macro distance name
  lea live_\name(%rip), %rcx; sub %rcx, %rax; pop %rcx; pushed -8; ret
.endm
fn call_at_1; push %rax; pushed 8; call live_where; distance call_at_1; endfn call_at_1
fn call_at_4; sub $8, %rsp; pushed 8; call live_where; distance call_at_4; endfn call_at_4
fn call_at_0; call live_where; push %rax; pushed 8; distance call_at_0; endfn call_at_0
fn call_by_memory
  push %rax; pushed 8; call *live_where_pointer(%rip); distance call_by_memory
endfn call_by_memory
fn call_back; push %rax; pushed 8; call *%rsi; pop %rcx; pushed -8; ret; endfn call_back

fn import_jump; jmp *abs@GOTPCREL(%rip); endfn import_jump
fn import_call; push %rax; pushed 8; call *abs@GOTPCREL(%rip); pop %rcx; pushed -8; ret
endfn import_call
fn import_hoisted
  push %rbx; pushed 8; .cfi_offset %rbx, -16; filler 2
  mov abs@GOTPCREL(%rip), %rbx; call *%rbx; mov %eax, %edi; call *%rbx
  pop %rbx; pushed -8; .cfi_restore %rbx; ret
endfn import_hoisted
fn import_address; filler 2; mov abs@GOTPCREL(%rip), %rax; ret; endfn import_address

fn syscall_in_place
  filler 2; mov $39, %eax; syscall; jmp 1f; nop; 1: mov %eax, live_pid(%rip); xor %eax, %eax; ret
endfn syscall_in_place
fn syscall_retried
  filler 2; mov $39, %eax; 1: syscall; mov %eax, live_pid(%rip); mov $39, %eax; dec %edi; jnz 1b; ret
endfn syscall_retried
fn syscall_keeps_state
  filler 2; movl $5, -8(%rsp); stc; mov $39, %eax; syscall; mov -8(%rsp), %eax; adc $0, %eax; ret
endfn syscall_keeps_state

fn before_pack; mov %edi, %eax; filler 12; ret; endfn before_pack
fn one_byte_by_pointer, 1; ret; endfn one_byte_by_pointer
fn after_one_byte, 1; mov %edi, %eax; filler 12; ret; endfn after_one_byte
fn one_byte, 1; ret; endfn one_byte
fn two_bytes, 1; .byte 0xeb, 3; endfn two_bytes
fn three_bytes, 1; mov %edi, %eax; ret; endfn three_bytes
fn four_bytes, 1; lea 1(%rdi), %eax; ret; endfn four_bytes
fn calls_one_byte, 1; push %rax; pushed 8; filler 4; call live_one_byte
  lea live_one_byte(%rip), %rax; call *%rax; pop %rcx; pushed -8
  mov %edi, %eax; ret
endfn calls_one_byte

fn only_calls; .rept 8; call live_padded; .endr; ud2; endfn only_calls
fn one_byte_after_calls, 1; ret; endfn one_byte_after_calls
fn prefixed, 1; mov %edi, %eax; filler 24; ret; endfn prefixed

fn pushes_and_jumps; push %rdi; pushed 8; jmp live_pops; endfn pushes_and_jumps
fn pops; pushed 8; pop %rax; pushed -8; ret; endfn pops
fn pushes_undescribed; push %rdi; jmp live_pops_undescribed; endfn pushes_undescribed
fn pops_undescribed; pop %rax; ret; endfn pops_undescribed

# The entrances.
.globl count_call, count_before, count_after, count_wrapped
count_call:
  mov %rax, -16(%rsp); mov %rcx, -24(%rsp); mov %r11, -32(%rsp)
  mov live_counts(%rip), %rax; mov %r11d, %ecx; and $0xfffff, %ecx
  lea (%rax,%rcx,4), %rax; mov (%rax), %ecx; lea 1(%rcx), %ecx; mov %ecx, (%rax)
  mov -16(%rsp), %rax; mov -24(%rsp), %rcx; mov -8(%rsp), %r11; jmp *-32(%rsp)
count_before:
  pushf; incl live_before(%rip); popf; ret
count_after:
  pushf; incl live_after(%rip); mov %ecx, live_number(%rip); popf; ret
count_wrapped:
  incl live_wrapped(%rip); jmp *%rcx
.popsection

.pushsection .data
.balign 8
.globl live_counts, live_before, live_after, live_number, live_wrapped, live_pid
live_counts: .quad 0
live_where_pointer: .quad live_where
.quad live_one_byte_by_pointer, live_one_byte_after_calls
live_datum: .long 41
live_before: .long 0
live_after: .long 0
live_number: .long 0
live_wrapped: .long 0
live_pid: .long 0
.popsection
)");

extern "C" {
extern uint32_t* live_counts;  // By the low bits of a probe's `resume`.
extern volatile int live_before, live_after, live_number, live_wrapped, live_pid;
extern const char count_call[], count_before[], count_after[], count_wrapped[];
void __register_frame(void* table);  // NOLINT(bugprone-reserved-identifier): libgcc's.
}

namespace sonde::patch {
namespace {

constexpr size_t kCounters = 1 << 20;

// A loaded module with its plan applied, for the rest of the process's life.
class Patched {
 public:
  Patched(const std::string& path, const void* inside, const Options& options)
      : module_(open_to_read(path), path),
        functions_(binary::find_functions(module_)),
        result_(plan(module_, functions_, options)) {
    Dl_info info;
    link_map* map = nullptr;
    dladdr1(inside, &info, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP);
    bias_ = map->l_addr;
    if (live_counts == nullptr) live_counts = new uint32_t[kCounters]();
    map_area();
    write_patches();
  }

  [[nodiscard]] const Result& result() const { return result_; }
  [[nodiscard]] bool in_area(uintptr_t address) const {
    return address - area_ < result_.plan.area.size();
  }
  [[nodiscard]] uintptr_t address_of(std::string_view name) const {
    return bias_ + outcome(name).address.value;
  }

  [[nodiscard]] const Outcome& outcome(std::string_view name) const {
    const auto found = std::ranges::find(result_.functions, name, &Outcome::name);
    if (found == result_.functions.end()) fail("no function is named {}", name);
    return *found;
  }

  // Since it was last asked.
  [[nodiscard]] uint32_t calls(std::string_view name) const {
    uint32_t count = 0;
    for (const abi::Probe& probe : result_.plan.probes) {
      if (result_.functions[probe.function].name != name) continue;
      count += std::exchange(live_counts[(area_ + probe.resume) % kCounters], 0);
    }
    return count;
  }

 private:
  static uint8_t* pointer(uintptr_t address) {
    return reinterpret_cast<uint8_t*>(address);  // NOLINT(performance-no-int-to-ptr)
  }

  void fix(uint8_t* bytes, const std::vector<abi::Fixup>& fixups) const {
    for (const abi::Fixup fixup : fixups) abi::complete(bytes, fixup, bias_, area_);
  }

  void map_area() {
    const abi::Plan& plan = result_.plan;
    area_ = round_down(bias_ + plan.segments.back().span.end, kCounters);
    do {
      area_ += 16 * kCounters * (bias_ == 0 ? 1 : -1);
    } while (mmap(pointer(area_), plan.area.size(), PROT_READ | PROT_WRITE | PROT_EXEC,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == MAP_FAILED);
    uint8_t* area = pointer(area_);
    std::ranges::copy(plan.area, area);
    fix(area, plan.area_fixups);
    const std::array<const char*, abi::kEntrances> entrances = {
        count_call, count_before, count_after, count_wrapped, count_wrapped, count_wrapped};
    std::memcpy(area, entrances.data(), sizeof entrances);
    int32_t to_table = 0;
    std::memcpy(&to_table, area + plan.unwind_index + 4, sizeof to_table);
    __register_frame(area + plan.unwind_index + 4 + to_table);
  }

  void write_patches() {
    const abi::Plan& plan = result_.plan;
    std::vector<uint8_t> bytes = plan.patch_bytes;
    fix(bytes.data(), plan.patch_fixups);
    for (const abi::Segment& segment : plan.segments) {
      const uint64_t begin = round_down(bias_ + segment.span.begin, 4096);
      if (segment.executable && mprotect(pointer(begin), bias_ + segment.span.end - begin,
                                         PROT_READ | PROT_WRITE | PROT_EXEC) != 0) {
        fail_errno("cannot make the code writable");
      }
    }
    for (const abi::Patch& patch : plan.patches) {
      // Not by memcpy(), which may be half patched.
      volatile uint8_t* to = pointer(bias_ + patch.address);
      for (uint32_t i = 0; i < patch.size; ++i) to[i] = bytes[patch.offset + i];
    }
  }

  binary::Module module_;
  binary::FunctionList functions_;
  Result result_;
  uintptr_t bias_ = 0;
  uintptr_t area_ = 0;
};

const Patched& program() {
  static const auto* const patched =
      new Patched("/proc/self/exe", count_call,
                  {.trace_function =
                       [](const binary::Function& each) { return each.name.starts_with("live_"); },
                   .trace_import = [](std::string_view name) { return name == "abs"; },
                   .probe_syscall =
                       [](std::optional<std::string_view> name) {
                         return name == "getpid" || name == "fork" ? SyscallProbes::kBeforeAndAfter
                                                                   : SyscallProbes::kNone;
                       }});
  return *patched;
}

using Callback = void (*)();
using Fixture = int (*)(int, Callback);

Fixture fixture(std::string_view name) {
  return reinterpret_cast<Fixture>(  // NOLINT(performance-no-int-to-ptr)
      program().address_of("live_" + std::string(name)));
}

uint32_t calls(std::string_view name) { return program().calls("live_" + std::string(name)); }

void nothing() {}

struct Case {
  std::string_view name;
  int argument = 0;
  int result = 0;
};

constexpr auto kCases = std::to_array<Case>({
    {"padded", 1, 2},
    {"marked", 1, 3},
    {"loop_to_0", 40, 5},
    {"loop_to_2", 4, 10},
    {"far_loop", 4, 10},
    {"loop_with_call", 3, 2},
    {"counted_loop", 4, 12},
    {"into_other", 2, 11},
    {"entered", 2, 4},
    {"table_to_2", 6, 6},
    {"relative", 0, 1},
    {"data_inside", 0, 0x39b8 + static_cast<int>(0xeb050f00U + 0xf5eb050fU)},
    {"call_at_0", 0, 5},
    {"call_at_1", 0, 6},
    {"call_at_4", 0, 9},
    {"call_by_memory", 0, 7},
    {"import_jump", -3, 3},
    {"import_call", -3, 3},
    {"import_hoisted", -3, 3},
    {"syscall_in_place", 0, 0},
    {"syscall_retried", 3, SYS_getpid},
    {"syscall_keeps_state", 0, 6},
    {"before_pack", 7, 7},
    {"after_one_byte", 7, 7},
    {"prefixed", 7, 7},
    {"two_bytes", 7, 8},
    {"three_bytes", 7, 7},
    {"four_bytes", 7, 8},
    {"calls_one_byte", 7, 7},
    {"pushes_and_jumps", 7, 7},
});

TEST(Live, EachCallIsCountedOnceAndGivesItsResult) {
  for (const Case& each : kCases) {
    const Fixture function = fixture(each.name);
    calls(each.name);
    EXPECT_EQ(function(each.argument, nothing), each.result) << each.name;
    EXPECT_EQ(calls(each.name), 1) << each.name;
  }
}

TEST(Live, CountsFunctionsOfOneByte) {
  calls("one_byte");
  fixture("calls_one_byte")(0, nothing);
  EXPECT_EQ(calls("one_byte"), 2);
  for (const char* name : {"one_byte_by_pointer", "one_byte_after_calls"}) {
    fixture(name)(0, nothing);
    EXPECT_EQ(calls(name), 1) << name;
  }
}

TEST(Live, KeepsLandingMarks) {
  EXPECT_EQ(std::memcmp(reinterpret_cast<void*>(fixture("marked")), "\xf3\x0f\x1e\xfa", 4), 0);
}

TEST(Live, SparesWhatIsNotEnteredByACall) {
  for (const char* name : {"live_pops", "live_pops_undescribed"}) {
    EXPECT_EQ(program().outcome(name).state, Outcome::State::kSkipped) << name;
  }
  EXPECT_EQ(fixture("pushes_undescribed")(7, nothing), 7);
  EXPECT_FALSE(program().outcome("live_where").reason.empty());
  EXPECT_TRUE(program().outcome("live_call_at_1").reason.empty());
}

TEST(Live, CountsImportsAndKeepsTheirAddresses) {
  std::ignore = program().calls("abs");
  for (const char* name : {"import_jump", "import_call", "import_hoisted"}) {
    fixture(name)(0, nothing);
  }
  EXPECT_EQ(program().calls("abs"), 4);
  const auto address = reinterpret_cast<uintptr_t>(dlsym(RTLD_DEFAULT, "abs"));
  EXPECT_EQ(fixture("import_address")(0, nothing), static_cast<int>(address));
  EXPECT_EQ(program().result().escaped_imports, std::vector<std::string_view>{"abs"});
}

TEST(Live, ProbesEachPassOfASystemCall) {
  const Fixture retried = fixture("syscall_retried");
  live_before = 0;
  live_after = 0;
  retried(3, nothing);
  EXPECT_EQ(+live_before, 3);
  EXPECT_EQ(+live_after, 3);
  EXPECT_EQ(+live_number, SYS_getpid);
  EXPECT_EQ(+live_pid, getpid());
}

TEST(Live, AnExceptionPassesAMovedCall) {
  EXPECT_THROW(fixture("call_back")(0, [] { throw std::range_error("thrown"); }), std::range_error);
}

// Single steps, and at each instruction in the area unwinds as far as the stepper.
struct Steps {
  uintptr_t stepper = 0;
  int in_area = 0;
  int unwound = 0;
  int syscalls_in_module = 0;
} steps;

void on_step(int /*signal*/, siginfo_t* /*info*/, void* context) {
  const auto at =
      static_cast<uintptr_t>(static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_RIP]);
  if (!program().in_area(at)) {
    const auto* bytes = reinterpret_cast<const char*>(at);  // NOLINT(performance-no-int-to-ptr)
    if (std::memcmp(bytes, "\x0f\x05", 2) == 0) ++steps.syscalls_in_module;
    return;
  }
  ++steps.in_area;
  _Unwind_Backtrace(
      [](_Unwind_Context* frame, void* /*unused*/) {
        if (_Unwind_GetRegionStart(frame) != steps.stepper) return _URC_NO_REASON;
        ++steps.unwound;
        return _URC_END_OF_STACK;
      },
      nullptr);
}

[[gnu::noinline]] void step_through(Fixture function, int argument) {
  asm volatile("pushf; orl $0x100, (%%rsp); popf" ::: "memory", "cc");
  function(argument, nothing);
  asm volatile("pushf; andl $~0x100, (%%rsp); popf" ::: "memory", "cc");
}

TEST(Live, EveryInstructionOfAThunkUnwinds) {
  struct sigaction action {};
  action.sa_sigaction = on_step;
  action.sa_flags = SA_SIGINFO;
  ASSERT_EQ(sigaction(SIGTRAP, &action, nullptr), 0);
  void (*volatile stepper)(Fixture, int) = step_through;
  for (const Case& each : kCases) {
    steps = {.stepper = reinterpret_cast<uintptr_t>(step_through)};
    stepper(fixture(each.name), each.argument);
    EXPECT_GE(steps.in_area, 4) << each.name;
    EXPECT_EQ(steps.unwound, steps.in_area) << each.name;
    if (each.name.starts_with("syscall_")) {
      EXPECT_GT(steps.syscalls_in_module, 0) << each.name;
    }
  }
}

// Gives 0 if all is well.
int run_patched_libc() {
  Dl_info libc;
  void* inside = dlsym(dlopen("libc.so.6", RTLD_NOW), "getpid");
  dladdr(inside, &libc);
  const Patched patched(libc.dli_fname, inside,
                        {.trace_function = [](const binary::Function&) { return true; },
                         .trace_import = [](std::string_view) { return true; },
                         .probe_syscall = [](auto) { return SyscallProbes::kBeforeAndAfter; }});
  live_before = 0;
  live_wrapped = 0;
  std::array<char, 32> text{};
  if (std::snprintf(text.data(), text.size(), "%.2f %d", 1.5, getpid() > 0) < 0) return 1;
  if (std::string_view(text.data()) != "1.50 1" || patched.calls("getpid") != 1) return 2;
  if (live_before != 1) return 3;
  dl_iterate_phdr([](dl_phdr_info*, size_t, void*) { return 1; }, nullptr);
  if (live_wrapped == 0 || patched.calls("dl_iterate_phdr") == 0) return 4;
  const pid_t child = fork();
  if (child == 0) _exit(9);
  int status = 0;
  return waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 9 ? 0 : 5;
}

TEST(Live, TheCLibraryRunsWithEveryProbe) {
  EXPECT_EXIT(_exit(run_patched_libc()), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace sonde::patch
