// Nearly any bytes decode as Thumb, and soon branch somewhere near. So to decode proves nothing.
// What data does not do by chance is to return with the stack as it found it, or to call the very
// entry of a known function.
#include "code/arm/trial.h"

#include <vector>

namespace sonde::code::arm {
namespace {

constexpr size_t kMostSteps = 192;

class Trial {
 public:
  Trial(const Text& text, Place start) : text_(text), start_(start) {}

  Verdict run() {
    paths_.push_back({start_});
    while (!paths_.empty() && steps_ < kMostSteps && verdict_.decodes) {
      Path path = paths_.back();
      paths_.pop_back();
      const uint32_t begin = path.place.address();
      while (++steps_ < kMostSteps && !is_in(seen_, path.place.address()) && step(path)) {
      }
      seen_.push_back({begin, path.place.address() + 1});
    }
    return verdict_;
  }

 private:
  struct Path {
    Place place;
    Frame frame;
    bool called = false;  // So it may have run past a call that never returns.
    bool jumped = false;
  };
  using Spans = std::vector<std::pair<uint32_t, uint32_t>>;

  static bool is_in(const Spans& spans, uint32_t address) {
    return std::ranges::any_of(
        spans, [&](const auto& span) { return span.first <= address && address < span.second; });
  }

  bool refute(const Path& path) {
    if (!path.called) verdict_.decodes = false;
    return false;
  }

  void leave(const Path& path, std::optional<int64_t> depth, bool is_proof) {
    if (depth.value_or(0) == 0) {
      verdict_.proven = verdict_.proven || (is_proof && depth);
    } else if (!path.called) {
      verdict_.borrows = true;
      verdict_.pops_more = verdict_.pops_more || *depth < 0;
    }
  }

  // False at the path's end.
  bool step(Path& path) {
    const uint32_t at = path.place.address();
    if (!text_.read(path.place, unit_) || is_in(literals_, at)) return refute(path);
    const Op& last = unit_.last();
    if (at != start_.address() && text_.has(at, Text::kEntry)) {
      leave(path, path.frame.depth, false);
      return false;
    }
    // Compilers write no such thing, and open no function with a condition.
    if (last.bits == 0 && last.kind != Kind::kStub && last.kind != Kind::kToArm)
      return refute(path);
    if (steps_ == 1 && unit_.all[0].condition != kAlways) verdict_.borrows = true;
    if (path.called && path.frame.saved_lr && is_prologue(last)) return false;

    const Frame before = path.frame;
    for (const Op& op : unit_.ops()) {
      if (op.has_literal()) {
        if (op.target % op.width % 4 != 0 || text_.is_start(op.target)) return refute(path);
        literals_.push_back({op.target, op.target + op.width});
      }
      path.frame.follow(op);
      if (is_prologue(op) && !path.jumped && !path.called) verdict_.makes_frame = true;
    }
    if (path.frame.depth.value_or(0) < 0 ||
        (before.is_bare() && !path.frame.depth && last.writes_to(kSp) && !last.reads_from(kSp))) {
      leave(path, -1, false);
      return false;
    }
    if (!follow_exit(path, before)) return refute(path);
    if (!unit_.falls_through()) return false;
    path.place = place_after(unit_);
    return true;
  }

  // False if it leads where no code can be.
  bool follow_exit(Path& path, const Frame& before) {
    const Op& op = unit_.last();
    if (unit_.links) {
      if (op.kind == Kind::kCall && !text_.may_be_code({op.target})) return false;
      if (op.kind == Kind::kCall && text_.has(op.target, Text::kEntry)) verdict_.proven = true;
      if (!path.frame.saved_lr && !path.called) verdict_.borrows = true;
      path.called = true;
    } else if (op.kind == Kind::kSyscall) {
      path.called = true;
    } else if (op.is_branch()) {
      Path taken = path;
      taken.place = Place::at(op.target, op.thumb);
      taken.jumped = true;
      if (!text_.may_be_code(taken.place)) return false;
      if (op.size == 4 && path.frame.is_bare() && text_.has(op.target, Text::kEntry)) {
        verdict_.proven = true;
      }
      paths_.push_back(taken);
    } else if (op.is_return()) {
      const std::optional<int32_t> pushes = op.pushes();
      const bool pops = op.reads_from(kSp);
      if (pops && !before.saved_lr && !path.called) verdict_.borrows = true;
      const std::optional<int64_t> depth = !op.is_conditional() ? path.frame.depth
                                           : before.depth && pushes && unit_.count == 1
                                               ? std::optional(*before.depth + *pushes)
                                               : std::nullopt;
      leave(path, depth, !pops || before.saved_lr);
    } else if (op.kind == Kind::kStub || op.kind == Kind::kTableBranch ||
               (op.kind == Kind::kExchange && !op.thumb)) {
      verdict_.proven = true;
    }
    return true;
  }

  const Text& text_;
  Place start_;
  Verdict verdict_;
  Unit unit_;
  std::vector<Path> paths_;
  Spans seen_;
  Spans literals_;
  size_t steps_ = 0;
};

}  // namespace

Verdict try_out(const Text& text, Place start) { return Trial(text, start).run(); }

}  // namespace sonde::code::arm
