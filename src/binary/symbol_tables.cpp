// The parts of Module that read symbols and relocations.
#include <gelf.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <unordered_map>

#include "binary/linkage.h"
#include "binary/module.h"

namespace sonde::binary {
namespace {

std::optional<Symbol::Kind> kind_of(const GElf_Sym& symbol) {
  switch (GELF_ST_TYPE(symbol.st_info)) {
    case STT_FUNC:
      return Symbol::Kind::kFunction;
    case STT_GNU_IFUNC:
      return Symbol::Kind::kIfunc;
    case STT_NOTYPE:
      return Symbol::Kind::kLabel;
    case STT_OBJECT:
      return Symbol::Kind::kObject;
    default:
      return std::nullopt;
  }
}

Symbol::Binding binding_of(const GElf_Sym& symbol) {
  switch (GELF_ST_BIND(symbol.st_info)) {
    case STB_LOCAL:
      return Symbol::Binding::kLocal;
    case STB_WEAK:
      return Symbol::Binding::kWeak;
    default:
      return Symbol::Binding::kGlobal;
  }
}

// What a relocation puts in its word.
enum class Filling : uint8_t { kOther, kSlot, kResolved, kPointer };

Filling filling_of(uint16_t machine, uint64_t type) {
  struct Types {
    uint16_t machine;
    uint32_t jump_slot, global_data, resolved, absolute, relative;
  };
  static constexpr Types kTypes[] = {
      {EM_X86_64, R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT, R_X86_64_IRELATIVE, R_X86_64_64,
       R_X86_64_RELATIVE},
      {EM_386, R_386_JMP_SLOT, R_386_GLOB_DAT, R_386_IRELATIVE, R_386_32, R_386_RELATIVE},
      {EM_AARCH64, R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT, R_AARCH64_IRELATIVE, R_AARCH64_ABS64,
       R_AARCH64_RELATIVE},
      {EM_ARM, R_ARM_JUMP_SLOT, R_ARM_GLOB_DAT, R_ARM_IRELATIVE, R_ARM_ABS32, R_ARM_RELATIVE}};
  const Types* types = std::ranges::find(kTypes, machine, &Types::machine);
  if (types == std::end(kTypes)) return Filling::kOther;
  if (type == types->jump_slot || type == types->global_data) return Filling::kSlot;
  if (type == types->resolved) return Filling::kResolved;
  return type == types->absolute || type == types->relative ? Filling::kPointer : Filling::kOther;
}

std::string_view string_at(Bytes strings, uint64_t offset) {
  if (offset >= strings.size()) return {};
  std::string_view text(reinterpret_cast<const char*>(strings.data()), strings.size());
  text.remove_prefix(offset);
  return text.substr(0, text.find('\0'));
}

// All zeros if it is not wholly there.
template <typename T>
T record_at(Bytes bytes, uint64_t offset) {
  T record{};
  if (offset + sizeof record <= bytes.size()) std::memcpy(&record, &bytes[offset], sizeof record);
  return record;
}

// The names of versions by their numbers. These records are the same in both classes.
std::unordered_map<uint16_t, std::string_view> read_versions(Bytes defined, Bytes needed,
                                                             Bytes strings) {
  std::unordered_map<uint16_t, std::string_view> names;
  int allowance = UINT16_MAX;
  for (uint64_t at = 0; at < defined.size() && --allowance > 0;) {
    const auto version = record_at<GElf_Verdef>(defined, at);
    if ((version.vd_flags & VER_FLG_BASE) == 0) {
      names[version.vd_ndx] =
          string_at(strings, record_at<GElf_Verdaux>(defined, at + version.vd_aux).vda_name);
    }
    if (version.vd_next == 0) break;
    at += version.vd_next;
  }
  for (uint64_t at = 0; at < needed.size() && --allowance > 0;) {
    const auto library = record_at<GElf_Verneed>(needed, at);
    uint64_t next = at + library.vn_aux;
    for (unsigned i = 0; i < library.vn_cnt && --allowance > 0; ++i) {
      const auto version = record_at<GElf_Vernaux>(needed, next);
      names[version.vna_other] = string_at(strings, version.vna_name);
      next += version.vna_next;
    }
    if (library.vn_next == 0) break;
    at += library.vn_next;
  }
  return names;
}

}  // namespace

struct Module::SymbolTable {
  Elf_Data* entries = nullptr;
  Bytes strings;
  size_t count = 0;

  [[nodiscard]] std::string_view name(const GElf_Sym& symbol) const {
    return string_at(strings, symbol.st_name);
  }
};

Module::SymbolTable Module::symbol_table(uint32_t section_type) const {
  Bytes entries;
  Bytes strings;
  const auto section = std::ranges::find(sections_, section_type, &Section::type);
  if (section != sections_.end()) {
    entries = section->bytes;
    // Section 0 is not in our list.
    if (section->link - 1 < sections_.size()) strings = sections_[section->link - 1].bytes;
  } else if (section_type == SHT_DYNSYM && sections_.empty() && dynamic(DT_SYMTAB) != 0) {
    // No tag gives the table's size, but another table follows it.
    LinkRange range{{dynamic(DT_SYMTAB)}, {UINT64_MAX}};
    for (const int64_t tag : {DT_STRTAB, DT_HASH, DT_GNU_HASH, DT_VERSYM, DT_VERDEF, DT_VERNEED,
                              DT_RELA, DT_REL, DT_JMPREL}) {
      const LinkAddress next{dynamic(tag)};
      if (next > range.begin) range.end = std::min(range.end, next);
    }
    entries = bytes_in(range);
    strings = bytes_at({dynamic(DT_STRTAB)});
  }
  return {chunk(entries, ELF_T_SYM), strings,
          entries.size() / gelf_fsize(elf(), ELF_T_SYM, 1, EV_CURRENT)};
}

std::vector<Symbol> Module::symbols() const {
  std::vector<Symbol> symbols;
  for (const uint32_t type : {SHT_SYMTAB, SHT_DYNSYM}) {
    const SymbolTable table = symbol_table(type);
    symbols.reserve(symbols.size() + table.count);
    std::string_view file;
    GElf_Sym entry;
    for (int i = 1; gelf_getsym(table.entries, i, &entry) != nullptr; ++i) {
      if (GELF_ST_TYPE(entry.st_info) == STT_FILE) file = table.name(entry);
      const std::optional<Symbol::Kind> kind = kind_of(entry);
      if (!kind || entry.st_shndx == SHN_UNDEF || entry.st_shndx == SHN_ABS) continue;
      std::string_view name = table.name(entry);
      if (type == SHT_SYMTAB) name = name.substr(0, name.find('@'));
      if (name.empty()) continue;
      const Symbol::Binding binding = binding_of(entry);
      // A linker makes hidden symbols local, and lists them under whichever file came last.
      const bool is_static =
          binding == Symbol::Binding::kLocal && GELF_ST_VISIBILITY(entry.st_other) == STV_DEFAULT;
      const bool thumb =
          machine_ == EM_ARM && *kind <= Symbol::Kind::kIfunc && entry.st_value % 2 != 0;
      symbols.push_back({.name = name,
                         .file = is_static ? file : std::string_view(),
                         .address = {entry.st_value - (thumb ? 1 : 0)},
                         .size = entry.st_size,
                         .kind = *kind,
                         .binding = binding,
                         .exported = type == SHT_DYNSYM,
                         .thumb = thumb});
    }
  }
  return symbols;
}

struct Module::Relocation {
  LinkAddress place;
  uint32_t symbol = 0;
  uint64_t addend = 0;
  Filling filling = Filling::kOther;
};

// The 32-bit CPUs keep each addend in the word that is to be filled.
template <typename Visit>
void Module::each_relocation(Bytes table, Visit visit) const {
  const bool in_place = word_size_ == 4;
  Elf_Data* data = chunk(table, in_place ? ELF_T_REL : ELF_T_RELA);
  for (int i = 0;; ++i) {
    GElf_Rela entry;
    if (GElf_Rel bare; in_place && gelf_getrel(data, i, &bare) != nullptr) {
      entry = {bare.r_offset, bare.r_info, 0};
    } else if (in_place || gelf_getrela(data, i, &entry) == nullptr) {
      return;
    }
    Relocation found{{entry.r_offset},
                     static_cast<uint32_t>(GELF_R_SYM(entry.r_info)),
                     static_cast<uint64_t>(entry.r_addend),
                     filling_of(machine_, GELF_R_TYPE(entry.r_info))};
    if (in_place && found.filling >= Filling::kResolved) {
      found.addend = record_at<uint32_t>(bytes_at(found.place), 0);
    }
    visit(found);
  }
}

std::array<Bytes, 2> Module::relocation_tables() const {
  const auto table = [&](int64_t start, int64_t size) {
    return bytes_in({{dynamic(start)}, {dynamic(start) + dynamic(size)}});
  };
  return {word_size_ == 4 ? table(DT_REL, DT_RELSZ) : table(DT_RELA, DT_RELASZ),
          table(DT_JMPREL, DT_PLTRELSZ)};
}

Relocations Module::relocations() const {
  Relocations found;
  const SymbolTable table = symbol_table(SHT_DYNSYM);
  for (const Bytes bytes : relocation_tables()) {
    each_relocation(bytes, [&](const Relocation& entry) {
      GElf_Sym symbol;
      if (entry.symbol == 0) {
        found.pointers.push_back({entry.addend});
      } else if (gelf_getsym(table.entries, static_cast<int>(entry.symbol), &symbol)) {
        if (symbol.st_shndx != SHN_UNDEF)
          found.pointers.push_back({symbol.st_value + entry.addend});
        if (entry.filling == Filling::kSlot &&
            kind_of(symbol).value_or(Symbol::Kind::kObject) != Symbol::Kind::kObject) {
          found.imports.push_back({entry.place, table.name(symbol)});
        }
      }
    });
  }
  std::ranges::sort(found.imports, {}, &ImportSlot::slot);
  const auto same = [](const ImportSlot& a, const ImportSlot& b) { return a.slot == b.slot; };
  found.imports.erase(std::unique(found.imports.begin(), found.imports.end(), same),
                      found.imports.end());
  return found;
}

Linkage Module::linkage() const {
  constexpr uint16_t kHiddenVersion = 0x8000;
  const auto table_at = [&](int64_t tag) {
    return dynamic(tag) != 0 ? bytes_at({dynamic(tag)}) : Bytes();
  };
  Linkage found;
  const Bytes strings = table_at(DT_STRTAB);
  for (const Tag& entry : dynamic_) {
    if (entry.tag == DT_NEEDED) found.needed.push_back(string_at(strings, entry.value));
    if (entry.tag == DT_SONAME) found.soname = string_at(strings, entry.value);
    if (entry.tag == DT_RPATH) found.rpath = string_at(strings, entry.value);
    if (entry.tag == DT_RUNPATH) found.runpath = string_at(strings, entry.value);
  }

  auto versions = read_versions(table_at(DT_VERDEF), table_at(DT_VERNEED), strings);
  const Bytes numbers = table_at(DT_VERSYM);
  const SymbolTable table = symbol_table(SHT_DYNSYM);
  found.symbols.reserve(table.count + 1);
  found.symbols.emplace_back();
  GElf_Sym symbol;
  for (int i = 1; gelf_getsym(table.entries, i, &symbol) != nullptr; ++i) {
    const auto number = record_at<GElf_Versym>(numbers, i * sizeof(GElf_Versym));
    const bool defined = symbol.st_shndx != SHN_UNDEF && symbol.st_shndx != SHN_ABS;
    found.symbols.push_back(
        {.name = table.name(symbol),
         .version = versions[number & (kHiddenVersion - 1)],
         .address = code_address({defined ? symbol.st_value : 0}),
         .is_data = kind_of(symbol).value_or(Symbol::Kind::kObject) == Symbol::Kind::kObject,
         .weak = binding_of(symbol) == Symbol::Binding::kWeak,
         .hidden_version = (number & kHiddenVersion) != 0});
  }

  const auto add_fixup = [&](const Relocation& entry) {
    if (entry.symbol < found.symbols.size() && entry.filling != Filling::kOther) {
      found.fixups.push_back({entry.place, entry.symbol, code_address({entry.addend}),
                              entry.filling != Filling::kPointer});
    }
  };
  for (const Bytes bytes : relocation_tables()) each_relocation(bytes, add_fixup);
  // A static program applies those of its ifuncs itself.
  for (const Section& section : sections_) {
    if (dynamic_.empty() && section.type == (word_size_ == 4 ? SHT_REL : SHT_RELA) &&
        section.range.size() > 0) {
      each_relocation(section.bytes, add_fixup);
    }
  }
  std::ranges::sort(found.fixups, {}, &Fixup::place);
  return found;
}

}  // namespace sonde::binary
