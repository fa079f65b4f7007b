#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace sonde {

// The numbers are part of the trace format. kTracer is sonde's own time, and no layer to users.
enum class Layer : uint8_t { kUser = 0, kLibrary = 1, kSyscall = 2, kKernel = 3, kTracer = 4 };

inline constexpr std::array kLayers = {Layer::kUser, Layer::kLibrary, Layer::kSyscall,
                                       Layer::kKernel};

constexpr std::string_view layer_name(Layer layer) {
  constexpr std::array<std::string_view, 5> kNames = {"user", "library", "syscall", "kernel",
                                                      "tracer"};
  return kNames[static_cast<size_t>(layer)];
}

constexpr std::optional<Layer> layer_named(std::string_view name) {
  for (const Layer layer : kLayers) {
    if (layer_name(layer) == name) return layer;
  }
  return std::nullopt;
}

class LayerSet {
 public:
  static constexpr LayerSet all() {
    LayerSet set;
    for (const Layer layer : kLayers) set.add(layer);
    return set;
  }

  constexpr void add(Layer layer) { bits_ |= bit(layer); }
  [[nodiscard]] constexpr bool has(Layer layer) const { return (bits_ & bit(layer)) != 0; }
  [[nodiscard]] constexpr bool empty() const { return bits_ == 0; }

 private:
  static constexpr unsigned bit(Layer layer) { return 1U << static_cast<unsigned>(layer); }

  unsigned bits_ = 0;
};

}  // namespace sonde
