#include <gtest/gtest.h>

#include "base/error.h"
#include "cli/command.h"

namespace sonde::cli {
namespace {

using Words = std::vector<std::string>;

struct Parsed {
  explicit Parsed(Words words) {
    Options options;
    options.text("-o,--output", "FILE", output, "");
    options.list("--only", "GLOB", only, "");
    options.flag("--quiet", quiet, "");
    options.program(program);
    options.parse(std::move(words));
  }

  std::string output = "default";
  Words only;
  bool quiet = false;
  Words program;
};

TEST(Options, LeaveTheProgramsArgumentsAlone) {
  const Parsed parsed(
      {"--quiet", "--only", "[a,b]", "--only=c", "app", "-o", "--", "++", "", "--help"});
  EXPECT_TRUE(parsed.quiet);
  EXPECT_EQ(parsed.output, "default");
  EXPECT_EQ(parsed.only, (Words{"[a,b]", "c"}));
  EXPECT_EQ(parsed.program, (Words{"app", "-o", "--", "++", "", "--help"}));
  EXPECT_EQ(Parsed({"-o", "x", "--", "-app"}).program, Words{"-app"});
  EXPECT_EQ(Parsed({"-o", "app"}).program, Words{});  // As with -p; the command judges that.
}

TEST(Options, RefuseWhatIsWrong) {
  for (const Words& words : {Words{"-o"}, Words{"--loud", "app"}}) {
    EXPECT_THROW(Parsed{words}, UsageError);
  }
}

}  // namespace
}  // namespace sonde::cli
