// Turns perf's records into events.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/file.h"
#include "kernel/cpu.h"
#include "kernel/event.h"
#include "kernel/sources.h"

namespace sonde::kernel {

class Decoder {
 public:
  Decoder();

  // Tells which source the samples with perf's `id` come from. Ids must come in rising order.
  void add(uint64_t id, const Source& source, uint64_t sample_type);

  // Fills in a fresh event. False for a record that is of no interest.
  bool decode(Bytes record, Event& event);

 private:
  struct Route {
    uint64_t first_id = 0;
    const Source* source = nullptr;
    uint64_t sample_type = 0;
  };

  bool decode_sample(Bytes body, Event& event);
  bool decode_fields(const Source& source, Bytes raw, Event& event);
  void decode_span(const Source& source, Bytes raw, Event& event);
  void learn_tid(uint32_t global, uint32_t local);
  void decode_other_task(const Source& source, Bytes raw, Event& event);
  [[nodiscard]] bool is_tracer(uint32_t tid, std::string_view name) const;

  const Cpu& cpu_ = running_cpu();
  std::vector<Route> routes_;
  std::map<std::string, std::string, std::less<>> irq_names_;
  pid_t own_pid_;
  std::string own_name_;
  // Inside a PID namespace, the fields of tracepoints still hold the machine's thread ids.
  bool translates_tids_;
  std::unordered_map<uint32_t, uint32_t> local_tids_;
};

}  // namespace sonde::kernel
