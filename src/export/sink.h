// Where an export goes. It may be gigabytes, so a writer can fill the buffer in place.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"

struct gzFile_s;

namespace sonde::exports {

class Sink {
 public:
  enum class Packing : uint8_t { kPlain, kGzip };

  // `name` is for errors.
  Sink(Descriptor file, std::string name, Packing packing);

  // Room for that many bytes. commit() takes the end of those that were used.
  char* reserve(size_t size) {
    if (size > buffer_.size() - used_) [[unlikely]] {
      make_room(size);
    }
    return buffer_.data() + used_;
  }
  void commit(const char* end) { used_ = static_cast<size_t>(end - buffer_.data()); }
  void write(std::string_view text) { commit(put(reserve(text.size()), text)); }

  static char* put(char* at, std::string_view text) { return at + text.copy(at, text.size()); }

  // Returns the bytes that were written, before any packing.
  uint64_t close();

 private:
  void make_room(size_t size);
  [[noreturn]] void fail_to_write() const;

  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::string name_;
  std::vector<char> buffer_;
  size_t used_ = 0;
  uint64_t written_ = 0;
};

}  // namespace sonde::exports
