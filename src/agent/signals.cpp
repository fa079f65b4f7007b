#include "agent/signals.h"

#include <asm/signal.h>

#include "agent/regions.h"
#include "agent/syscall_records.h"

#pragma GCC visibility push(hidden)
extern "C" void sonde_run_handler_probe(uintptr_t, uintptr_t, uintptr_t, uint32_t);
extern "C" void sonde_call_handler_probe(uintptr_t handler, uintptr_t, uintptr_t, uintptr_t);
#pragma GCC visibility pop

namespace sonde::agent {
namespace {

using abi::SignalStep;
using Handler = void (*)(uintptr_t, uintptr_t, uintptr_t);

// How rt_sigaction's structure begins.
struct Action {
  uintptr_t handler;
  uintptr_t flags;
};

constexpr uint32_t kWrappers = 64;       // Every other one is for handlers without SA_SIGINFO.
constexpr uintptr_t kLowestHandler = 2;  // After SIG_DFL and SIG_IGN.
constexpr uintptr_t kCancelSignal = 32;

uintptr_t handlers[kWrappers];
uintptr_t handlers_return_to;

void learn_return_address(uintptr_t /*signal*/, uintptr_t /*info*/, uintptr_t /*context*/) {
  store(handlers_return_to, address_of(__builtin_return_address(0)));
}

[[gnu::noinline]] void record(SignalStep step, uintptr_t stack) {
  if (syscall_board() == nullptr) return;
  append(current_thread(),
         abi::syscall_claim(abi::SyscallPart::kSignal, static_cast<uint32_t>(step), stack));
}

// Mostly a signal comes as a system call returns. That call is then over, whatever the handler
// does.
[[gnu::noinline]] void record_interrupted(const uintptr_t* context, const PendingSyscall& call) {
  constexpr uintptr_t kLongestSyscall = 4;
  const uintptr_t pc = context[kContextPc];
  const Region* code = region_at(pc - kLongestSyscall, abi::kModule | abi::kTracerCode);
  if (code != nullptr && pc <= code->end && code->begin != address_of(&sonde_image) &&
      follows_syscall(at<const uint8_t>(pc), context) && syscall_board() != nullptr) {
    record_exit(current_thread(), context[kContextResult], call.stack);
  }
}

template <uint32_t kWrapper>
void wrap(uintptr_t signal, uintptr_t info, uintptr_t context) {
  if constexpr (kWrapper % 2 != 0 && sizeof(uintptr_t) == 4) {
    // On i386 the registers lie on the stack, as a second argument.
    info = address_of(__builtin_dwarf_cfa()) + sizeof signal;
    context = 0;
  }
  sonde_run_handler_probe(signal, info, context, kWrapper);
}

// A table of addresses would need relocations.
template <uint32_t kFirst = 0, uint32_t kCount = kWrappers>
uintptr_t address_of_wrapper(uint32_t wrapper) {
  if constexpr (kCount == 1) {
    return reinterpret_cast<uintptr_t>(&wrap<kFirst>);
  } else {
    constexpr uint32_t kHalf = kCount / 2;
    return wrapper < kFirst + kHalf ? address_of_wrapper<kFirst, kHalf>(wrapper)
                                    : address_of_wrapper<kFirst + kHalf, kHalf>(wrapper);
  }
}

void unwrap(Action& action) {
  if (action.handler - address_of(&sonde_image) >= sonde_image.code_size) return;
  for (uint32_t wrapper = 0; wrapper < kWrappers; ++wrapper) {
    if (action.handler == address_of_wrapper(wrapper)) action.handler = load(handlers[wrapper]);
  }
}

bool spares_unwinders() {
  const abi::SyscallBoard* board = syscall_board();
  return board != nullptr && (load(board->mode) & abi::SyscallBoard::kSpareUnwinders) != 0;
}

bool may_unwind(uintptr_t signal) {
  return signal == kCancelSignal || signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE ||
         signal == SIGILL;
}

}  // namespace

extern "C" [[gnu::noinline]] void sonde_call_handler(Handler handler, uintptr_t signal,
                                                     uintptr_t info, uintptr_t context) {
  asm volatile("" : "+r"(handler));  // There must be one copy of the call, and it must be no jump.
  handler(signal, info, context);
  asm volatile("");
}

extern "C" void sonde_run_handler(uintptr_t signal, uintptr_t info, uintptr_t context,
                                  uint32_t wrapper) {
  const Thread* interrupted = known_thread();
  const PendingSyscall pending = interrupted != nullptr ? interrupted->syscall : PendingSyscall{};
  // A handler of SIGSYS makes up the result. On a 32-bit CPU, only SA_SIGINFO gives a context.
  if (signal != SIGSYS && (wrapper % 2 == 0 || sizeof(uintptr_t) == 8)) {
    record_interrupted(at<const uintptr_t>(context), pending);
  }
  record(SignalStep::kBegin, address_of(&pending));
  sonde_call_handler_probe(handlers[wrapper], signal, info, context);
  record(wrapper % 2 == 0 ? SignalStep::kReturn : SignalStep::kPlainReturn, address_of(&pending));
  if (Thread* thread = known_thread()) thread->syscall = pending;
}

// The program's own structure is changed for the length of the call.
bool before_sigaction(uintptr_t signal, uintptr_t action, bool may_write) {
  if (action == 0 || syscall_board() == nullptr || (may_unwind(signal) && spares_unwinders())) {
    return true;
  }
  if (!may_write) return false;
  Action& wanted = *at<Action>(action);
  if (wanted.handler < kLowestHandler || failed(wanted.handler)) return true;
  if (load(handlers_return_to) == 0) {
    sonde_call_handler_probe(reinterpret_cast<uintptr_t>(&learn_return_address), 0, 0, 0);
  }
  for (uint32_t wrapper = (wanted.flags & SA_SIGINFO) != 0 ? 0 : 1; wrapper < kWrappers;
       wrapper += 2) {
    replace(handlers[wrapper], 0, wanted.handler);
    if (load(handlers[wrapper]) != wanted.handler) continue;
    wanted.handler = address_of_wrapper(wrapper);
    return true;
  }
  return false;
}

void after_sigaction(uintptr_t action, bool may_write, uintptr_t old_action) {
  if (may_write) unwrap(*at<Action>(action));
  if (old_action != 0) unwrap(*at<Action>(old_action));
}

// Until the patches are there, an unwinder could not pass a wrapper.
void wrap_handlers(uint64_t signals, bool wrap) {
  if (wrap ? syscall_board() == nullptr : load(handlers_return_to) == 0) return;
  for (uintptr_t signal = 1; signals != 0; ++signal, signals >>= 1) {
    if ((signals & 1) == 0 || (wrap && may_unwind(signal))) continue;
    struct {
      Action action;
      uintptr_t restorer;
      uint64_t mask;
    } whole;
    const uintptr_t address = address_of(&whole);
    if (system_call(__NR_rt_sigaction, signal, 0, address, sizeof whole.mask) != 0) continue;
    const uintptr_t handler = load(whole.action.handler);
    unwrap(whole.action);
    if (wrap) before_sigaction(signal, address, true);
    if (whole.action.handler != handler)
      system_call(__NR_rt_sigaction, signal, address, 0, sizeof whole.mask);
  }
}

uint32_t flags_of_handler(uintptr_t return_address) {
  if (return_address == 0 || return_address != load(handlers_return_to)) return 0;
  return abi::kSignal | (spares_unwinders() ? uint32_t{abi::kUntimed} : 0);
}

}  // namespace sonde::agent
