#include <elf.h>
#include <malloc.h>
#include <unistd.h>

#include <cstring>
#include <deque>

#include "cli/reader_command.h"
#include "report/graph.h"

namespace sonde::cli {
namespace {

using report::GraphOptions;
using Ask = GraphOptions::Ask;

bool is_elf(const std::string& path) {
  const Descriptor file = symbols::open_if_regular(path);
  char magic[SELFMAG] = {};
  return file && read(file.get(), magic, SELFMAG) == SELFMAG &&
         std::memcmp(magic, ELFMAG, SELFMAG) == 0;
}

class Graph : public Command {
  [[nodiscard]] std::string_view examples() const override {
    return "sonde graph ./program --function parse --depth 2\n"
           "sonde graph ./program --function control_step --paths-to malloc\n"
           "sonde graph test1.sonde test2.sonde --never-run\n"
           "sonde graph --function put_pixel_rows --format svg >graph.svg";
  }

  void declare(Options& options) override {
    options.operands("FILE", paths_,
                     fmt::format("Traces to merge, or programs; {} by default", kDefaultTrace));
    declare_filters(options, filter_, "Start from this function");
    options.flag("--callers", options_.callers, "Go up to its callers, and not down");
    options.parsed("--depth", "N", count_parser(options_.depth), "Levels of calls to follow");
    options.text("--paths-to", "NAME", options_.goal, "How it can reach this, and which ways ran");
    options.flag("--never-run", never_run_, "The functions and calls that no trace has");
    options.flag("--coverage", coverage_, "The share of functions and calls that ran, by file");
    options.flag("--recursion", recursion_, "The cycles");
    options.parsed("--limit", "N", count_parser(options_.limit),
                   "The most paths (10), rows, or edges of a tree or picture");
    options.flag("--all", view_.all, "Prune nothing, and shorten no name");
    const auto set_format = [this](const std::string& word) {
      options_.picture = word == "dot"   ? GraphOptions::Picture::kDot
                         : word == "svg" ? GraphOptions::Picture::kSvg
                                         : GraphOptions::Picture::kNone;
      if (options_.picture == GraphOptions::Picture::kNone) {
        view_.format = format_named(word, "text, json, csv, dot, svg");
      }
    };
    options.parsed("--format", "text|json|csv|dot|svg", set_format, "Text by default");
    options.list("--symbols", "DIR", symbol_paths_, "A sysroot, unstripped copies or debug files");
  }

  void choose_question(bool has_traces) {
    for (const auto& [asked, ask] : {std::pair(never_run_, Ask::kNeverRun),
                                     {coverage_, Ask::kCoverage},
                                     {recursion_, Ask::kRecursion},
                                     {!options_.goal.empty(), Ask::kPaths}}) {
      if (asked && std::exchange(options_.ask, ask) != Ask::kShape) {
        throw UsageError("give only one of --never-run, --coverage, --recursion and --paths-to");
      }
    }
    if (!has_traces &&
        (never_run_ || coverage_ || filter_.from || filter_.to || !filter_.threads.empty())) {
      throw UsageError(
          "--never-run, --coverage, --thread, --from and --to need a trace. Make one with `sonde "
          "record PROGRAM`");
    }
    if (options_.callers && filter_.function.empty()) {
      throw UsageError("--callers needs --function, to say whose");
    }
    if ((recursion_ || options_.ask == Ask::kPaths) &&
        (options_.callers || options_.depth || !filter_.layers.empty())) {
      throw UsageError("--paths-to and --recursion take no --callers, --depth or --layer");
    }
    if (coverage_ && options_.picture != GraphOptions::Picture::kNone) {
      throw UsageError("--coverage is a table; --never-run can be drawn");
    }
    options_.function =
        filter_.function.empty() && options_.ask == Ask::kPaths ? "main" : filter_.function;
    if (!filter_.layers.empty()) options_.layers = filter_.layers;
  }

  int run() override {
    // Each phase frees large tables, whose pages the next can then use without faults.
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 256 << 20);
    if (paths_.empty()) paths_.emplace_back(kDefaultTrace);
    callgraph::Request request{.symbol_paths = symbol_paths_};
    std::erase_if(paths_, [&](const std::string& path) {
      const bool is_program = is_elf(path);
      if (is_program) request.files.push_back({.identity = {path}, .own = true});
      return is_program;
    });
    choose_question(!paths_.empty());

    // A function that never ran is in the graph, and not in a trace's scope.
    const analyze::Filter filter{
        .threads = filter_.threads, .from = filter_.from, .to = filter_.to};
    std::deque<analyze::Model> models;
    std::deque<analyze::Scope> scopes;
    std::vector<const analyze::Scope*> traces;
    for (const std::string& path : paths_) {
      models.emplace_back(read_trace(path), symbol_paths_);
      traces.push_back(&scopes.emplace_back(models.back(), filter));
    }
    try {
      report::Output out = options_.picture == GraphOptions::Picture::kNone
                               ? report::Output(stdout, view_.format)
                               : report::Output(stdout);
      // Never freed: the process is about to end, and a large graph is slow to take apart.
      static const analyze::Overlay* volatile overlay = nullptr;
      overlay = new analyze::Overlay(make_overlay(std::move(request), traces));
      print_graph(out, *overlay, view_, options_);
      out.flush();
    } catch (const report::OutputClosed&) {
      return 0;
    }
    return 0;
  }

  std::vector<std::string> paths_;
  std::vector<std::string> symbol_paths_;
  analyze::Filter filter_;
  report::View view_;
  GraphOptions options_;
  bool never_run_ = false;
  bool coverage_ = false;
  bool recursion_ = false;
};

}  // namespace

std::unique_ptr<Command> make_graph() { return std::make_unique<Graph>(); }

}  // namespace sonde::cli
