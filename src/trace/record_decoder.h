// Turns chunks of records into Contents, trusting nothing in them.
#pragma once

#include <map>
#include <protozero/pbf_reader.hpp>
#include <string>
#include <string_view>

#include "trace/contents.h"

namespace sonde::trace {

class RecordDecoder {
 public:
  explicit RecordDecoder(Contents& contents);

  // Returns false if the payload is malformed. The records before the flaw are kept.
  [[nodiscard]] bool add_records(std::string_view payload);
  void add_events(ThreadId thread, uint32_t sequence, EventChunk chunk);
  // Repairs what refers to a record that never came.
  void finish();

 private:
  struct PendingThread {
    ThreadEvents events;
    uint32_t next_sequence = 0;
  };

  void add_record(protozero::pbf_reader& chunk);
  void add_functions(protozero::pbf_reader& chunk);
  template <typename T>
  void decode(protozero::pbf_reader& message, T& value);
  template <typename T>
  T decoded(protozero::pbf_reader& message);
  template <typename T>
  T& grown_to(std::vector<T>& table, uint64_t index, const T& filler);
  void spend(uint64_t bytes);
  Reduced& reduced();
  void repair(Site& site) const;
  void repair(Reduced& reduced);

  Contents& contents_;
  std::map<ThreadId, PendingThread> threads_;
  std::string unpacked_;
  uint64_t allowance_;  // The memory that the records may still take.
  bool has_start_ = false;
  bool has_clock_ = false;
};

}  // namespace sonde::trace
