#include <charconv>

#include "cli/reader_command.h"

namespace sonde::cli {
namespace {

class Tree : public ReaderCommand {
  [[nodiscard]] std::string_view examples() const override {
    return "sonde tree\n"
           "sonde tree --function parse --depth 3\n"
           "sonde tree --function malloc --callers";
  }

  void declare_own(Options& options) override {
    declare_filters(options, "Root the tree at this function");
    declare_split(options);
    declare_raw(options);
    options.flag("--callers", options_.callers, "Turn the tree over, with callers below callees");
    options.parsed("--depth", "N", count_parser(options_.depth), "Levels to show; 48 in text");
    const auto set_percent = [this](const std::string& word) {
      double percent = -1;
      const char* const end = word.data() + word.size() - (word.ends_with('%') ? 1 : 0);
      if (std::from_chars(word.data(), end, percent).ptr != end ||
          !(percent >= 0 && percent <= 100)) {
        throw UsageError(fmt::format("`{}` is not a number from 0 to 100", word));
      }
      options_.least_percent = percent;
    };
    options.parsed("--min-percent", "N", set_percent,
                   "Leave out lighter branches; at most 1 in text");
  }

  void print(report::Output& out, analyze::Scope& scope) override {
    report::print_tree(out, scope, view_, options_);
  }

  report::TreeOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_tree() { return std::make_unique<Tree>(); }

}  // namespace sonde::cli
