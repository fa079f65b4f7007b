#include "target/host.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/nanoseconds.h"
#include "remote/content.h"
#include "trace/compression.h"

namespace sonde::target {
namespace {

// The difference takes what the threads record before they stop.
constexpr int kUsualBacklog = 128 << 10;
constexpr int kMostBacklog = 1 << 20;

bool is_hung_up(const Descriptor& pipe) {
  pollfd state{pipe.get(), 0, 0};
  return poll(&state, 1, 0) > 0;
}

}  // namespace

Host::Host(Descriptor from_host, Descriptor to_host)
    : from_host_(std::move(from_host)), to_host_(std::move(to_host)) {}

bool Host::wants_no_more() const { return is_hung_up(from_host_); }
bool Host::is_gone() const { return is_hung_up(to_host_); }

remote::ToBoard Host::receive() {
  std::optional<remote::ToBoard> message = remote::read_from_host(from_host_);
  if (!message) fail("the host has ended the recording");
  return std::move(*message);
}

void Host::send(const remote::ToHost& message) {
  const std::scoped_lock lock(sending_);
  remote::encode(message, outbox_);
  const auto before = std::chrono::steady_clock::now();
  try {
    write_all(to_host_.get(), remote::bytes_of(outbox_), "to the host");
  } catch (const Error&) {  // wants_no_more() tells.
  }
  outbox_.clear();
  if (std::holds_alternative<remote::Chunks>(message) && !backed_up_at_) {
    waited_ += std::chrono::steady_clock::now() - before;
  }
}

void Host::allow_backlog() { fcntl(to_host_.get(), F_SETPIPE_SZ, kMostBacklog); }

bool Host::is_backed_up() {
  int backlog = 0;
  ioctl(to_host_.get(), FIONREAD, &backlog);
  // The loop must not wait here for a thread that sends a whole file.
  const std::unique_lock lock(sending_, std::try_to_lock);
  if (lock) {
    const auto now = std::chrono::steady_clock::now();
    waited_ += now - backed_up_at_.value_or(now);
    backed_up_at_ = backlog > kUsualBacklog ? std::optional(now) : std::nullopt;
  }
  return backlog > kUsualBacklog;
}

remote::LinkUse Host::link_use() {
  const std::scoped_lock lock(sending_);
  return {waited_, std::chrono::steady_clock::now() - start_};
}

// It goes with the next message.
void Host::saw(const trace::Site& site) {
  const std::scoped_lock lock(sending_);
  if (site.function || site.from) remote::encode(site, outbox_);
}

// A script starts the same few files thousands of times, and only the first costs a round trip.
Host::Planned Host::plan(capture::ModuleFile file) {
  struct stat status {};
  if (fstat(file.file.get(), &status) != 0) fail_errno("cannot examine {}", file.path);
  const std::scoped_lock lock(asking_);
  File& known = files_[{status.st_dev, status.st_ino, status.st_size, nanoseconds(status.st_mtim),
                        nanoseconds(status.st_ctim)}];
  if (std::exchange(known.plans_then, plans_.size()) != plans_.size()) known.answers.clear();
  Planned& answer = known.answers[{file.role, file.program}];
  if (answer) return answer;
  if (known.hash.empty()) known.hash = remote::content_hash(file.file);
  const Descriptor opened = std::move(file.file);
  send(remote::PlanWanted{std::move(file), static_cast<uint64_t>(status.st_size),
                          nanoseconds(status.st_mtim), known.hash});
  return answer = await_plan(opened);
}

Host::Planned Host::await_plan(const Descriptor& file) {
  remote::ToBoard answer = receive();
  if (std::holds_alternative<remote::SendFile>(answer)) {
    send_file(file);
    answer = receive();
  }
  if (const auto* failure = std::get_if<remote::Failure>(&answer)) throw Error(failure->text);
  if (const auto* same = std::get_if<remote::SamePlan>(&answer)) return plans_.at(same->id);
  auto& [module, watched] = std::get<remote::NewPlan>(answer);
  const trace::ModuleId id = module.id;
  const std::scoped_lock lock(watching_);
  for (const auto [function, rule] : watched) watched_[{id, function}] = rule;
  return plans_[id] = std::make_shared<capture::PlannedModule>(std::move(module));
}

std::vector<capture::OpenCalls> Host::unwind(const capture::StackSamples& stacks) {
  const std::scoped_lock lock(asking_);
  send(stacks);
  return std::get<remote::Unwound>(receive()).threads;
}

void Host::send_file(const Descriptor& file) {
  try {
    remote::read_blocks(file, [&](Bytes block) {
      const std::string_view text(reinterpret_cast<const char*>(block.data()), block.size());
      send(remote::FilePiece{std::string(trace::compress(text, trace::Content::kRepetitive))});
    });
  } catch (const Error&) {  // The host finds it short, and says so.
  }
  send(remote::FilePiece{});
}

std::optional<size_t> Host::rule_of(const trace::Site& site) {
  if (site.function) {
    const std::scoped_lock lock(watching_);
    const auto found = watched_.find(*site.function);
    return found == watched_.end() ? std::nullopt : std::optional(found->second);
  }
  const std::scoped_lock lock(asking_);
  const auto [known, is_new] = rules_by_name_.try_emplace({site.layer, site.name});
  if (is_new) {
    send(remote::RuleWanted{site});
    known->second = std::get<remote::RuleFound>(receive()).rule;
  }
  return known->second;
}

}  // namespace sonde::target
