// Every inlined copy in a module, with the code that it became.
#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/units.h"
#include "symbols/source_position.h"

namespace sonde::symbols {

struct InlineCopies {
  struct Function {
    std::string name;
    SourcePosition declared;
    std::optional<LinkAddress> entry;  // Of its code, if it has some of its own too.
  };
  struct Copy {
    uint32_t function = 0;
    LinkAddress holder;  // An address in the real function that holds it.
    std::optional<uint32_t> outer;
    SourcePosition call;
    std::vector<LinkRange> ranges;  // At least one.
  };

  std::vector<Function> functions;  // One that several units have is here once.
  std::vector<Copy> copies;         // Outer ones first.
};

// Leaves out wrappers that ask to be seen as their caller's code, like a fortified memcpy.
InlineCopies read_inline_copies(Dwarf* dwarf);

}  // namespace sonde::symbols
