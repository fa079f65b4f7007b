// The options that say how to reach a board.
#pragma once

#include "base/duration.h"
#include "cli/command.h"
#include "record/target.h"

namespace sonde::cli {

inline void declare_target(Options& options, record::Target& target) {
  const auto set_host = [&target](const std::string& word) {
    // ssh would take it for an option, and some of those run commands.
    if (word.empty() || word[0] == '-') throw UsageError("it must be a host, such as root@board");
    target.host = word;
  };
  const auto set_timeout = [&target](const std::string& word) {
    target.link_timeout = parse_duration(word);
    if (target.link_timeout < std::chrono::seconds(1)) throw UsageError("it must be at least 1s");
  };
  options.parsed("--target", "HOST", set_host, "Run on this board, through ssh");
  options.text("--rsh", "COMMAND", target.rsh, "Reach the board by `COMMAND HOST sh` instead");
  options.text("--target-dir", "DIR", target.folder, "Where the board may keep the recorder");
  options.parsed("--link-timeout", "TIME", set_timeout,
                 "Give up a board that is silent for so long; 20s by default");
}

inline void check_target(const record::Target& target) {
  if (target.host.empty() &&
      (!target.rsh.empty() || !target.folder.empty() || target.link_timeout)) {
    throw UsageError("--rsh, --target-dir and --link-timeout need --target HOST");
  }
}

}  // namespace sonde::cli
