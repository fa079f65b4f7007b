// The recorder for boards is built from the same source as sonde, with smaller buffers.
#pragma once

#include <cstddef>

namespace sonde {

#ifdef SONDE_FOR_BOARDS
inline constexpr bool kIsForBoards = true;
#else
inline constexpr bool kIsForBoards = false;
#endif

constexpr size_t on_host_or_board(size_t on_host, size_t on_board) {
  return kIsForBoards ? on_board : on_host;
}

}  // namespace sonde
