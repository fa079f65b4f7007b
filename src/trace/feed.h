// Unpacks chunks on a second thread, a few ahead of the one that uses them.
#pragma once

#include <array>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "trace/reader.h"

namespace sonde::trace {

class Feed {
 public:
  Feed(const Reader& reader, std::vector<const EventChunk*> chunks,
       Reader::Need need = Reader::Need::kAll);
  Feed(const Feed&) = delete;
  Feed& operator=(const Feed&) = delete;
  ~Feed();

  // The columns of the next chunk, valid until the next call. Throws what loading it threw.
  const Columns& next();

 private:
  static constexpr size_t kSlots = 5;

  void load_all(const Reader& reader, Reader::Need need);

  std::vector<const EventChunk*> chunks_;
  std::array<Columns, kSlots> slots_;
  std::mutex mutex_;
  std::condition_variable changed_;
  size_t loaded_ = 0;
  size_t taken_ = 0;  // The last one taken is still in use.
  bool stopping_ = false;
  std::exception_ptr failure_;
  std::thread loader_;
};

}  // namespace sonde::trace
