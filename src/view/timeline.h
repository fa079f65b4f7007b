#pragma once

#include "view/close_up.h"
#include "view/packer.h"

namespace sonde::view {

struct PackedTimeline {
  Packer packed;
  bool whole = false;  // It has every call.
};

// For page/lanes.js. It gives up close-ups and lines of the grid until it fits.
PackedTimeline pack_timeline(const Sketch& sketch, std::span<const CloseUp> close_ups,
                             size_t most_bytes);

}  // namespace sonde::view
