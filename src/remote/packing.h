// Turns plain structs into bytes and back. Writer and reader come from one source, so a struct is
// only its members in order: numbers as varints, and strings and lists after their lengths.
#pragma once

#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "base/layer.h"
#include "remote/members.h"
#include "trace/schema.h"

namespace sonde::remote {

template <typename T>
concept Bulk = std::same_as<T, std::string> || std::same_as<T, std::string_view> ||
    std::same_as<T, std::vector<uint8_t>>;

template <typename T>
void pack(std::string& out, const T& value) {
  if constexpr (trace::Number<T>) {
    static_assert(!std::is_floating_point_v<T>);
    protozero::add_varint_to_buffer(&out, static_cast<uint64_t>(value));
  } else if constexpr (Bulk<T>) {
    pack(out, value.size());
    out.append(reinterpret_cast<const char*>(value.data()), value.size());
  } else if constexpr (trace::RepeatedField<T>) {
    pack(out, value.size());
    for (const auto& element : value) pack(out, element);
  } else if constexpr (trace::OptionalField<T>) {
    pack(out, value.has_value());
    if (value) pack(out, *value);
  } else if constexpr (std::same_as<T, Nanos>) {
    pack(out, value.count());
  } else if constexpr (std::same_as<T, LayerSet>) {
    for (const Layer layer : kLayers) pack(out, value.has(layer));
  } else if constexpr (!std::same_as<T, Descriptor>) {
    for_each_member(value, [&](const auto& member) { pack(out, member); });
  }
}

[[noreturn]] inline void malformed() { fail("a message is malformed"); }

// Throws an Error if the bytes are malformed.
class Unpacker {
 public:
  // `allowance` bounds the memory of the lists that they unpack to.
  Unpacker(std::string_view bytes, size_t allowance)
      : next_(bytes.data()), end_(next_ + bytes.size()), allowance_(allowance) {}

  uint64_t number() try {
    return protozero::decode_varint(&next_, end_);
  } catch (const protozero::exception&) {
    malformed();
  }

  // No bytes may follow it.
  template <typename T>
  T last() {
    T value;
    get(value);
    if (next_ != end_) malformed();
    return value;
  }

 private:
  size_t length(size_t bytes_each) {
    const uint64_t count = number();
    if (count > static_cast<size_t>(end_ - next_) || count > allowance_ / bytes_each) malformed();
    allowance_ -= static_cast<size_t>(count) * bytes_each;
    return static_cast<size_t>(count);
  }

  template <typename T>
  void get(T& value) {
    if constexpr (trace::Number<T>) {
      value = static_cast<T>(number());
    } else if constexpr (Bulk<T>) {
      const size_t size = length(1);
      value.assign(next_, next_ + size);
      next_ += size;
    } else if constexpr (trace::RepeatedField<T>) {
      value.resize(length(sizeof(typename T::value_type)));
      for (auto& element : value) get(element);
    } else if constexpr (trace::OptionalField<T>) {
      value.reset();
      if (number() != 0) get(value.emplace());
    } else if constexpr (std::same_as<T, Nanos>) {
      value = Nanos(number());
    } else if constexpr (std::same_as<T, LayerSet>) {
      value = {};
      for (const Layer layer : kLayers) {
        if (number() != 0) value.add(layer);
      }
    } else if constexpr (!std::same_as<T, Descriptor>) {
      for_each_member(value, [&](auto& member) { get(member); });
    }
  }

  const char* next_;
  const char* end_;
  size_t allowance_;
};

}  // namespace sonde::remote
