#include "trace/compression.h"

#define ZSTD_STATIC_LINKING_ONLY  // Only for the name of ZSTD_c_literalCompressionMode.
#include <zstd.h>

#include <memory>
#include <new>
#include <string>

#include "base/error.h"
#include "trace/chunk.h"

namespace sonde::trace {
namespace {

using Compressor = std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)>;
using Decompressor = std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)>;

Compressor make_compressor(Content content) {
  Compressor context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  if (!context) throw std::bad_alloc();
  if (content == Content::kRepetitive) {
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, 1);
  } else {
    // The lowest level all but skips the search for matches, which leaves Huffman coding.
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, ZSTD_minCLevel());
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_literalCompressionMode, 1);
  }
  return context;
}

}  // namespace

std::string_view compress(std::string_view bytes, Content content) {
  thread_local const Compressor repetitive = make_compressor(Content::kRepetitive);
  thread_local const Compressor noise = make_compressor(Content::kNoise);
  thread_local std::string frame;

  if (bytes.size() > kMostChunkBytes) {
    fail("a column of {} bytes does not fit a trace, which allows {}", bytes.size(),
         kMostChunkBytes);
  }
  if (const size_t bound = ZSTD_compressBound(bytes.size()); frame.size() < bound) {
    frame.resize(bound);
  }
  const size_t size = ZSTD_compress2(content == Content::kNoise ? noise.get() : repetitive.get(),
                                     frame.data(), frame.size(), bytes.data(), bytes.size());
  if (ZSTD_isError(size) != 0) fail("cannot compress the trace: {}", ZSTD_getErrorName(size));
  return {frame.data(), size};
}

std::optional<size_t> unpacked_size(std::string_view frame) {
  // The values for "unknown" and "error" are above the limit too.
  const auto size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size > kMostChunkBytes) return std::nullopt;
  return static_cast<size_t>(size);
}

bool decompress(std::string_view frame, std::span<std::byte> out) {
  thread_local const Decompressor context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  return ZSTD_decompressDCtx(context.get(), out.data(), out.size(), frame.data(), frame.size()) ==
         out.size();
}

}  // namespace sonde::trace
