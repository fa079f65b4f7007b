#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "cli/target_options.h"
#include "record/board.h"
#include "report/fields.h"
#include "report/layout.h"

namespace sonde::cli {
namespace {

using capture::Check;

std::string_view state_name(Check::State state) {
  constexpr std::array<std::string_view, 3> kNames = {"ok", "limited", "missing"};
  return kNames[static_cast<size_t>(state)];
}

Check as_check(const trace::LayerState& layer) {
  const Check::State state = !layer.recorded        ? Check::State::kMissing
                             : layer.reason.empty() ? Check::State::kOk
                                                    : Check::State::kLimited;
  return {std::string(layer_name(layer.layer)), state,
          state == Check::State::kOk ? "can be recorded in full" : layer.reason, layer.remedy};
}

void print_check(report::Output& out, const Check& check) {
  const bool fine = check.state == Check::State::kOk;
  report::print_paragraph(out, fmt::format("  {:<15}{:<9}", check.name, state_name(check.state)),
                          fine ? report::Style::kPlain : report::Style::kWarning, check.found);
}

void print_text(report::Output& out, const capture::Diagnosis& diagnosis, const std::string& host) {
  std::vector<std::string> remedies;
  const auto show = [&](const Check& check) {
    print_check(out, check);
    if (!check.remedy.empty() && std::ranges::count(remedies, check.remedy) == 0) {
      remedies.push_back(check.remedy);
    }
  };
  out.print("{}\n", out.styled(report::Style::kBold, "Layers"));
  for (const trace::LayerState& layer : diagnosis.layers) show(as_check(layer));
  // A check's remedy is part of its layer's, and on its own could undo some of that.
  const bool layers_advise = !remedies.empty();
  out.print("\n{}\n", out.styled(report::Style::kBold, "What they rest on"));
  for (const Check& check : diagnosis.checks) {
    layers_advise ? print_check(out, check) : show(check);
  }
  const std::string board = printable(shell_word(host));
  if (remedies.empty()) {
    return out.print("\nNext: sonde {}PROGRAM\n", host.empty() ? "" : "--target " + board + " ");
  }
  out.print("\n{}\n", out.styled(report::Style::kBold,
                                 host.empty() ? "To allow more" : "To allow more, on " + board));
  // Not wrapped, so that a command can be copied.
  out.stop_folding();
  for (const std::string& remedy : remedies) out.print("  {}\n", remedy);
}

void print_json(report::Output& out, const capture::Diagnosis& diagnosis) {
  report::Json json(out);
  json.begin_object("layers");
  for (const trace::LayerState& layer : diagnosis.layers) {
    json.begin_object(layer_name(layer.layer));
    json.boolean("available", layer.recorded);
    json.text("reason", layer.reason);
    json.text("remedy", layer.remedy);
    json.end();
  }
  json.end();
  json.begin_array("checks");
  for (const Check& check : diagnosis.checks) {
    json.begin_object();
    json.text("name", check.name);
    json.text("state", state_name(check.state));
    json.text("found", check.found);
    json.text("remedy", check.remedy);
    json.end();
  }
  json.end();
  json.end();
}

class Doctor : public Command {
 public:
  [[nodiscard]] std::string_view examples() const override {
    return "sonde doctor\nsonde doctor --target root@board\nsonde doctor --format json";
  }

  void declare(Options& options) override {
    const auto set_format = [this](const std::string& word) {
      if (word != "text" && word != "json") throw UsageError("it must be text or json");
      json_ = word == "json";
    };
    options.parsed("--format", "text|json", set_format, "Text by default");
    declare_target(options, target_);
  }

  int run() override {
    check_target(target_);
    const capture::Diagnosis diagnosis =
        target_.host.empty() ? capture::diagnose() : record::diagnose(target_, report::warn);
    report::Output out(stdout, json_ ? report::Format::kJson : report::Format::kText);
    json_ ? print_json(out, diagnosis) : print_text(out, diagnosis, target_.host);
    out.flush();
    return 0;
  }

 private:
  bool json_ = false;
  record::Target target_;
};

}  // namespace

std::unique_ptr<Command> make_doctor() { return std::make_unique<Doctor>(); }

}  // namespace sonde::cli
