// Reads the numbers of unwind tables, and never past their end.
#pragma once

#include <cstdint>
#include <cstring>

#include "base/error.h"
#include "base/file.h"
#include "base/units.h"

namespace sonde::binary {

class DwarfCursor {
 public:
  DwarfCursor(Bytes bytes, LinkAddress address, unsigned word_size)
      : bytes_(bytes), address_(address), word_size_(word_size) {}

  [[nodiscard]] Bytes rest() const { return bytes_; }
  [[nodiscard]] bool done() const { return bytes_.empty(); }
  [[nodiscard]] LinkAddress address() const { return address_; }

  // Passes over some bytes, and gives a cursor for them.
  DwarfCursor take(uint64_t size) {
    if (size > bytes_.size()) malformed();
    const DwarfCursor part(bytes_.first(size), address_, word_size_);
    bytes_ = bytes_.subspan(size);
    address_ = address_ + size;
    return part;
  }

  template <typename T>
  T fixed() {
    T value;
    std::memcpy(&value, take(sizeof value).rest().data(), sizeof value);
    return value;
  }

  uint64_t uleb() { return leb(false); }
  int64_t sleb() { return static_cast<int64_t>(leb(true)); }

  // A number in one of the DW_EH_PE_* formats, whatever it is relative to.
  uint64_t number(uint8_t encoding);
  // Likewise an address. A null one stays null.
  LinkAddress pointer(uint8_t encoding);

  [[noreturn]] void malformed() const {
    fail("the unwind tables are malformed near {:#x}", address_.value);
  }

 private:
  uint64_t leb(bool is_signed) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64;) {
      const auto byte = fixed<uint8_t>();
      value |= uint64_t{byte & 0x7fU} << shift;
      shift += 7;
      if ((byte & 0x80) != 0) continue;
      if (is_signed && (byte & 0x40) != 0 && shift < 64) value |= UINT64_MAX << shift;
      return value;
    }
    malformed();
  }

  Bytes bytes_;
  LinkAddress address_;
  unsigned word_size_;
};

}  // namespace sonde::binary
