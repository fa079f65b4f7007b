// All that the analyses need to know of an instruction set.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/file.h"
#include "base/units.h"

namespace sonde::binary {
class Module;
struct FunctionList;
}  // namespace sonde::binary

namespace sonde::code {

class CodeMap;
struct Survey;

enum class Flow : uint8_t {
  kInvalid,
  kPlain,
  kPushOrPop,
  kFill,         // What assemblers and linkers pad with.
  kLandingMark,  // Where an indirect branch may land, such as endbr64.
  kSyscall,
  kBranch,  // Conditional.
  kCall,
  kIndirectCall,
  kJump,  // From here on, control does not reach the next instruction.
  kIndirectJump,
  kReturn,
  kStop,
};

// What Instruction::target is.
enum class Operand : uint8_t {
  kNone,
  kShortBranch,  // A branch target, in a field too narrow to reach out of the module.
  kNearBranch,   // A branch target.
  kMemory,       // An address relative to the instruction, which it reads or writes.
  kAddress,      // Likewise, which it only computes; or where an indirect branch must lead.
  kLoad,         // Likewise, from which it loads a pointer into a register.
  kStack,        // An offset from the stack pointer, at which it uses a word.
  kFrame,        // Likewise from the frame pointer.
};

struct Instruction {
  LinkAddress address;
  LinkAddress target;
  uint8_t size = 1;
  uint8_t field = 0;  // Where in its bytes the target is encoded.
  Flow flow = Flow::kInvalid;
  Operand operand = Operand::kNone;
  bool resolved = false;  // Its operand does not show in its own bytes; see Cpu::resolve().

  [[nodiscard]] LinkAddress end() const { return address + size; }
  [[nodiscard]] LinkRange range() const { return {address, end()}; }
  [[nodiscard]] bool falls_through() const { return flow != Flow::kInvalid && flow < Flow::kJump; }
  [[nodiscard]] bool is_call() const { return flow == Flow::kCall || flow == Flow::kIndirectCall; }
  [[nodiscard]] bool is_jump() const { return flow == Flow::kJump || flow == Flow::kBranch; }
  [[nodiscard]] bool is_indirect() const {
    return flow == Flow::kIndirectCall || flow == Flow::kIndirectJump;
  }
  [[nodiscard]] bool refers_to_data() const {
    return operand >= Operand::kMemory && operand <= Operand::kLoad;
  }
};

// General registers go by their DWARF numbers.
using Register = uint32_t;
using Registers = uint64_t;  // A bit for each.
inline constexpr Register kNoRegister = 63;
constexpr Registers only(Register one) { return Registers{1} << one; }
constexpr bool has(Registers set, Register one) { return (set >> one & 1) != 0; }

// An address made of a register and a constant.
struct Indirection {
  Register base = kNoRegister;
  int64_t offset = 0;
  bool indexed = false;  // A second register is added.
};

// What an instruction does to the general registers; for a call, not what the callee does.
struct Effects {
  Registers reads = 0;
  Registers writes = 0;                // In whole or in part.
  Registers replaces = 0;              // Nothing of the old value is left.
  Register destination = kNoRegister;  // Of a plain move, also of an address.
  Register source = kNoRegister;       // Of a move between registers, or of an indirect branch.
  bool whole = false;                  // The move is as wide as a pointer.
  std::optional<uint32_t> constant;    // What it moves there.
  std::optional<int32_t> pushes = 0;   // How many bytes the stack grows by, if that is fixed.
  std::optional<Indirection> loads;    // Where a move or an indirect branch gets its pointer.
  std::optional<int64_t> adds;         // A constant, to the one register that it writes.
  // Where it stores the link register or loads it, from the stack pointer that it finds.
  std::optional<int32_t> link_slot;
};

struct Conventions {
  Register stack_pointer = 0;
  Register frame_pointer = 0;
  Register syscall_number = 0;
  Register first_argument = 0;
  Register link_register = kNoRegister;  // Where a call leaves its return address, if not pushed.
  Registers preserved = 0;               // Across a call.
  Registers arguments = 0;
  Registers results = 0;
  int64_t return_slot = 0;        // Of the return address, from the canonical frame address.
  int64_t frame_return_slot = 0;  // Likewise from a frame pointer.
  unsigned longest_instruction = 0;
  unsigned alignment = 1;  // Of instructions.
  bool needs_survey = false;
  uint32_t munmap_number = 0;
  uint32_t exit_number = 0;
};

// Code around a system call that others recognise by its address or its bytes.
struct Fixture {
  enum class Kind : uint8_t { kSignalReturn, kCancellable };
  Kind kind = Kind::kSignalReturn;
  LinkRange range;
};

class Cpu {
 public:
  virtual ~Cpu() = default;

  [[nodiscard]] virtual const Conventions& conventions() const = 0;
  // Hears of the module that it is to decode, before the map has anything in it.
  virtual void study(const CodeMap&) {}
  // If the entries of all jump tables are offsets from one address.
  [[nodiscard]] virtual std::optional<LinkAddress> table_origin() const { return std::nullopt; }

  // Comes first, if the conventions call for it; code/survey.h says why. The CPU owns the result.
  virtual const Survey* survey(const binary::Module&, const binary::FunctionList&) {
    return nullptr;
  }

  // In each, `bytes` start at `address` and end where the code does.
  virtual Instruction decode(Bytes bytes, LinkAddress address) = 0;
  // Appends instructions until the bytes end, or up to and including an invalid one.
  virtual void decode_all(Bytes bytes, LinkAddress address, std::vector<Instruction>& out) = 0;
  [[nodiscard]] virtual Effects effects(Bytes bytes) const = 0;
  // Gives operands to the instructions of a body that finish an address which others began, and
  // appends where its jump tables lead. The instructions are by address.
  virtual void resolve(const binary::Module&, std::span<Instruction>,
                       std::vector<LinkAddress>& /*cases*/) {}

  // With a link register: false if a glance shows that a body only saves and restores it.
  [[nodiscard]] virtual bool may_read_link(Bytes /*body*/) const { return true; }
  // Whether a body has only one half of an exclusive access, which any probe would make fail.
  [[nodiscard]] virtual bool splits_exclusive(Bytes /*body*/) const { return false; }

  // Every place whose bytes would be a system call, if an instruction started there.
  [[nodiscard]] virtual std::vector<LinkAddress> find_syscall_bytes(Bytes bytes,
                                                                    LinkAddress address) const = 0;
  // The same for calls by another convention than the program's, which the probes do not know.
  [[nodiscard]] virtual std::vector<LinkAddress> find_foreign_syscall_bytes(Bytes,
                                                                            LinkAddress) const {
    return {};
  }
  [[nodiscard]] virtual std::optional<Fixture> fixture_at(Bytes bytes, LinkAddress address,
                                                          LinkAddress syscall) const = 0;
  // The number, if the bytes before such a place would load one.
  [[nodiscard]] virtual std::optional<uint32_t> number_before(Bytes before) const = 0;

  // Whether an instruction may hold the constant, a near one or its negation.
  [[nodiscard]] virtual bool may_hold(Bytes bytes, uint32_t constant) const = 0;
  // The absolute address that an instruction may hold, in code that is not position-independent.
  [[nodiscard]] virtual LinkAddress absolute_operand(Bytes instruction) const = 0;
};

// Null for a machine (EM_*) or class that is not supported.
std::unique_ptr<Cpu> make_cpu(uint16_t machine, unsigned word_size);

}  // namespace sonde::code
