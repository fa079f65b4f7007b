// Two visitors in one pass. Most of a pass is the machine's own work, which they then share.
#pragma once

#include "calls/call.h"

namespace sonde::calls {

// For replays, and not for the sums of a reduced trace.
template <typename A, typename B>
class Pair : public Visitor {
 public:
  struct Data {
    typename A::Data first;
    typename B::Data second;
  };

  Pair(A& first, B& second) : first_(first), second_(second) {}

  void begin_thread(const auto& thread) {
    first_.begin_thread(thread);
    second_.begin_thread(thread);
  }
  void begin_chunk(const auto& chunk, const auto& machine) {
    first_.begin_chunk(chunk, machine);
    second_.begin_chunk(chunk, machine);
  }
  void enter(Data& call, Data& parent, const Entry& entry) {
    first_.enter(call.first, parent.first, entry);
    second_.enter(call.second, parent.second, entry);
  }
  void detail(Data& call, std::string_view message) {
    first_.detail(call.first, message);
    second_.detail(call.second, message);
  }
  void paused(Data& call, Range<Ticks> span) {
    first_.paused(call.first, span);
    second_.paused(call.second, span);
  }
  void leave(Data& call, Data& parent, const Exit& exit) {
    first_.leave(call.first, parent.first, exit);
    second_.leave(call.second, parent.second, exit);
  }

 private:
  A& first_;
  B& second_;
};

}  // namespace sonde::calls
