#include "remote/content.h"

#include <unistd.h>
#include <xxhash.h>

#include <memory>
#include <vector>

#include "base/error.h"

namespace sonde::remote {
namespace {

std::string as_text(XXH128_hash_t hash) {
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace

void read_blocks(const Descriptor& file, const std::function<void(Bytes)>& use) {
  std::vector<uint8_t> block(kBlockBytes);
  for (off_t done = 0;;) {
    const ssize_t size = pread(file.get(), block.data(), block.size(), done);
    if (size < 0) fail_errno("cannot read it");
    if (size == 0) return;
    use({block.data(), static_cast<size_t>(size)});
    done += size;
  }
}

std::string content_hash(const Descriptor& file) {
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(),
                                                                       XXH3_freeState);
  if (!state) throw std::bad_alloc();
  XXH3_128bits_reset(state.get());
  read_blocks(file,
              [&](Bytes block) { XXH3_128bits_update(state.get(), block.data(), block.size()); });
  return as_text(XXH3_128bits_digest(state.get()));
}

std::string content_hash(std::string_view bytes) {
  return as_text(XXH3_128bits(bytes.data(), bytes.size()));
}

}  // namespace sonde::remote
