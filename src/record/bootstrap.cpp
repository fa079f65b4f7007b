// The remote command is just `sh`, which every login shell and every --rsh passes on unharmed, and
// the script follows on its input. That script knows which recorders the host has, so a board that
// has kept its own needs no round trip. Its answers follow a random marker, which sets them apart
// from banners and the noise of start-up files.
#include "record/bootstrap.h"

#include <poll.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <map>

#include "base/hexadecimal.h"
#include "base/progress.h"
#include "base/text.h"
#include "remote/content.h"
#include "remote/messages.h"
#include "symbols/module_identity.h"

namespace sonde::record {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

constexpr std::array kCpus = {"x86_64", "i386", "arm64", "armhf", "armel"};
constexpr std::string_view kUsualFolders =
    R"("$TMPDIR" /tmp /var/tmp /dev/shm /run "$HOME" /data/local/tmp .)";
constexpr size_t kMostNoise = 256 << 10;
constexpr int kMostAnswers = 12;
constexpr auto kTimeToLogIn = 60s;
constexpr auto kQuietTime = 5s;
constexpr auto kLongestTimePerByte = 500us;

// A shell reads ahead, so this is one command, and nothing follows until it asks. It works inside
// the folder that it has checked, which nobody can then swap for another. A file gets its name only
// when it has shown that it is whole and runs, and shows that again each time.
constexpr std::string_view kScript = R"sh(
s_say() { printf '\n%s %s\n' "$s_marker" "$*"; }
s_runs() { [ -f $1 ] && [ "$(./$1 </dev/null)" = $s_hash ]; }
s_enter() {
  [ -n "$1" ] && cd "$s_home" && cd -- "$1" >/dev/null || return
  mkdir -m 700 $s_own
  [ ! -h $s_own ] && cd ./$s_own && [ -O . ] || return
  case $(ls -ld .) in drwx--[-S]---*) ;; *) return 1 ;; esac
}
s_tidy() { rm -f $s_new; rmdir ../$s_own; } 2>/dev/null
s_install() {
  echo : >$s_new && chmod 700 $s_new && ./$s_new </dev/null || return
  for s_file in recorder-*; do [ "$s_file" = recorder-$s_hash ] || rm -f "$s_file"; done
  s_say send $s_cpu
  if [ "$(echo ab | head -c 1)" = a ]; then head -c $s_size; else dd bs=1 count=$s_size; fi |
    { cat >$s_new || cat >/dev/null; }
  s_runs $s_new && mv -f $s_new recorder-$s_hash || return
  find . -name new-\* -mtime +0 -exec rm -f {} \; </dev/null
  return 0
}
s_home=$(pwd) s_own=.sonde-$(id -u 2>/dev/null) s_new=new-$s_marker s_hash=
trap 's_tidy; exit' HUP PIPE TERM
case $(uname -m) in
  x86_64) s_cpus=x86_64 ;;
  i?86) s_cpus=i386 ;;
  aarch64 | arm64) s_cpus=arm64 ;;
  armv[56]*l) s_cpus=armel ;;
  armv[78]l) s_cpus='armel armhf'
    for s_file in /lib/ld-*armhf*; do [ -e "$s_file" ] && s_cpus='armhf armel'; done ;;
  *) s_say unknown "$(uname -m)"; exit ;;
esac
for s_cpu in $s_cpus; do s_choose $s_cpu && break; done
[ -n "$s_hash" ] || { s_say missing ${s_cpus%% *}; exit; }
for s_folder; do
  s_enter "$s_folder" 2>/dev/null || continue
  if { s_runs recorder-$s_hash || s_install; } 2>/dev/null; then
    PWD=$s_home
    unset OLDPWD
    s_say run $s_cpu
    exec ./recorder-$s_hash $s_marker "$s_home"
  fi
  s_tidy
done
s_say nowhere $s_cpu
exit
)sh";

std::string recorder_folder() {
  const std::string self = read_link("/proc/self/exe").value_or("");
  return self.substr(0, self.rfind('/', self.rfind('/') - 1)) + "/lib/sonde";
}

std::string how_to_build(std::string_view cpu) {
  return fmt::format(
      "In sonde's source folder, run this, and install again if you had: scripts/build-recorders "
      "{}",
      cpu);
}

std::string new_marker() {
  std::array<uint8_t, 8> bytes{};
  if (getrandom(bytes.data(), bytes.size(), 0) < 0) fail_errno("cannot get random bytes");
  return hexadecimal(bytes);
}

class Bootstrap {
 public:
  Bootstrap(const Target& target, Rsh& rsh, const Descriptor& signals, const Tell& tell)
      : target_(target), rsh_(rsh), signals_(signals), tell_(tell) {}

  void run() {
    const std::string text = script();
    unsent_ = remote::bytes_of(text);
    for (int answers = 0; answers < kMostAnswers; ++answers) {
      const std::string line = next_answer();
      const std::string verb = line.substr(0, line.find(' '));
      const std::string word = line.substr(std::min(verb.size() + 1, line.size()));
      if (verb == "ready" && word == remote::dialect() && unsent_.empty()) return;
      if ((verb != "send" && verb != "run") || !recorders_.contains(word)) {
        refuse(verb, printable(word));
      }
      cpu_ = word;
      if (verb == "run") continue;
      unsent_ = recorders_[word].bytes();
      was_sent_ = true;
      progress_.emplace(fmt::format("sending the recorder to {}", target_.host), unsent_.size());
    }
    refuse("", "");
  }

 private:
  std::string script() {
    std::string choices;
    for (const char* cpu : kCpus) {
      const std::string path = fmt::format("{}/recorder-{}", recorder_folder(), cpu);
      const Descriptor file = symbols::open_if_regular(path);
      if (!file) continue;
      Mapping content = map_file(file, path);
      choices += fmt::format("{}) s_hash={} s_size={} ;; ", cpu, remote::content_hash(file),
                             content.bytes().size());
      recorders_[cpu] = std::move(content);
    }
    return fmt::format(
        "{{\ns_marker={}\nset -- {}\ns_choose() {{ case $1 in {}*) false ;; esac; }}{}}}\n",
        marker_, target_.folder.empty() ? std::string(kUsualFolders) : shell_word(target_.folder),
        choices, kScript);
  }

  [[noreturn]] void refuse(const std::string& verb, const std::string& word) const {
    const std::string& host = target_.host;
    if (verb == "unknown") {
      fail("{} has the CPU `{}`; sonde records on little-endian x86 and ARM, from ARMv5TE", host,
           word);
    }
    if (verb == "missing" && std::ranges::count(kCpus, word) > 0) {
      fail("{} needs the recorder for {}, which is not in {}\n{}", host, word, recorder_folder(),
           how_to_build(word));
    }
    if (verb == "ready") {
      fail("the recorder for {} is from another build of sonde: {}, and this is {}\n{}", host, word,
           remote::dialect(), how_to_build(cpu_));
    }
    if (verb != "nowhere") fail("the shell on {} gave an answer that sonde did not ask for", host);
    fail(
        "{} on {}{}\nName a folder that is writable, has 2 MB free and is not mounted noexec, "
        "with --target-dir.",
        was_sent_ ? fmt::format(
                        "the recorder for {} arrived damaged, found no room or does not run", word)
                  : "no private folder can be made from which a program runs",
        host, target_.folder.empty() ? "" : ", in " + target_.folder);
  }

  std::string next_answer() {
    deadline_ = steady_clock::now() +
                std::max<Nanos>(kTimeToLogIn, target_.link_timeout.value_or(0s)) +
                kLongestTimePerByte * std::ssize(unsent_);
    // A byte at a time, since what follows the last answer is not for us.
    for (std::string line; bytes_read_ < kMostNoise; ++bytes_read_) {
      line += next_byte();
      if (line.back() != '\n') continue;
      if (line.starts_with(marker_ + " ")) {
        if (line.ends_with("\r\n")) break;
        rsh_.take_words();
        has_answered_ = true;
        return line.substr(marker_.size() + 1,
                           std::min<size_t>(line.size() - marker_.size() - 2, 80));
      }
      rsh_.overheard(std::exchange(line, {}));
    }
    fail(
        "the link to {} is no clean byte pipe\nGive --rsh a command that uses no terminal, such as "
        "`ssh -T`.",
        target_.host);
  }

  char next_byte() {
    for (;;) {
      char byte = 0;
      const ssize_t size = read(rsh_.output.get(), &byte, 1);
      if (size == 1) return byte;
      if (size == 0) give_up();
      wait();
    }
  }

  void wait() {
    std::array<pollfd, 4> ends = {{{signals_.get(), POLLIN},
                                   {rsh_.errors(), POLLIN},
                                   {unsent_.empty() ? -1 : rsh_.input.get(), POLLOUT},
                                   {rsh_.output.get(), POLLIN}}};
    poll(ends.data(), ends.size(), 50);
    if (char number = 0; read(signals_.get(), &number, 1) == 1) {
      if (number == SIGTSTP) raise(SIGSTOP);
      if (number != SIGTSTP && number != SIGUSR1) interrupted(number);
    }
    if (ends[1].revents != 0) rsh_.hear();
    if (ends[2].revents != 0) {
      const ssize_t size = write(rsh_.input.get(), unsent_.data(), unsent_.size());
      if (size > 0) Progress::advance(size);
      if (size >= 0 || errno == EPIPE) {
        unsent_ = unsent_.subspan(std::min(static_cast<size_t>(size), unsent_.size()));
      }
    }
    rsh_.lend_terminal_if_wanted();
    const auto now = steady_clock::now();
    // It may be saying what it waits for.
    if (!has_answered_ && now - start_ > kQuietTime) {
      const std::string words = rsh_.take_words();
      for (const std::string_view line : split(words, '\n')) {
        if (!line.empty()) tell_(std::string(line));
      }
    }
    if (now > deadline_ && !rsh_.has_terminal()) {
      fail("{} does not answer\nIf it is only slow, raise --link-timeout.", target_.host);
    }
  }

  [[noreturn]] void interrupted(int number) const {
    throw NotRun(fmt::format("interrupted while connecting to {}", target_.host), 128 + number);
  }

  [[noreturn]] void give_up() {
    const bool had_terminal = rsh_.has_terminal();
    const int status = rsh_.end();
    if (had_terminal && WIFSIGNALED(status)) interrupted(WTERMSIG(status));
    fail(
        "cannot start the recorder on {}: the connection ended{}\nThis must work: {} {} sh -c true",
        target_.host, rsh_.take_words(), target_.rsh.empty() ? "ssh" : target_.rsh,
        shell_word(target_.host));
  }

  const Target& target_;
  Rsh& rsh_;
  const Descriptor& signals_;
  const Tell& tell_;
  const std::string marker_ = new_marker();
  const steady_clock::time_point start_ = steady_clock::now();
  steady_clock::time_point deadline_;
  std::map<std::string, Mapping> recorders_;
  std::string cpu_;
  Bytes unsent_;
  size_t bytes_read_ = 0;
  bool has_answered_ = false;
  bool was_sent_ = false;
  std::optional<Progress> progress_;
};

}  // namespace

void start_recorder(const Target& target, Rsh& rsh, const Descriptor& signals, const Tell& tell) {
  Bootstrap(target, rsh, signals, tell).run();
  rsh.take_terminal_back();
}

}  // namespace sonde::record
