// The recorder that `sonde record --target` sends to a board, and starts from a shell there:
//
//   recorder                  prints the hash of its own file, which shows that it is whole and
//   runs recorder MARKER FOLDER    greets the host after MARKER, and serves it from FOLDER
#include <malloc.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "base/error.h"
#include "inject/launch.h"
#include "remote/content.h"
#include "target/recording.h"
#include "target/relay.h"

namespace sonde::target {
namespace {

void obey(Descriptor from_host, Descriptor to_host) {
  Host host(std::move(from_host), std::move(to_host));
  try {
    const remote::ToBoard order = host.receive();
    const auto* wanted = std::get_if<remote::Record>(&order);
    wanted != nullptr ? host.send(record(*wanted, host)) : host.send(capture::diagnose());
  } catch (const inject::LaunchError& error) {
    host.send(remote::Failure{error.what(), error.status});
  } catch (const std::bad_alloc&) {
    host.send(remote::Failure{"out of memory"});
  } catch (const std::exception& error) {
    host.send(remote::Failure{error.what()});
  }
}

void say(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

void run(std::span<char*> words) {
  if (words.size() == 1) return say(remote::content_hash(open_to_read(words[0])));
  if (words.size() != 3) fail("this program is for `sonde record --target` to run");
  if (chdir(words[2]) != 0) fail_errno("cannot go to {}", words[2]);
  mallopt(M_ARENA_MAX, 1);  // What one thread frees, another can use.
  prctl(PR_SET_NAME, "sonde-recorder");
  say(fmt::format("{} ready {}", words[1], remote::dialect()));
  relay(obey);
}

}  // namespace
}  // namespace sonde::target

// The C++ library's own would bring a demangler.
namespace __gnu_cxx {
void __verbose_terminate_handler() { std::abort(); }
}  // namespace __gnu_cxx

int main(int argc, char** argv) {
  try {
    sonde::target::run({argv, static_cast<size_t>(argc)});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
