// For tests: a temporary folder in which to build small binaries.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <string>

namespace sonde::symbols {

class Workshop : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(folder_.data()), nullptr); }
  void TearDown() override { run("rm -r " + folder_); }

  [[nodiscard]] std::string path(const std::string& name) const { return folder_ + "/" + name; }
  void write(const std::string& name, const std::string& text) const {
    std::ofstream(path(name)) << text;
  }
  [[nodiscard]] bool succeeds(const std::string& command) const {
    return std::system(("cd " + folder_ + " && " + command).c_str()) == 0;
  }
  void run(const std::string& command) const { EXPECT_TRUE(succeeds(command)) << command; }
  [[nodiscard]] bool has_tool(const std::string& tool) const {
    return succeeds("command -v " + tool + " >/dev/null");
  }

 private:
  std::string folder_ = testing::TempDir() + "sonde-XXXXXX";
};

}  // namespace sonde::symbols
