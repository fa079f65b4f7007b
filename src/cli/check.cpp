#include "report/check.h"

#include <unistd.h>

#include <algorithm>

#include "cli/reader_command.h"
#include "symbols/name_pattern.h"

namespace sonde::cli {
namespace {

constexpr int kBroken = 1;
constexpr size_t kOffendersInText = 10;
constexpr size_t kOffendersInData = 100;
constexpr size_t kMostOffenders = 10'000;

class Check : public ReaderCommand {
  [[nodiscard]] std::string_view examples() const override {
    return "sonde check --budget 'max(control_step) < 500us'\n"
           "sonde check --budget 'p99.9(mix) <= 2ms' 'count(mix, malloc) == 0'\n"
           "sonde check run.sonde --budgets budgets.txt --junit results.xml";
  }

  void declare_operands(Options& options) override {
    options.operands("FILE", operands_, trace_help());
  }

  void declare_own(Options& options) override {
    options.list("--budget", "RULE...", rules_,
                 "Compares max, min, mean, total, pNN, jitter or calls of a function, or "
                 "count(F, X) of what is below it, with a bound");
    options.list("--budgets", "FILE", files_, "Reads budgets, one to a line; # starts a comment");
    options.text("--junit", "FILE", junit_path_, "Also write the verdicts as JUnit XML");
    options.parsed("--top", "N", count_parser(top_), "Offending calls to show for each budget");
    declare_filters(options, "Judge only the budgets of this function");
  }

  int run() override {
    filter_.raw = true;
    try {
      sort_operands();
      read_budgets();
      read(file_.empty() ? std::string(kDefaultTrace) : file_, filter_,
           [this](report::Output& out, analyze::Scope& scope) { print(out, scope); });
    } catch (const Error& error) {
      // Or else CI would show the results of an earlier run.
      if (budgets_.empty())
        budgets_.push_back({.text = "reading the budgets", .function = "sonde"});
      write_junit([&](report::Output& out) { report::write_junit(out, budgets_, error.what()); });
      throw;
    }
    return status_;
  }

  // The rules after the first of one --budget arrive as operands.
  void sort_operands() {
    for (const std::string& word : operands_) {
      const bool is_rule = !rules_.empty() && word.find_first_of("(<>=") != std::string::npos &&
                           access(word.c_str(), F_OK) != 0;
      if (is_rule) {
        rules_.push_back(word);
      } else if (file_.empty()) {
        file_ = word;
      } else {
        throw UsageError(fmt::format(
            "`{}` and `{}` cannot both be the trace. Put each budget in quotes, after --budget",
            file_, word));
      }
    }
  }

  void read_budgets() {
    for (const std::string& rule : rules_) budgets_.push_back(analyze::parse_budget(rule));
    for (const std::string& path : files_) {
      const std::optional<std::string> text = read_file(path == "-" ? "/dev/stdin" : path);
      if (!text) fail_errno("cannot read the budgets in {}", path);
      for (analyze::Budget& budget : analyze::parse_budgets(*text, path)) {
        budgets_.push_back(std::move(budget));
      }
    }
    if (budgets_.empty()) {
      throw UsageError("give a budget, such as --budget 'max(f) < 500us', or --budgets FILE");
    }
    const std::string only = std::exchange(filter_.function, "");
    if (only.empty()) return;
    const symbols::NamePattern pattern(only);
    std::erase_if(budgets_, [&](const auto& budget) { return !pattern.matches(budget.function); });
    if (budgets_.empty()) throw UsageError(fmt::format("no budget is about `{}`", only));
  }

  void print(report::Output& out, analyze::Scope& scope) override {
    const size_t top = top_.value_or(view_.all                               ? kMostOffenders
                                     : view_.format == report::Format::kText ? kOffendersInText
                                                                             : kOffendersInData);
    const std::vector<analyze::Judgement> judgements = analyze::judge(scope, budgets_, top);
    // Before any output, whose reader may go away.
    const analyze::Verdict verdict = analyze::verdict_on_all(judgements);
    status_ = verdict == analyze::Verdict::kHolds    ? 0
              : verdict == analyze::Verdict::kBroken ? kBroken
                                                     : kCannotJudge;
    write_junit([&](report::Output& xml) { report::write_junit(xml, scope.model(), judgements); });
    report::print_check(out, scope, view_, judgements, file_);
  }

  // Only the first time.
  void write_junit(const std::function<void(report::Output&)>& write) {
    const std::string path = std::exchange(junit_path_, "");
    if (path.empty()) return;
    const auto close = [](std::FILE* file) { std::fclose(file); };
    const std::unique_ptr<std::FILE, decltype(close)> stream(std::fopen(path.c_str(), "we"));
    if (!stream) fail_errno("cannot write {}", path);
    report::Output out(stream.get());
    write(out);
    out.flush();
  }

  std::vector<std::string> operands_;
  std::vector<std::string> rules_;
  std::vector<std::string> files_;
  std::string file_;
  std::string junit_path_;
  std::optional<size_t> top_;
  std::vector<analyze::Budget> budgets_;
  int status_ = kCannotJudge;
};

}  // namespace

std::unique_ptr<Command> make_check() { return std::make_unique<Check>(); }

}  // namespace sonde::cli
