// An ELF file, of any class and CPU. Names and bytes point into the Module, which must outlive
// them.
#pragma once

#include <libelf.h>

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"
#include "base/units.h"

namespace sonde::binary {

// A PT_LOAD.
struct Segment {
  LinkRange range;
  FileOffset offset;
  Bytes bytes;  // The part that the file holds.
  bool executable = false;
  bool writable = false;
  bool cut_off = false;  // The file ends too soon, as a separate debug file may.
};

struct Section {
  std::string_view name;
  uint32_t type = 0;  // SHT_*.
  LinkRange range;    // Empty unless it is loaded.
  Bytes bytes;        // As in the file: empty for SHT_NOBITS, and not decompressed.
  uint32_t link = 0;
  bool executable = false;

  [[nodiscard]] bool holds_data() const;  // Of the program, which may point to its code.
};

// A symbol that the module defines.
struct Symbol {
  enum class Kind : uint8_t { kFunction, kIfunc, kLabel, kObject };
  enum class Binding : uint8_t { kGlobal, kWeak, kLocal };
  std::string_view name;  // Without a version.
  std::string_view file;  // Of a local symbol, if an STT_FILE tells.
  LinkAddress address;
  uint64_t size = 0;
  Kind kind = Kind::kFunction;
  Binding binding = Binding::kGlobal;
  bool exported = false;  // It comes from the dynamic symbol table.
  bool thumb = false;     // On ARM, its value had the low bit set.
};

// A word that the loader fills with the address of a symbol that may be a function.
struct ImportSlot {
  LinkAddress slot;
  std::string_view name;
};

struct Relocations {
  std::vector<ImportSlot> imports;    // By slot.
  std::vector<LinkAddress> pointers;  // Addresses in the module that addends give.
};

struct Linkage;

class Module {
 public:
  // Both throw an Error unless it is an ELF program or library. `name` is for errors.
  Module(const Descriptor& file, std::string name);
  Module(std::vector<uint8_t> bytes, std::string name);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] Bytes file() const { return file_; }
  [[nodiscard]] Elf* elf() const { return elf_.get(); }  // For libdw.

  [[nodiscard]] uint16_t machine() const { return machine_; }  // EM_*.
  [[nodiscard]] unsigned word_size() const { return word_size_; }
  [[nodiscard]] bool position_independent() const { return position_independent_; }
  [[nodiscard]] bool is_program() const;
  [[nodiscard]] bool has_text_relocations() const;
  [[nodiscard]] Linkage linkage() const;
  [[nodiscard]] bool has_symbol_table() const;  // False if it is stripped.
  [[nodiscard]] LinkAddress entry() const { return code_address(entry_); }
  [[nodiscard]] bool entry_is_thumb() const { return entry() != entry_; }
  // Where a pointer leads. On ARM, one to Thumb code has its low bit set.
  [[nodiscard]] LinkAddress code_address(LinkAddress pointer) const {
    const bool is_marked = machine_ == EM_ARM && !text_.empty() && pointer >= text_.front().begin &&
                           pointer < text_.back().end;
    return is_marked ? LinkAddress{pointer.value & ~uint64_t{1}} : pointer;
  }
  [[nodiscard]] std::string_view interpreter() const { return interpreter_; }  // May be empty.
  [[nodiscard]] const std::string& build_id() const { return build_id_; }      // Hex; may be empty.
  [[nodiscard]] LinkAddress unwind_index() const { return unwind_index_; }     // 0 if it has none.

  [[nodiscard]] const std::vector<Segment>& segments() const { return segments_; }
  [[nodiscard]] const std::vector<Section>& sections() const { return sections_; }
  [[nodiscard]] const Segment* segment_at(LinkAddress address) const;
  [[nodiscard]] const Section* section(std::string_view name) const;

  // Where instructions may be: the executable sections, or else segments. By address, disjoint.
  [[nodiscard]] const std::vector<LinkRange>& text() const { return text_; }

  // From an address to the end of what the file holds of its segment; empty if it holds nothing.
  [[nodiscard]] Bytes bytes_at(LinkAddress address) const;
  [[nodiscard]] Bytes bytes_in(LinkRange range) const;  // Likewise cut short.

  // Says that some of the file will not be read soon, so that it need not count as our memory.
  void release(Bytes bytes) const;

  // These read their tables anew on each call.
  [[nodiscard]] std::vector<Symbol> symbols() const;  // Of .symtab, then of .dynsym.
  [[nodiscard]] Relocations relocations() const;

 private:
  struct ElfCloser {
    void operator()(Elf* elf) const;
  };
  struct Tag {
    int64_t tag = 0;
    uint64_t value = 0;
  };
  struct SymbolTable;
  struct Relocation;

  void read_headers();
  void read_segments(size_t count);
  void read_sections();
  void read_build_id(uint64_t offset, uint64_t size, uint64_t alignment);
  void find_text();
  [[nodiscard]] Bytes file_part(uint64_t offset, uint64_t size) const;
  [[nodiscard]] Elf_Data* chunk(Bytes bytes, Elf_Type type) const;  // Null if it is empty.
  [[nodiscard]] uint64_t dynamic(int64_t tag) const;                // 0 if it is absent.
  [[nodiscard]] SymbolTable symbol_table(uint32_t section_type) const;
  [[nodiscard]] std::array<Bytes, 2> relocation_tables() const;
  template <typename Visit>
  void each_relocation(Bytes table, Visit visit) const;

  std::string name_;
  Mapping mapping_;
  std::vector<uint8_t> buffer_;
  Bytes file_;
  std::unique_ptr<Elf, ElfCloser> elf_;

  uint16_t machine_ = 0;
  unsigned word_size_ = 0;
  bool position_independent_ = false;
  LinkAddress entry_;
  LinkAddress unwind_index_;
  std::string_view interpreter_;
  std::string build_id_;
  std::vector<Segment> segments_;
  std::vector<Section> sections_;
  std::vector<LinkRange> text_;
  std::vector<Tag> dynamic_;
};

}  // namespace sonde::binary
