// The part of Nesting that nearly every record takes, and so most of the recorder's time. It knows
// only calls that return in order, and leaves all else to take().
#include "capture/nesting.h"

namespace sonde::capture {
namespace {

constexpr size_t kBatch = 256;
constexpr auto kExitOp = static_cast<uint16_t>(trace::Op::kExit);
static_assert(uint8_t{Frame::kTail} == abi::kTail);

// The state of one batch, which the compiler keeps in registers. Each method either takes its
// record, or returns false and changes nothing.
struct PlainCalls {
  trace::EventBuffer::Cursor out;
  Frame* top;
  const Frame* bottom;
  const Frame* deepest;
  std::span<const CallSite> sites;

  template <bool kBare>
  [[gnu::always_inline]] void put(uint16_t op, Ticks time) {
    kBare ? out.put_bare(op) : out.put(op, time);
  }

  // Leaves the frame just above `top`.
  template <bool kBare>
  [[gnu::always_inline]] bool leave(uint64_t claim, Ticks time) {
    if (claim != top->exit || top->flags != 0) [[unlikely]] {
      const Frame* jumper = top;
      while (jumper->flags == Frame::kTail) --jumper;
      if (claim != jumper->exit || jumper->flags != 0 || top - jumper > kLongestChain) return false;
      for (; top != jumper; --top) put<kBare>(kExitOp, time);
    }
    put<kBare>(kExitOp, time);
    --top;
    return true;
  }

  template <bool kBare>
  [[gnu::always_inline]] bool enter(uint64_t claim, Ticks time) {
    const uint32_t number = abi::index_of(claim);
    if (number >= sites.size() || top == deepest) return false;
    const CallSite& site = sites[number];
    const StackPointer sp = stack_pointer_of(claim);
    if (site.flags == 0) [[likely]] {
      if (site.op == 0 || top == bottom || top->sp - sp - 1 >= kPlainFrame) return false;
      if (site.caller != top->code && site.caller != 0) return false;
    } else {
      if (site.flags != abi::kTail || top->sp != sp || top->code != site.caller) return false;
      if (site.id == CallSite::kAbsorbed) {
        top->code = site.function;
        return true;
      }
      const Frame* link = top;
      while (link->flags == Frame::kTail && link->code != site.function) --link;
      if (site.op == 0 || link->flags != 0 || link->code == site.function) return false;
    }
    put<kBare>(site.op, time);
    *++top = {exit_of(claim), sp, time, site.id, site.function, site.function, site.flags};
    return true;
  }

  static constexpr ptrdiff_t kLongestChain = 7;
};

}  // namespace

void Nesting::follow(Ring& ring, Ticks limit, SiteTable& sites, size_t most) {
  sites.sampler().is_open() ? follow_plainly<true>(ring, limit, sites, most)
                            : follow_plainly<false>(ring, limit, sites, most);
}

template <bool kSamples>
void Nesting::follow_plainly(Ring& ring, Ticks limit, SiteTable& sites, size_t most) {
  const uint64_t time_mask = time_mask_;
  Ticks last = ring.last_time();
  if (last >= limit) return;
  for (size_t done = 0; done <= most; done += kBatch) {
    const std::span<abi::Record> slots = ring.stretch(kBatch);
    PlainCalls calls{out_->open((PlainCalls::kLongestChain + 1) * slots.size()), &top(),
                     frames_.data(), &frames_.back(), sites.all()};
    uint64_t next_lap = ring.position() + ring.size();
    const uint64_t lap_mark = ring.lap_mark();
    auto slot = slots.begin();
    for (; slot != slots.end(); ++slot, next_lap += sizeof(abi::Record)) {
      __builtin_prefetch(&*slot + 64, 1);
      const auto [claim, ticks] = Ring::read(*slot, lap_mark);
      const abi::Kind kind = abi::kind_of(claim);
      if (kSamples && kind == abi::Kind::kBareExit) {
        if (!calls.leave<true>(claim - abi::kBare, trace::kNoTime)) break;
      } else if (kSamples && kind == abi::Kind::kBareEnter) {
        if (!calls.enter<true>(claim - abi::kBare, trace::kNoTime)) break;
      } else {
        if (Ticks{ticks} - last >= limit - last) break;  // Too late, or too early to be its own.
        const Ticks time{ticks & time_mask};
        if (kind == abi::Kind::kExit) {
          if (!calls.leave<false>(claim, time)) break;
          if (kSamples && calls.top[1].start <= time)
            sites.sampler().saw(abi::index_of(claim), calls.top[1].start, time);
        } else if (kind != abi::Kind::kEnter || !calls.enter<false>(claim, time)) {
          break;
        }
        last = {ticks};
      }
      Ring::free(*slot, next_lap);
    }
    out_->close(calls.out);
    depth_ = static_cast<size_t>(calls.top - frames_.data());
    ring.skip(static_cast<size_t>(slot - slots.begin()), last);
    if (slot != slots.end()) return;
  }
}

}  // namespace sonde::capture
