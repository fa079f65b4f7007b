// The calls in one module's code, before any import is resolved.
#pragma once

#include <string>
#include <vector>

#include "callgraph/images.h"
#include "code/cpu.h"

namespace sonde::callgraph {

struct Callee {
  enum class Kind : uint8_t {
    kFunction,  // An index into ModuleCalls::functions.
    kSymbol,    // An index into Linkage::symbols.
    kSyscall,   // Its number.
    kSlot,      // Which slot of a vtable, if it is one.
    kPointer,
  };
  Kind kind = Kind::kPointer;
  uint32_t index = 0;

  auto operator<=>(const Callee&) const = default;
};

struct Call {
  LinkAddress address;
  uint32_t caller = 0;
  Callee callee;
  uint8_t size = 0;
  bool jumps = false;
};

struct ModuleCalls {
  struct Function {
    std::string name;
    LinkAddress entry;
    const binary::Function* listed = nullptr;  // Null if only a call shows that it is there.
    bool hides_syscall = false;
  };
  struct Ifunc {
    uint32_t resolver = 0;
    std::vector<Callee> choices;
  };

  std::vector<Function> functions;
  std::vector<Call> calls;
  std::vector<Ifunc> ifuncs;
  std::vector<Callee> address_taken;
  std::vector<std::vector<Callee>> vtable_slots;
  std::vector<uint32_t> defines;  // For each dynamic symbol, its function or kNone.
};

// Also fills in the image's functions. Several images may be read at once.
ModuleCalls find_calls(Image& image, code::Cpu& cpu);

}  // namespace sonde::callgraph
