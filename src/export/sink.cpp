#include "export/sink.h"

#include <zlib.h>

#include "report/output.h"

namespace sonde::exports {

// In zlib's modes, `T` stands for no packing at all.
Sink::Sink(Descriptor file, std::string name, Packing packing)
    : file_(gzdopen(file.release(), packing == Packing::kGzip ? "wb1" : "wbT"), gzclose),
      name_(std::move(name)),
      buffer_(size_t{256} << 10) {
  if (!file_) fail_to_write();
}

void Sink::make_room(size_t size) {
  if (gzfwrite(buffer_.data(), 1, used_, file_.get()) != used_) fail_to_write();
  written_ += std::exchange(used_, 0);
  if (size > buffer_.size()) buffer_.resize(size);
}

uint64_t Sink::close() {
  make_room(0);
  if (gzclose(file_.release()) != Z_OK) fail_to_write();
  return written_;
}

void Sink::fail_to_write() const {
  if (errno == EPIPE) throw report::OutputClosed();
  fail_errno("cannot write {}", name_);
}

}  // namespace sonde::exports
