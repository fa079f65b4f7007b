#include "remote/messages.h"

#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <memory>

#include "base/error.h"
#include "remote/packing.h"
#include "trace/chunk.h"
#include "trace/schema.h"

namespace sonde::remote {
namespace {

using trace::OptionalField;
using trace::RepeatedField;

#include "build_identity.inc"

// Of a message from a board, and again of the lists that it unpacks to.
constexpr size_t kMostFromBoard = trace::kMostChunkBytes + (1 << 20);

template <typename Variant, size_t kIndex = 0>
Variant get_message(Unpacker& unpacker, uint64_t index) {
  if constexpr (kIndex == std::variant_size_v<Variant>) {
    malformed();
  } else {
    if (index != kIndex) return get_message<Variant, kIndex + 1>(unpacker, index);
    return unpacker.last<std::variant_alternative_t<kIndex, Variant>>();
  }
}

template <typename Variant>
void put_message(const Variant& message, std::string& out) {
  const size_t start = out.size();
  out.append(sizeof(uint32_t), 0);
  pack(out, message.index());
  std::visit([&](const auto& value) { pack(out, value); }, message);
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
  Unpacker unpacker({bytes.get(), size}, most_bytes);
  return get_message<Variant>(unpacker, unpacker.number());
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
