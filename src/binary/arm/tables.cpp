#include "binary/arm/tables.h"

#include <gelf.h>

#include <algorithm>

#include "binary/dwarf_cursor.h"

namespace sonde::binary::arm {
namespace {

constexpr uint32_t kCannotUnwind = 1;
constexpr uint32_t kCompact = 1U << 31;  // The word holds unwind instructions, not an offset.

LinkAddress plus_31_bits(LinkAddress place, uint32_t word) {
  return {static_cast<uint32_t>(place.value + (static_cast<int32_t>(word << 1) >> 1))};
}

LinkRange index_of(const Module& module) {
  GElf_Phdr header;
  for (int i = 0; gelf_getphdr(module.elf(), i, &header) != nullptr; ++i) {
    if (header.p_type == PT_ARM_EXIDX) {
      return {{header.p_vaddr}, {header.p_vaddr + header.p_filesz}};
    }
  }
  return {};
}

// A table that names its personality routine goes on with unwind instructions, whose first byte
// counts their further words, and then with the same call-site table as on other CPUs.
LinkAddress lsda_in(const Module& module, LinkAddress table) {
  const Bytes bytes = module.bytes_at(table);
  if (bytes.size() < 8 || (bytes[3] & kCompact >> 24) != 0) return {};
  return table + 8 + 4 * uint64_t{bytes[7]};
}

void pass_string(DwarfCursor& in) {
  while (in.fixed<char>() != '\0') {
  }
}

std::optional<uint64_t> cpu_architecture(DwarfCursor in) {
  constexpr uint64_t kRawName = 4;
  constexpr uint64_t kName = 5;
  constexpr uint64_t kArchitecture = 6;
  constexpr uint64_t kCompatibility = 32;
  in.take(1);  // The version.
  DwarfCursor vendor = in.take(in.fixed<uint32_t>() - 4);
  pass_string(vendor);  // "aeabi" comes first,
  vendor.take(5);       // and in it the tag and size of what holds for the whole file.
  while (!vendor.done()) {
    const uint64_t tag = vendor.uleb();
    const bool is_text = tag == kRawName || tag == kName || (tag > kCompatibility && tag % 2 == 1);
    const uint64_t number = is_text ? 0 : vendor.uleb();
    if (tag == kArchitecture) return number;
    if (is_text || tag == kCompatibility) pass_string(vendor);
  }
  return std::nullopt;
}

}  // namespace

std::vector<IndexEntry> read_exception_index(const Module& module) {
  const LinkRange index = index_of(module);
  std::vector<IndexEntry> entries;
  uint64_t allowance = module.file().size();  // Entries might all share one huge table.
  for (DwarfCursor in(module.bytes_in(index), index.begin, 4); in.rest().size() >= 8;) {
    IndexEntry& entry = entries.emplace_back();
    entry.place = in.address();
    entry.begin = {plus_31_bits(entry.place, in.fixed<uint32_t>()).value & ~uint64_t{1}};
    const auto how = in.fixed<uint32_t>();
    entry.unwinds = how != kCannotUnwind;
    if (!entry.unwinds || (how & kCompact) != 0 || allowance == 0) continue;
    entry.landings =
        read_landings(module, {.range = {entry.begin, {UINT32_MAX}},
                               .lsda = lsda_in(module, plus_31_bits(entry.place + 4, how))});
    allowance -= std::min<uint64_t>(allowance, entry.landings.size());
  }
  return entries;
}

std::optional<bool> needs_thumb2(const Module& module) {
  constexpr uint64_t kV6T2 = 8;
  constexpr uint64_t kV7 = 10;  // Between the two lies ARMv6K, which has none.
  const auto section =
      std::ranges::find(module.sections(), uint32_t{SHT_ARM_ATTRIBUTES}, &Section::type);
  if (section == module.sections().end()) return std::nullopt;
  try {
    const std::optional<uint64_t> version = cpu_architecture({section->bytes, {}, 4});
    return version ? std::optional(*version == kV6T2 || *version >= kV7) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;  // The loader does not read them either.
  }
}

}  // namespace sonde::binary::arm
