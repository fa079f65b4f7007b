// Starts the program, with everything that we inherited ourselves.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "inject/user.h"

namespace sonde::inject {

// The program could not be run. `status` is what a shell would give: 126 or 127.
class LaunchError : public Error {
 public:
  LaunchError(const std::string& program, int error);
  int status;
};

// Call it before a fork. A Launch does.
void allow_tracing_of_children();

// A child that waits before its exec. Make it before changing any signal, limit or priority.
class Launch {
 public:
  explicit Launch(const std::vector<std::string>& command, const std::optional<User>& user = {});
  // Ends the child if it was never let go.
  ~Launch();
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] const std::string& path() const { return path_; }

  void let_go();
  // Whether the exec has happened. Throws a LaunchError if it failed.
  bool has_started();

 private:
  std::string path_;
  pid_t pid_ = 0;
  Descriptor channel_;
  bool waiting_ = true;
};

}  // namespace sonde::inject
