#include "binary/dwarf_cursor.h"

#include <dwarf.h>

namespace sonde::binary {

uint64_t DwarfCursor::number(uint8_t encoding) {
  switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
      return word_size_ == 8 ? fixed<uint64_t>() : fixed<uint32_t>();
    case DW_EH_PE_uleb128:
      return uleb();
    case DW_EH_PE_udata2:
      return fixed<uint16_t>();
    case DW_EH_PE_udata4:
      return fixed<uint32_t>();
    case DW_EH_PE_sleb128:
      return sleb();
    case DW_EH_PE_sdata2:
      return fixed<int16_t>();
    case DW_EH_PE_sdata4:
      return fixed<int32_t>();
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
      return fixed<uint64_t>();
    default:
      malformed();
  }
}

LinkAddress DwarfCursor::pointer(uint8_t encoding) {
  const LinkAddress here = address_;
  const uint64_t value = number(encoding);
  if (value == 0 || (encoding & 0x70) == DW_EH_PE_absptr) return {value};
  if ((encoding & 0x70) != DW_EH_PE_pcrel) malformed();
  return here + value;
}

}  // namespace sonde::binary
