// Both ends come from one source, so a message is only its members in order: numbers as varints,
// and strings and lists after their lengths.
#include "remote/messages.h"

#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <memory>
#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>

#include "base/error.h"
#include "remote/members.h"
#include "trace/chunk.h"
#include "trace/schema.h"

namespace sonde::remote {
namespace {

using trace::Number;
using trace::OptionalField;
using trace::RepeatedField;

#include "build_identity.inc"

// Of a message from a board, and again of the lists that it unpacks to.
constexpr size_t kMostFromBoard = trace::kMostChunkBytes + (1 << 20);

template <typename T>
concept Bulk = std::same_as<T, std::string> || std::same_as<T, std::vector<uint8_t>>;

template <typename T>
void put(std::string& out, const T& value) {
  if constexpr (Number<T>) {
    static_assert(!std::is_floating_point_v<T>);
    protozero::add_varint_to_buffer(&out, static_cast<uint64_t>(value));
  } else if constexpr (Bulk<T>) {
    put(out, value.size());
    out.append(reinterpret_cast<const char*>(value.data()), value.size());
  } else if constexpr (RepeatedField<T>) {
    put(out, value.size());
    for (const auto& element : value) put(out, element);
  } else if constexpr (OptionalField<T>) {
    put(out, value.has_value());
    if (value) put(out, *value);
  } else if constexpr (std::same_as<T, Nanos>) {
    put(out, value.count());
  } else if constexpr (std::same_as<T, LayerSet>) {
    for (const Layer layer : kLayers) put(out, value.has(layer));
  } else if constexpr (!std::same_as<T, Descriptor>) {
    for_each_member(value, [&](const auto& member) { put(out, member); });
  }
}

[[noreturn]] void malformed() { fail("a message is malformed"); }

class Unpacker {
 public:
  Unpacker(std::string_view bytes, size_t allowance)
      : next_(bytes.data()), end_(next_ + bytes.size()), allowance_(allowance) {}

  template <typename Variant, size_t kIndex = 0>
  Variant message(uint64_t index) {
    if constexpr (kIndex == std::variant_size_v<Variant>) {
      malformed();
    } else {
      if (index != kIndex) return message<Variant, kIndex + 1>(index);
      std::variant_alternative_t<kIndex, Variant> value;
      get(value);
      if (next_ != end_) malformed();
      return value;
    }
  }

  uint64_t number() { return protozero::decode_varint(&next_, end_); }

 private:
  size_t length(size_t bytes_each) {
    const uint64_t count = number();
    if (count > static_cast<size_t>(end_ - next_) || count > allowance_ / bytes_each) malformed();
    allowance_ -= static_cast<size_t>(count) * bytes_each;
    return static_cast<size_t>(count);
  }

  template <typename T>
  void get(T& value) {
    if constexpr (Number<T>) {
      value = static_cast<T>(number());
    } else if constexpr (Bulk<T>) {
      const size_t size = length(1);
      value.assign(next_, next_ + size);
      next_ += size;
    } else if constexpr (RepeatedField<T>) {
      value.resize(length(sizeof(typename T::value_type)));
      for (auto& element : value) get(element);
    } else if constexpr (OptionalField<T>) {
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

template <typename Variant>
void put_message(const Variant& message, std::string& out) {
  const size_t start = out.size();
  out.append(sizeof(uint32_t), 0);
  put(out, message.index());
  std::visit([&](const auto& value) { put(out, value); }, message);
  const auto size = static_cast<uint32_t>(out.size() - start - sizeof(uint32_t));
  std::copy_n(reinterpret_cast<const char*>(&size), sizeof size, &out[start]);
}

bool read_exactly(const Descriptor& stream, char* out, size_t size) {
  while (size > 0) {
    const ssize_t got = read(stream.get(), out, size);
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) return false;
    out += got;
    size -= static_cast<size_t>(got);
  }
  return true;
}

template <typename Variant>
std::optional<Variant> read_message(const Descriptor& stream, size_t most_bytes) {
  uint32_t size = 0;
  if (!read_exactly(stream, reinterpret_cast<char*>(&size), sizeof size)) return std::nullopt;
  if (size > most_bytes) malformed();
  const auto bytes = std::make_unique_for_overwrite<char[]>(size);
  if (!read_exactly(stream, bytes.get(), size)) return std::nullopt;
  try {
    Unpacker unpacker({bytes.get(), size}, most_bytes);
    return unpacker.message<Variant>(unpacker.number());
  } catch (const protozero::exception&) {
    malformed();
  }
}

template <typename T>
void put_shape(std::string& out) {
  out += '(';
  if constexpr (RepeatedField<T> || OptionalField<T>) {
    put_shape<typename T::value_type>(out);
  } else if constexpr (std::is_aggregate_v<T>) {
    T value;
    for_each_member(value, [&]<typename Member>(Member&) { put_shape<Member>(out); });
  }
  out += ')';
}

template <typename... Messages>
void put_shapes(std::string& out, const std::variant<Messages...>* /*of*/) {
  (put_shape<Messages>(out), ...);
}

}  // namespace

void encode(const ToBoard& message, std::string& out) { put_message(message, out); }
void encode(const ToHost& message, std::string& out) { put_message(message, out); }

std::optional<ToBoard> read_from_host(const Descriptor& stream) {
  return read_message<ToBoard>(stream, UINT32_MAX);
}

std::optional<ToHost> read_from_board(const Descriptor& stream) {
  return read_message<ToHost>(stream, kMostFromBoard);
}

std::string dialect() {
  std::string shape = kAgentDigest;
  put_shapes(shape, static_cast<const ToBoard*>(nullptr));
  put_shapes(shape, static_cast<const ToHost*>(nullptr));
  return fmt::format("{}-{:08x}", kVersion, XXH32(shape.data(), shape.size(), 0));
}

}  // namespace sonde::remote
