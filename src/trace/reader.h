// Opens a trace, checks all of it, and saves what can be saved.
//
// The file may be far larger than memory. Opening reads it once, keeps the records and notes where
// each thread's chunks are. Events are read again when asked for, and the file is never mapped.
#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "base/file.h"
#include "trace/columns.h"
#include "trace/contents.h"
#include "trace/estimator.h"

namespace sonde::trace {

class Reader {
 public:
  enum class Need : uint8_t { kAll, kOps };

  // Throws if the file is no trace, or needs a newer sonde. Damage only shows in contents().
  // A pipe is copied to a temporary file. `name` is for errors.
  Reader(Descriptor file, std::string name);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const Contents& contents() const { return contents_; }

  // Any thread may call this. Throws if the chunk is malformed although its checksum was right.
  void load(const EventChunk& chunk, Need need, Columns& columns) const;

 private:
  struct Estimates {
    std::once_flag learnt;
    Estimator estimator;
  };

  void unpack(const EventChunk& chunk, Need need, Columns& columns) const;
  void learn() const;
  void read_file_header();
  void read_chunks();
  [[nodiscard]] FileOffset find_chunk(FileOffset from) const;
  // Shorter than `size` at the end of the file.
  std::string_view read(FileOffset offset, size_t size, std::string& buffer) const;

  Descriptor file_;
  std::string name_;
  Contents contents_;
  std::unique_ptr<Estimates> estimates_ = std::make_unique<Estimates>();
};

}  // namespace sonde::trace
