// Weighs the evidence that code, and a function, starts at a place. It changes nothing.
#pragma once

#include "code/arm/text.h"

namespace sonde::code::arm {

// How far a path has come from its function's entry.
struct Frame {
  std::optional<int64_t> depth = 0;  // Bytes pushed.
  bool saved_lr = false;

  void follow(const Op& op) {
    if (!op.writes_to(kSp) && op.kind != Kind::kStore) return;
    if (op.is_conditional() && op.writes_to(kPc)) return;  // Not on the path that goes on.
    const std::optional<int32_t> pushes = op.pushes();
    depth = depth && pushes && (*pushes == 0 || !op.is_conditional())
                ? std::optional(*depth + *pushes)
                : std::nullopt;
    if ((op.data >> kLr & 1) != 0 && op.rn == kSp) {
      saved_lr = op.kind == Kind::kStore || (saved_lr && op.is_conditional());
    }
  }
  [[nodiscard]] bool is_bare() const { return depth == 0; }
};

inline bool is_prologue(const Op& op) {
  return op.kind == Kind::kStore && op.rn == kSp && op.writeback < 0 && (op.data >> kLr & 1) != 0 &&
         !op.is_conditional();
}

struct Verdict {
  bool decodes = true;       // Every path agrees with what is known.
  bool proven = false;       // It does something that data is most unlikely to mimic.
  bool borrows = false;      // It uses a frame that it did not make.
  bool pops_more = false;    // In particular, it takes more from the stack than it put there.
  bool makes_frame = false;  // Before any jump.

  [[nodiscard]] bool is_function() const { return decodes && proven && !borrows; }
};

Verdict try_out(const Text& text, Place start);

}  // namespace sonde::code::arm
