#include "view/view.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <thread>

#include "base/paths.h"
#include "cli/output_file.h"
#include "cli/reader_command.h"
#include "export/sink.h"
#include "report/caveats.h"

namespace sonde::cli {
namespace {

// A launcher ends at once, and a browser itself may run for days. So only a quick failure counts.
bool open_in_browser(std::string path) {
  const char* const chosen = std::getenv("BROWSER");
  std::string program = chosen != nullptr && *chosen != '\0' ? chosen : "xdg-open";
  char* const words[] = {program.data(), path.data(), nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int descriptor = 0; descriptor <= STDERR_FILENO; ++descriptor) {
    posix_spawn_file_actions_addopen(&actions, descriptor, "/dev/null", O_RDWR, 0);
  }
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, words[0], &actions, nullptr, words, environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return false;
  int status = 0;
  for (int tries = 0; tries < 50 && waitpid(pid, &status, WNOHANG) == 0; ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return status == 0;
}

class View : public Command {
  [[nodiscard]] std::string_view examples() const override {
    return "sonde view\n"
           "sonde view app.sonde -o app.html\n"
           "sonde view --from 1.5s --to 1.6s\n"
           "sonde view before.sonde after.sonde";
  }

  void declare(Options& options) override {
    options.operands(
        "FILE", paths_,
        fmt::format("The trace, {} by default; or two, OLD NEW, to compare", kDefaultTrace));
    options.text("-o,--output", "PAGE", output_, "Write the page here, and open no browser");
    declare_filters(options, filter_, "Open the page at this function and its slow calls");
    declare_raw(options, filter_);
    options.list("--symbols", "DIR", symbol_paths_, "A sysroot, unstripped copies or debug files");
  }

  int run() override {
    if (paths_.size() > 2) throw UsageError("it takes one trace, or two: sonde view OLD NEW");
    if (paths_.empty()) paths_.emplace_back(kDefaultTrace);
    const std::string& path = paths_.back();
    const bool opens = output_.empty();
    // Not in /tmp, which a sandboxed browser cannot see.
    if (opens) output_ = (path == "-" ? "trace.sonde" : std::string(file_name(path))) + ".html";

    std::optional<analyze::Model> older;
    if (paths_.size() == 2) older.emplace(read_trace(paths_[0]), symbol_paths_);
    const analyze::Model model(read_trace(path), symbol_paths_);
    const view::Request request{.model = model,
                                .filter = filter_,
                                .file = path == kDefaultTrace ? "" : path,
                                .symbol_paths = symbol_paths_,
                                .older = older ? &*older : nullptr};
    write_output(output_, paths_, [&](Descriptor file) {
      const view::Page page = view::make_page(request);
      exports::Sink out(std::move(file), output_, exports::Sink::Packing::kPlain);
      out.write(page.html);
      out.close();
      if (!page.has_every_call && (filter_.from || filter_.to)) {
        report::warn(
            "that time has more calls than a browser can hold, so the timeline is summarised. "
            "Choose a shorter one for every call");
      }
    });
    if (!model.contents().complete()) {
      report::warn("warning: " + report::incompleteness(model.contents()));
    }
    warn_of_refusals(model);
    if (!opens) return 0;
    report::warn(open_in_browser("./" + output_)
                     ? fmt::format("wrote {}, and opened it in your browser", output_)
                     : fmt::format("wrote {}, but could not start a browser. Open it yourself, or "
                                   "name one in $BROWSER",
                                   output_));
    return 0;
  }

  std::vector<std::string> paths_;
  std::string output_;
  analyze::Filter filter_;
  std::vector<std::string> symbol_paths_;
};

}  // namespace

std::unique_ptr<Command> make_view() { return std::make_unique<View>(); }

}  // namespace sonde::cli
