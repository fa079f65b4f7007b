#include "record/caller.h"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include <charconv>
#include <cstdlib>
#include <cstring>

#include "base/error.h"

namespace sonde::record {
namespace {

std::optional<uint32_t> id_in(const char* variable) {
  const char* text = getenv(variable);
  if (text == nullptr) return std::nullopt;
  uint32_t id = 0;
  const auto [end, error] = std::from_chars(text, text + strlen(text), id);
  return error == std::errc() && *end == '\0' && id != UINT32_MAX ? std::optional(id)
                                                                  : std::nullopt;
}

}  // namespace

std::optional<inject::User> caller_ids() {
  const std::optional<uint32_t> uid = id_in("SUDO_UID");
  const std::optional<uint32_t> gid = id_in("SUDO_GID");
  if (geteuid() != 0 || !uid || !gid) return std::nullopt;
  return inject::User{*uid, *gid};
}

std::optional<inject::User> caller() {
  if (geteuid() != 0) return std::nullopt;
  std::optional<inject::User> user = caller_ids();
  if (!user) {
    fail(
        "--user needs SUDO_UID and SUDO_GID to name the caller, and they do not\n"
        "Run sonde through sudo, or set both.");
  }
  user->groups = {user->gid};
  user->environment = {"SUDO_UID", "SUDO_GID", "SUDO_USER", "SUDO_COMMAND", "SUDO_HOME", "MAIL"};
  const passwd* account = getpwuid(user->uid);
  if (account == nullptr) {
    user->environment.insert(user->environment.end(), {"USER", "LOGNAME", "HOME=/"});
    return user;
  }
  const std::string name = account->pw_name;
  user->environment.insert(user->environment.end(), {"USER=" + name, "LOGNAME=" + name,
                                                     std::string("HOME=") + account->pw_dir,
                                                     std::string("SHELL=") + account->pw_shell});
  int count = 1;
  while (getgrouplist(name.c_str(), user->gid, user->groups.data(), &count) < 0) {
    user->groups.resize(static_cast<size_t>(count));
  }
  user->groups.resize(static_cast<size_t>(count));
  return user;
}

}  // namespace sonde::record
