// What a command is made of. Each lives in a file of its own, and main.cpp lists them.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace sonde::cli {

// Declares a command's arguments. CLI11 parses them, in one file because it compiles slowly.
// `names` is such as "-o,--output". The variables keep their defaults unless given.
// The help, the man page and the completions are made from these; see manual.h.
class Options {
 public:
  // Gets one value. If that is wrong, it throws a UsageError, which is shown after the option.
  using Parser = std::function<void(const std::string&)>;
  enum class Kind : uint8_t { kFlag, kValue, kOperand, kOperands };
  struct Option {
    Kind kind;
    std::string names;
    std::string placeholder;
    Parser parser;
    std::string help;

    [[nodiscard]] bool is_operand() const { return kind >= Kind::kOperand; }
  };

  void flag(std::string names, bool& value, std::string help);
  void text(std::string names, std::string placeholder, std::string& value, std::string help);
  // May be given many times.
  void list(std::string names, std::string placeholder, std::vector<std::string>& values,
            std::string help);
  // Calls `parser` each time the option is given.
  void parsed(std::string names, std::string placeholder, Parser parser, std::string help);
  // An argument without a name, which may be left out.
  void operand(std::string placeholder, std::string& value, std::string help);
  // Any number of them.
  void operands(std::string placeholder, std::vector<std::string>& values, std::string help);
  // Requires a program: everything from the first word that is no option, or after `--`, untouched.
  void program(std::vector<std::string>& words) { program_ = &words; }

  // Sets the variables. Returns false if the help was asked for instead.
  bool parse(std::vector<std::string> words);

  [[nodiscard]] const std::vector<Option>& all() const { return options_; }
  [[nodiscard]] bool takes_program() const { return program_ != nullptr; }
  // The option of that name, if a value must follow it.
  [[nodiscard]] const Option* taking_value(std::string_view name) const;

 private:
  void split_off_program(std::vector<std::string>& words) const;

  std::vector<Option> options_;
  std::vector<std::string>* program_ = nullptr;
};

class Command {
 public:
  virtual ~Command() = default;

  // A few command lines, one per line, with which the help opens.
  [[nodiscard]] virtual std::string_view examples() const = 0;
  virtual void declare(Options& options) = 0;
  // Returns the exit status. main() prints what it throws, and picks the status for that.
  virtual int run() = 0;
};

std::unique_ptr<Command> make_run();  // The bare `sonde PROGRAM`.
std::unique_ptr<Command> make_record();
std::unique_ptr<Command> make_report();
std::unique_ptr<Command> make_tree();
std::unique_ptr<Command> make_flow();
std::unique_ptr<Command> make_why();
std::unique_ptr<Command> make_check();
std::unique_ptr<Command> make_diff();
std::unique_ptr<Command> make_graph();
std::unique_ptr<Command> make_view();
std::unique_ptr<Command> make_export();
std::unique_ptr<Command> make_info();
std::unique_ptr<Command> make_doctor();

inline constexpr std::string_view kDefaultTrace = "trace.sonde";
inline constexpr const char* kLayersPlaceholder = "LAYER,...";
// A command that passes on a program's status keeps its own apart, as env(1) does.
inline constexpr int kFailedBesideProgram = 125;
// For `check`, 1 means that a budget is broken, and nothing else may.
inline constexpr int kCannotJudge = 2;

}  // namespace sonde::cli
