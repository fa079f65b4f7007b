#include "binary/module.h"

#include <gelf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/hexadecimal.h"

namespace sonde::binary {
namespace {

// Each look-up by address walks the segments; real files have a handful.
constexpr size_t kMostSegments = 1024;
// No address space is this large, and sums of such numbers cannot overflow.
constexpr uint64_t kAddressLimit = uint64_t{1} << 60;

std::string_view text_of(Bytes bytes) {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return text.substr(0, text.find('\0'));
}

}  // namespace

bool Section::holds_data() const {
  const bool data = type == SHT_PROGBITS || type == SHT_DYNAMIC ||
                    (type >= SHT_INIT_ARRAY && type <= SHT_PREINIT_ARRAY);
  return data && !executable && !name.starts_with(".eh_frame");
}

void Module::ElfCloser::operator()(Elf* elf) const { elf_end(elf); }

Module::Module(const Descriptor& file, std::string name)
    : name_(std::move(name)), mapping_(map_file(file, name_)), file_(mapping_.bytes()) {
  read_headers();
}

Module::Module(std::vector<uint8_t> bytes, std::string name)
    : name_(std::move(name)), buffer_(std::move(bytes)), file_(buffer_) {
  read_headers();
}

void Module::read_headers() {
  [[maybe_unused]] static const unsigned version = elf_version(EV_CURRENT);
  if (file_.size() < EI_NIDENT || std::memcmp(file_.data(), ELFMAG, SELFMAG) != 0) {
    fail("{} is not an ELF file", name_);
  }
  if (file_[EI_DATA] != ELFDATA2LSB) fail("{} is not little-endian, as sonde needs", name_);
  // libelf does not write to an image that it is not asked to change.
  elf_.reset(
      elf_memory(const_cast<char*>(reinterpret_cast<const char*>(file_.data())), file_.size()));
  GElf_Ehdr header;
  if (!elf_ || gelf_getehdr(elf(), &header) == nullptr) {
    fail("{} has a malformed ELF header: {}", name_, elf_errmsg(-1));
  }
  if (header.e_type != ET_EXEC && header.e_type != ET_DYN) {
    fail("{} is an ELF file, but not a program or a shared library", name_);
  }
  machine_ = header.e_machine;
  word_size_ = header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
  position_independent_ = header.e_type == ET_DYN;
  entry_ = {header.e_entry};
  read_segments(header.e_phnum);
  read_sections();
  find_text();
}

void Module::read_segments(size_t count) {
  if (count > kMostSegments) fail("{} has {} program headers, which is too many", name_, count);
  for (int i = 0; i < static_cast<int>(count); ++i) {
    GElf_Phdr header;
    if (gelf_getphdr(elf(), i, &header) == nullptr) {
      fail("{} has malformed program headers: {}", name_, elf_errmsg(-1));
    }
    const Bytes bytes = file_part(header.p_offset, header.p_filesz);
    if (header.p_type == PT_LOAD) {
      const LinkAddress begin{header.p_vaddr};
      if (header.p_vaddr > kAddressLimit || header.p_memsz > kAddressLimit ||
          header.p_filesz > header.p_memsz ||
          (!segments_.empty() && begin < segments_.back().range.end)) {
        fail("{} has a malformed segment at {:#x}", name_, header.p_vaddr);
      }
      segments_.push_back({.range = {begin, begin + header.p_memsz},
                           .offset = {header.p_offset},
                           .bytes = bytes,
                           .executable = (header.p_flags & PF_X) != 0,
                           .writable = (header.p_flags & PF_W) != 0,
                           .cut_off = bytes.size() < header.p_filesz});
    } else if (header.p_type == PT_INTERP) {
      interpreter_ = text_of(bytes);
    } else if (header.p_type == PT_GNU_EH_FRAME && header.p_filesz > 0) {  // objcopy may empty it.
      unwind_index_ = {header.p_vaddr};
    } else if (header.p_type == PT_NOTE) {
      read_build_id(header.p_offset, header.p_filesz, header.p_align);
    } else if (header.p_type == PT_DYNAMIC && dynamic_.empty()) {
      Elf_Data* data = chunk(bytes, ELF_T_DYN);
      GElf_Dyn entry;
      for (int n = 0; gelf_getdyn(data, n, &entry) != nullptr && entry.d_tag != DT_NULL; ++n) {
        dynamic_.push_back({entry.d_tag, entry.d_un.d_val});
      }
    }
  }
}

// The loader ignores sections, so a program runs with a broken table of them, and so do we.
void Module::read_sections() {
  size_t names = 0;
  if (elf_getshdrstrndx(elf(), &names) != 0) return;
  for (Elf_Scn* scn = elf_nextscn(elf(), nullptr); scn != nullptr; scn = elf_nextscn(elf(), scn)) {
    GElf_Shdr header;
    if (gelf_getshdr(scn, &header) == nullptr) {
      sections_.clear();
      return;
    }
    Section& section = sections_.emplace_back();
    if (const char* name = elf_strptr(elf(), names, header.sh_name)) section.name = name;
    section.type = header.sh_type;
    section.link = header.sh_link;
    if (header.sh_type != SHT_NOBITS) section.bytes = file_part(header.sh_offset, header.sh_size);
    if ((header.sh_flags & SHF_ALLOC) != 0 && header.sh_addr <= kAddressLimit &&
        header.sh_size <= kAddressLimit) {
      section.range = {{header.sh_addr}, {header.sh_addr + header.sh_size}};
      section.executable = (header.sh_flags & SHF_EXECINSTR) != 0;
    }
    // The program headers of a separate debug file may describe the file that it came from.
    if (header.sh_type == SHT_NOTE && section.name == ".note.gnu.build-id") {
      read_build_id(header.sh_offset, header.sh_size, header.sh_addralign);
    }
  }
}

void Module::read_build_id(uint64_t offset, uint64_t size, uint64_t alignment) {
  const Bytes bytes = file_part(offset, size);
  Elf_Data* data = chunk(bytes, alignment == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
  GElf_Nhdr note;
  size_t name = 0;
  size_t value = 0;
  for (size_t at = 0; (at = gelf_getnote(data, at, &note, &name, &value)) != 0;) {
    if (note.n_type == NT_GNU_BUILD_ID && text_of(bytes.subspan(name, note.n_namesz)) == "GNU") {
      build_id_ = hexadecimal(bytes.subspan(value, note.n_descsz));
      return;
    }
  }
}

void Module::find_text() {
  std::vector<LinkRange> ranges;
  for (const Section& section : sections_) {
    if (section.executable) ranges.push_back(section.range);
  }
  if (ranges.empty()) {
    for (const Segment& segment : segments_) ranges.push_back(segment.range);
  }
  std::ranges::sort(ranges, {}, &LinkRange::begin);
  for (LinkRange range : ranges) {
    const Segment* segment = segment_at(range.begin);
    if (segment == nullptr || !segment->executable) continue;
    range.end = range.begin + bytes_in(range).size();
    if (range.size() > 0 && (text_.empty() || text_.back().end <= range.begin)) {
      text_.push_back(range);
    }
  }
}

bool Module::is_program() const {
  return !position_independent_ || (dynamic(DT_FLAGS_1) & DF_1_PIE) != 0 ||
         (!interpreter_.empty() && dynamic(DT_SONAME) == 0);
}

bool Module::has_text_relocations() const {
  return (dynamic(DT_FLAGS) & DF_TEXTREL) != 0 ||
         std::ranges::find(dynamic_, DT_TEXTREL, &Tag::tag) != dynamic_.end();
}

bool Module::has_symbol_table() const {
  return std::ranges::find(sections_, uint32_t{SHT_SYMTAB}, &Section::type) != sections_.end();
}

const Section* Module::section(std::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &Section::name);
  return found == sections_.end() ? nullptr : &*found;
}

const Segment* Module::segment_at(LinkAddress address) const {
  for (const Segment& segment : segments_) {
    if (segment.range.contains(address)) return &segment;
  }
  return nullptr;
}

Bytes Module::bytes_at(LinkAddress address) const {
  const Segment* segment = segment_at(address);
  if (segment == nullptr || address - segment->range.begin >= segment->bytes.size()) return {};
  return segment->bytes.subspan(address - segment->range.begin);
}

Bytes Module::bytes_in(LinkRange range) const {
  const Bytes bytes = bytes_at(range.begin);
  return bytes.first(std::min<uint64_t>(bytes.size(), range.size()));
}

void Module::release(Bytes bytes) const {
  if (mapping_.bytes().empty() || bytes.empty()) return;
  const auto page = static_cast<size_t>(getpagesize());
  const size_t begin = round_down(bytes.data() - file_.data(), page);
  madvise(&mapping_.bytes()[begin], bytes.size(), MADV_DONTNEED);
}

Bytes Module::file_part(uint64_t offset, uint64_t size) const {
  if (offset >= file_.size()) return {};
  return file_.subspan(offset, std::min<uint64_t>(size, file_.size() - offset));
}

Elf_Data* Module::chunk(Bytes bytes, Elf_Type type) const {
  if (bytes.empty()) return nullptr;
  return elf_getdata_rawchunk(elf(), bytes.data() - file_.data(), bytes.size(), type);
}

uint64_t Module::dynamic(int64_t tag) const {
  const auto found = std::ranges::find(dynamic_, tag, &Tag::tag);
  return found == dynamic_.end() ? 0 : found->value;
}

}  // namespace sonde::binary
