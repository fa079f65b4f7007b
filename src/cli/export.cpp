#include "export/export.h"

#include <unistd.h>

#include <algorithm>

#include "cli/output_file.h"
#include "cli/reader_command.h"
#include "report/caveats.h"

namespace sonde::cli {
namespace {

using Packing = exports::Sink::Packing;

struct Format {
  std::string_view name;
  void (*write)(exports::Sink&, const analyze::Scope&);
  Packing packing = Packing::kPlain;
  bool is_text = true;
  uint64_t most_megabytes = UINT64_MAX;  // That viewers in a browser can be expected to open.
};

constexpr Format kFormats[] = {
    {"perfetto", exports::write_perfetto, Packing::kPlain, false, 500},
    {"chrome", exports::write_chrome, Packing::kPlain, true, 250},
    {"pprof", exports::write_pprof, Packing::kGzip, false},
    {"callgrind", exports::write_callgrind},
    {"folded", exports::write_folded},
};
constexpr std::string_view kChoices = "perfetto, chrome, pprof, callgrind, folded";

class Export : public Command {
  [[nodiscard]] std::string_view examples() const override {
    return "sonde export --format perfetto -o trace.pftrace\n"
           "sonde export --format chrome --from 1.5s --to 1.6s -o trace.json\n"
           "sonde export app.sonde --format pprof -o app.pb.gz\n"
           "sonde export --format folded --function parse -o parse.folded";
  }

  void declare(Options& options) override {
    options.operand("FILE", path_, trace_help());
    const auto set_format = [this](const std::string& word) {
      format_ = std::ranges::find(kFormats, word, &Format::name);
      if (format_ == std::end(kFormats)) fail_choice(word, kChoices);
    };
    options.parsed("--format", "perfetto|chrome|pprof|callgrind|folded", set_format,
                   "The format to write");
    options.text("-o,--output", "OUT", output_, "The file to write; standard output by default");
    declare_filters(options, filter_, "Only its calls, and what is inside them");
    declare_raw(options, filter_);
    declare_symbols(options, symbol_paths_);
  }

  int run() override {
    if (format_ == nullptr) throw UsageError(fmt::format("it needs --format, one of {}", kChoices));
    if (output_ == "-" && !format_->is_text && isatty(STDOUT_FILENO) == 1) {
      throw UsageError(fmt::format("{} is no text. Name a file with -o", format_->name));
    }
    const analyze::Model model(read_trace(path_), symbol_paths_);
    const analyze::Scope scope(model, filter_);
    for (const std::string& note : report::all_caveats(model.contents())) report::warn(note);
    uint64_t megabytes = 0;
    write_output(output_, {path_}, [&](Descriptor file) {
      exports::Sink out(std::move(file), output_ == "-" ? "the output" : output_, format_->packing);
      format_->write(out, scope);
      megabytes = out.close() / 1'000'000;
    });
    warn_of_refusals(model);
    if (megabytes > format_->most_megabytes) {
      report::warn(fmt::format(
          "the export is {} MB, and viewers in a browser may not open more than about {} MB. "
          "Narrow it with --from and --to, --thread or --function, or use `sonde view`",
          megabytes, format_->most_megabytes));
    }
    return 0;
  }

  std::string path_{kDefaultTrace};
  std::string output_ = "-";
  const Format* format_ = nullptr;
  analyze::Filter filter_;
  std::vector<std::string> symbol_paths_;
};

}  // namespace

std::unique_ptr<Command> make_export() { return std::make_unique<Export>(); }

}  // namespace sonde::cli
