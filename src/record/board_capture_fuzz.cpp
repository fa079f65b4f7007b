// Takes its input for what a board sends: once as the link, and once as the messages inside that.
#include "record/board_capture.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "remote/mux.h"

namespace sonde::record {
namespace {

class Idle final : public capture::Planner, public capture::Observer, public Output {
 public:
  std::shared_ptr<const capture::PlannedModule> plan(capture::ModuleFile /*file*/) override {
    return std::make_shared<capture::PlannedModule>(capture::PlannedModule{modules_++});
  }
  std::vector<capture::OpenCalls> unwind(const capture::StackSamples& /*stacks*/) override {
    return {};
  }
  void saw(const trace::Site& /*site*/) override {}
  void started() override {}
  void waits_for_program() override {}
  void waits_for_descendants() override {}
  bool must_stop() override { return false; }
  void stopped(const trace::End& /*end*/) override {}
  void snapshot(Ticks /*now*/) override {}
  trace::Writer& writer() override { return writer_; }
  bool finish(const std::optional<trace::End>& /*end*/) override { return true; }
  [[nodiscard]] bool is_regular() const override { return true; }
  void append(std::string_view /*chunks*/) override {}
  void replace(capture::Reducer::Purpose /*purpose*/, std::string&& /*chunks*/) override {}

 private:
  trace::ModuleId modules_ = 0;
  trace::Writer writer_{[](Bytes) {}};
};

Descriptor file_of(Bytes bytes) {
  Descriptor file(memfd_create("input", 0));
  write_all(file.get(), bytes, "the input");
  lseek(file.get(), 0, SEEK_SET);
  return file;
}

Descriptor unwrap(Bytes link) {
  Descriptor messages = file_of({});
  remote::Mux mux(file_of(link), file_of({}), [](remote::Notice, uint32_t) {});
  mux.send(remote::Stream::kToBoard, file_of(link));
  mux.receive(remote::Stream::kToHost, Descriptor(dup(messages.get())));
  mux.receive(remote::Stream::kOutput, file_of({}));
  mux.receive(remote::Stream::kErrors, file_of({}));
  while (mux.loss().empty() || !mux.has_received_all()) mux.turn();
  lseek(messages.get(), 0, SEEK_SET);
  return messages;
}

void listen(const Descriptor& messages) {
  Idle idle;
  SlowNames names({{"read", 1}});
  BoardFiles files("board", {});
  BoardCapture capture({idle, names, idle, idle, files, [](const remote::ToBoard&) {}});
  try {
    while (auto message = remote::read_from_board(messages)) capture.take(std::move(*message));
  } catch (const Error&) {  // The right answer to most inputs.
  }
}

}  // namespace
}  // namespace sonde::record

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace sonde::record;
  for (const char* name : {"HOME", "XDG_CACHE_HOME"}) unsetenv(name);  // So there is no cache.
  listen(unwrap({data, size}));
  listen(file_of({data, size}));
  return 0;
}
