// Unwinds the tracer's frames, and shows them to unwinders.
//
// ARM's tables can only pop registers, and a stub's return address is not on the stack. But a table
// may name any routine to do the work. So each region of the tracer has a table of one entry, which
// names this one, and rows in a form of our own.

#include "agent/regions.h"
#include "frame.h"
#include "stubs.h"

namespace sonde::agent {
namespace {

using abi::arm::UnwindIndex;
using abi::arm::UnwindRow;
static_assert(UnwindRow::kNothing == SAVED_NOTHING && UnwindRow::kIpAndLr == SAVED_IP_AND_LR);

constexpr int kFramePointer = 11;
constexpr int kSp = 13;
constexpr int kLr = 14;
constexpr int kPc = 15;
constexpr int kContinueUnwind = 8;
// No table covers it, so an unwinder takes it for the end of the stack.
constexpr uintptr_t kNowhere = 4;

// The registers of the frame in hand. _Unwind_VRS_Set would serve, but static links hide it.
class Context {
 public:
  explicit Context(uintptr_t* words) : words_(words) {}

  [[nodiscard]] uintptr_t get(int number) const {
    return is_libgcc() ? words_[1 + number] : call(kGetRegister, number);
  }
  void set(int number, uintptr_t value) {
    if (is_libgcc()) {
      words_[1 + number] = value;
      return;
    }
    call(kSetRegister, number, value);
    if (number == kPc) call(kLookUpFrame, true);
  }

 private:
  // Places in the table of virtual functions of LLVM's AbstractUnwindCursor.
  enum Method { kGetRegister = 3, kSetRegister = 4, kLookUpFrame = 13 };

  // Its context opens with a few flags, among ones or zeros. LLVM's opens with a pointer.
  [[nodiscard]] bool is_libgcc() const { return words_[0] + 256 < 512; }

  uintptr_t call(Method method, uintptr_t a, uintptr_t b = 0) const {
    return at<uintptr_t (*)(uintptr_t*, uintptr_t, uintptr_t)>(words_[0])[method](words_, a, b);
  }

  uintptr_t* words_;
};

uintptr_t leave_stubs(Context& context, const Region& region, uintptr_t pc) {
  if (pc - region.begin < kStubsHeadSize) return at<const Site>(context.get(kLr))->return_address;
  // At its first instruction, the thunk's two words are still on the stack.
  if (pc % kStubSize == 0) context.set(kSp, context.get(kSp) + 8);
  return at<const Stub>(pc - pc % kStubSize)->site->return_address;
}

uintptr_t leave_by(const UnwindRow& row, Context& context) {
  const uintptr_t sp = context.get((row.saved & SAVED_BY_R11) != 0 ? kFramePointer : kSp);
  const auto* stack = at<const uintptr_t>(sp);
  uintptr_t lr = context.get(kLr);
  if ((row.saved & SAVED_IP_AND_LR) != 0) lr = stack[1];
  if ((row.saved & SAVED_FRAME) != 0) {
    for (int number = 4; number <= kFramePointer; ++number) context.set(number, stack[number]);
    lr = stack[FRAME_RETURN / sizeof *stack];
  }
  if ((row.saved & SAVED_SITE) != 0) lr = at<const Site>(lr)->return_address;
  context.set(kSp, sp + row.pushed);
  context.set(kLr, lr);
  return row.original != 0 ? row.original : lr;
}

// Restores all but the program counter, which it returns.
uintptr_t leave(Context& context) {
  const uintptr_t pc = code_address(context.get(kPc));
  const Region* region = region_at(pc, abi::kTracerCode);
  if (region == nullptr) return kNowhere;  // A static program asks about any high address.
  const auto* index = at<const UnwindIndex>(region->unwind_index);
  if (index->rows == 0) return leave_stubs(context, *region, pc);

  const auto* rows = at<const UnwindRow>(address_of(index + 1));
  uint32_t before = 0;
  for (uint32_t after = index->rows; before < after;) {
    const uint32_t middle = (before + after) / 2;
    if (rows[middle].offset <= pc - region->begin) {
      before = middle + 1;
    } else {
      after = middle;
    }
  }
  return before == 0 ? kNowhere : leave_by(rows[before - 1], context);
}

}  // namespace

uintptr_t frame_address(uintptr_t (* /*getter*/)(void*), void* context) {
  return code_address(Context(static_cast<uintptr_t*>(context)).get(kPc));
}

extern "C" int sonde_personality(uint32_t /*state*/, void* /*exception*/, uintptr_t* words) {
  Context context(words);
  context.set(kPc, leave(context));
  return kContinueUnwind;
}

extern "C" uintptr_t sonde_find_exidx(uintptr_t address, int* count, uintptr_t /*unused*/,
                                      uintptr_t (*original)(uintptr_t, int*)) {
  const Region* region = region_at(address, abi::kTracerCode);
  if (region == nullptr) return original(address, count);
  *count = 1;
  return region->unwind_index;
}

}  // namespace sonde::agent
