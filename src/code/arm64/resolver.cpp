// Finds the operands that take several instructions.
//
// An address is an adrp, which gives a page, and then an add or a load with the rest. A compiler
// may keep the page in a register for a whole function, so each is followed along every path until
// the register is overwritten. In compiled code all true paths to a use bring the same page, so the
// first to arrive decides. Paths that may not be true, past a call that may never return or through
// a jump table, therefore go last.
#include <algorithm>
#include <cstring>

#include "binary/module.h"
#include "code/arm64/cpu.h"

namespace sonde::code::arm64 {
namespace {

constexpr size_t kNone = SIZE_MAX;
constexpr Register kFirstPreserved = 19;

class Resolver {
 public:
  Resolver(const binary::Module& module, std::span<Instruction> body)
      : module_(module),
        body_(body),
        bytes_(module.bytes_at(body.front().address)),
        marks_(body.size()) {}

  void run(std::vector<LinkAddress>& cases) {
    for (size_t i = 0; i < body_.size(); ++i) survey(i);
    std::ranges::reverse(sure_);
    drain(sure_);
    for (Table& table : tables_) read_table(table, cases);
    while (!doubtful_.empty()) drain(doubtful_);
    // The address of one table may be made in a case of another.
    for (Table& table : tables_) read_table(table, cases);
    for (const size_t branch : indirect_) resolve_branch(branch);
  }

 private:
  struct Marks {
    uint32_t visited = 0;  // A bit for each register.
    uint32_t source = 0;   // Of a branch that leads here: its index plus 1.
  };
  struct Walk {
    size_t at = 0;
    Register holder = 0;
    LinkAddress page;
  };
  struct Table {
    size_t branch = 0;
    std::vector<size_t> cases;
  };

  [[nodiscard]] Word word(size_t i) const {
    return Word::at(bytes_, body_[i].address - body_.front().address);
  }

  // A body that holds data has holes.
  [[nodiscard]] size_t index_of(LinkAddress address) const {
    const uint64_t guess = (address - body_.front().address) / kSize;
    if (guess < body_.size() && body_[guess].address == address) return guess;
    if (address < body_.front().address || address > body_.back().address) return kNone;
    const auto found = std::ranges::lower_bound(body_, address, {}, &Instruction::address);
    return found->address == address ? static_cast<size_t>(found - body_.begin()) : kNone;
  }

  [[nodiscard]] bool only_fallen_into(size_t i) const {
    return i > 0 && marks_[i].source == 0 && body_[i - 1].falls_through() &&
           body_[i - 1].end() == body_[i].address;
  }

  void set(size_t i, Operand operand, LinkAddress target = {}) {
    body_[i].operand = operand;
    body_[i].target = target;
    body_[i].resolved = true;
  }

  void survey(size_t i) {
    const Instruction& in = body_[i];
    if (in.is_jump()) {
      const size_t target = index_of(in.target);
      if (target != kNone) marks_[target].source = static_cast<uint32_t>(i + 1);
    } else if (in.is_indirect()) {
      indirect_.push_back(i);
      if (!in.is_call()) tables_.push_back({i});
    } else if (const Word first = word(i);
               // A linker may turn adrp into adr, for an erratum of the Cortex-A53.
               first.is_adrp() || (first.is_adr() && in.target.value % 4096 == 0)) {
      sure_.push_back({index_of(in.end()), first.rd(), first.computed_at(in.address)});
    }
  }

  void drain(std::vector<Walk>& walks) {
    while (!walks.empty()) {
      Walk walk = walks.back();
      walks.pop_back();
      while (walk.at != kNone && !has(marks_[walk.at].visited, walk.holder)) step(walk, walks);
    }
  }

  void step(Walk& walk, std::vector<Walk>& walks) {
    const size_t i = walk.at;
    const Instruction& in = body_[i];
    const Word user = word(i);
    marks_[i].visited |= 1U << walk.holder;
    if (user.rn() == walk.holder && !in.resolved && walk.holder != kStackPointer) {
      if (user.adds_offset()) set(i, Operand::kAddress, walk.page + user.bits(10, 12));
      if (user.has_scaled_offset()) {
        set(i, user.loads_pointer() ? Operand::kLoad : Operand::kMemory,
            walk.page + user.scaled_offset());
      }
    }
    walk.at = in.falls_through() ? index_of(in.end()) : kNone;
    if (in.is_jump()) {
      walks.push_back({index_of(in.target), walk.holder, walk.page});
    } else if (in.flow == Flow::kIndirectJump) {
      follow_table(i, walk, walks);
    } else if (in.is_call()) {
      // A caller that knows its callee may keep a page in any register but those of a result.
      const bool preserved = walk.holder >= kFirstPreserved && walk.holder != kLink;
      const bool may_end = walk.at != kNone && marks_[walk.at].source != 0;
      if (may_end && preserved) doubtful_.push_back(walk);
      if (may_end || (!preserved && (in.is_indirect() || walk.holder < 2))) walk.at = kNone;
    } else if (user.copies_pointer() && user.rm() == walk.holder) {
      walks.push_back({walk.at, user.rd(), walk.page});
    } else if (has(effects_of(user).writes, walk.holder)) {
      walk.at = kNone;
    }
  }

  void follow_table(size_t branch, Walk walk, std::vector<Walk>& walks) {
    if (&walks == &sure_) {  // No table has been read yet.
      marks_[branch].visited &= ~(1U << walk.holder);
      doubtful_.push_back({branch, walk.holder, walk.page});
      return;
    }
    for (const size_t at : std::ranges::lower_bound(tables_, branch, {}, &Table::branch)->cases) {
      walks.push_back({at, walk.holder, walk.page});
    }
  }

  // The nearest instruction before `user`, by address, that writes the register and is accepted.
  template <typename Accept>
  [[nodiscard]] size_t writer(size_t user, Register holder, size_t reach, Accept accept) const {
    for (size_t i = user; i-- > 0 && user - i <= reach;) {
      if (accept(body_[i]) && has(effects_of(word(i)).writes, holder)) return i;
    }
    return kNone;
  }
  [[nodiscard]] size_t near_writer(size_t user, Register holder) const {
    return writer(user, holder, 32, [](const Instruction&) { return true; });
  }
  [[nodiscard]] size_t address_writer(size_t user, Register holder) const {
    return writer(user, holder, 4096,
                  [](const Instruction& in) { return in.operand == Operand::kAddress; });
  }

  // From the `cmp` and the b.hi or b.ls that guard the load of an entry.
  [[nodiscard]] std::optional<size_t> count_entries(size_t load) const {
    constexpr uint32_t kHigher = 0x54000008;
    size_t guard = load;
    while (only_fallen_into(guard) && !body_[guard - 1].is_jump() && load - guard < 32) --guard;
    const bool is_taken = !only_fallen_into(guard);
    guard = is_taken ? marks_[guard].source : guard;
    if (guard == 0 || !word(--guard).is(0xff00001f, kHigher + (is_taken ? 1 : 0))) return {};
    for (size_t i = guard; only_fallen_into(i) && guard - i < 16; --i) {
      if (word(i - 1).is(0x7fc0001f, 0x7100001f)) return word(i - 1).bits(10, 12) + 1;  // cmp
    }
    return std::nullopt;
  }

  // Knows `br` to `add anchor, entry`, where a load by index gives the entry. Without a guard, the
  // table ends at the first entry that leads out of the body.
  void read_table(Table& table, std::vector<LinkAddress>& cases) {
    constexpr size_t kMostEntries = 1024;
    if (!table.cases.empty()) return;
    const size_t add = near_writer(table.branch, word(table.branch).rn());
    if (add == kNone || !word(add).is(0xffc00000, 0x8b000000)) return;
    const Word sum = word(add);
    const size_t load = near_writer(add, sum.rm());
    if (load == kNone || !word(load).is(0x3f200c00, 0x38200800)) return;
    const size_t anchor = address_writer(add, sum.rn());
    const size_t base = address_writer(load, word(load).rn());
    if (anchor == kNone || base == kNone) return;

    const size_t size = size_t{1} << word(load).bits(30, 2);
    const bool extends = sum.bit(21);
    const bool is_signed = word(load).bit(23) || (extends && sum.bit(15));
    const unsigned unused = 64 - 8 * static_cast<unsigned>(size);
    const Bytes entries = module_.bytes_at(body_[base].target);
    const size_t count =
        std::min(count_entries(load).value_or(kMostEntries), entries.size() / size);
    for (size_t n = 0; n < count; ++n) {
      uint64_t entry = 0;
      std::memcpy(&entry, &entries[n * size], size);
      if (is_signed) entry = static_cast<uint64_t>(static_cast<int64_t>(entry << unused) >> unused);
      const LinkAddress target = body_[anchor].target + (entry << sum.bits(10, extends ? 3 : 6));
      if (target < body_.front().address || target > body_.back().end()) break;
      cases.push_back(target);
      if (const size_t at = index_of(target); at != kNone) {
        table.cases.push_back(at);
        marks_[at].source = static_cast<uint32_t>(table.branch + 1);
      }
    }
    // A label that only anchors a table is no sign of handwork.
    if (!table.cases.empty() && index_of(body_[anchor].target) != kNone)
      set(anchor, Operand::kNone);
  }

  // A branch through a pointer that was only just loaded takes the load's operand, as though it
  // read the slot itself. That is what a PLT does, and a call with -fno-plt.
  void resolve_branch(size_t branch) {
    Register holder = word(branch).rn();
    bool shared = holder >= kFirstPreserved;  // The pointer may have other uses.
    for (size_t i = branch; only_fallen_into(i) && branch - i < 32 && !body_[i - 1].is_call();) {
      const Instruction in = body_[--i];
      const Effects effects = effects_of(word(i));
      if (!has(effects.writes, holder)) {
        shared = shared || has(effects.reads, holder) || in.flow == Flow::kBranch;
      } else if (word(i).copies_pointer()) {
        holder = effects.source;
        shared = shared || holder >= kFirstPreserved;
      } else {
        if (take_operand(branch, i) && !shared) hide_uses(i, branch);
        return;
      }
    }
  }

  bool take_operand(size_t branch, size_t from) {
    const Instruction& in = body_[from];
    const Bytes stored = module_.bytes_at(in.target);
    if (in.operand == Operand::kAddress && !body_[branch].is_call()) {
      set(branch, Operand::kAddress, in.target);
    } else if (in.operand != Operand::kLoad) {
      return false;
    } else if (in.target == body_[branch].end() && stored.size() >= sizeof(LinkAddress) &&
               !module_.position_independent()) {
      LinkAddress target;  // lld's veneer keeps it right after the branch.
      std::memcpy(&target.value, stored.data(), sizeof target.value);
      set(branch, Operand::kAddress, target);
    } else {
      set(branch, Operand::kMemory, in.target);
    }
    return true;
  }

  // A PLT also computes the slot's address, for the loader.
  void hide_uses(size_t load, size_t branch) {
    for (size_t i = load; i < branch; ++i) {
      if (body_[i].resolved && body_[i].target == body_[branch].target) set(i, Operand::kNone);
    }
  }

  const binary::Module& module_;
  std::span<Instruction> body_;
  Bytes bytes_;
  std::vector<Marks> marks_;
  std::vector<Walk> sure_;
  std::vector<Walk> doubtful_;
  std::vector<size_t> indirect_;
  std::vector<Table> tables_;  // One for each indirect jump, by address.
};

}  // namespace

void Cpu::resolve(const binary::Module& module, std::span<Instruction> body,
                  std::vector<LinkAddress>& cases) {
  if (!body.empty()) Resolver(module, body).run(cases);
}

}  // namespace sonde::code::arm64
