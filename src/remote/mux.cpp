#include "remote/mux.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "base/error.h"

namespace sonde::remote {
namespace {

using namespace std::chrono_literals;

constexpr uint16_t kMark = 0xf5d0;
constexpr size_t kWindow = 256 << 10;
constexpr size_t kMostData = 32 << 10;
constexpr std::chrono::milliseconds kBeatPeriod = 250ms;

bool may_retry() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

Pipe::Pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_errno("cannot make a pipe");
  reader = Descriptor(ends[0]);
  writer = Descriptor(ends[1]);
}

void make_nonblocking(const Descriptor& descriptor) {
  fcntl(descriptor.get(), F_SETFL, fcntl(descriptor.get(), F_GETFL) | O_NONBLOCK);
}

Mux::Mux(Descriptor from_link, Descriptor to_link, Listener listener)
    : from_link_(std::move(from_link)),
      to_link_(std::move(to_link)),
      listener_(std::move(listener)) {
  make_nonblocking(from_link_);
  make_nonblocking(to_link_);
}

void Mux::send(Stream stream, Descriptor source) {
  make_nonblocking(source);
  ends_[static_cast<size_t>(stream)] = {End::Role::kSource, std::move(source), kWindow};
}

void Mux::receive(Stream stream, Descriptor sink) {
  make_nonblocking(sink);
  ends_[static_cast<size_t>(stream)] = {End::Role::kSink, std::move(sink), kWindow};
}

void Mux::cut_short(Stream stream) {
  End& end = ends_[static_cast<size_t>(stream)];
  int bytes = 0;
  ioctl(end.local.get(), FIONREAD, &bytes);
  end.left = bytes;
  if (end.local) read_source(static_cast<size_t>(stream));
}

void Mux::notify(Notice notice, uint32_t value) {
  put(Kind::kNotice, static_cast<size_t>(notice), value);
}

bool Mux::has_received_all() const {
  return std::ranges::none_of(
      ends_, [](const End& end) { return end.role == End::Role::kSink && end.local; });
}

void Mux::put(Kind kind, size_t subject, size_t value) {
  if (!loss_.empty()) return;
  const Frame frame{kind, static_cast<uint8_t>(subject), kMark, static_cast<uint32_t>(value)};
  outbox_.append(reinterpret_cast<const char*>(&frame), sizeof frame);
}

void Mux::turn(std::span<pollfd> others) {
  // A negative descriptor is left out.
  std::vector<pollfd> wanted;
  for (const End& end : ends_) {
    if (end.role == End::Role::kSink) {
      wanted.push_back({end.local.get(), static_cast<short>(end.held.empty() ? 0 : POLLOUT)});
    } else {
      wanted.push_back(
          {end.credit > 0 && outbox_.size() < kMostData ? end.local.get() : -1, POLLIN});
    }
  }
  wanted.push_back({from_link_.get(), POLLIN});
  wanted.push_back({outbox_.empty() ? -1 : to_link_.get(), POLLOUT});
  wanted.insert(wanted.end(), others.begin(), others.end());
  poll(wanted.data(), wanted.size(), kBeatPeriod.count());
  std::copy_n(wanted.end() - std::ssize(others), others.size(), others.begin());

  const bool heard = wanted[kStreams].revents != 0;
  if (heard) read_link();
  for (size_t stream = 0; stream < kStreams; ++stream) {
    End& end = ends_[stream];
    if (!end.local) continue;
    if (end.role == End::Role::kSource) {
      if (wanted[stream].revents != 0) read_source(stream);
    } else if ((wanted[stream].revents & POLLERR) != 0) {
      put(Kind::kRefusal, stream, 0);
      end.local = {};
    } else {
      write_sink(stream);
    }
  }
  keep_time(heard);
  write_link();
}

void Mux::read_link() {
  std::array<char, kMostData> block;
  const ssize_t size = read(from_link_.get(), block.data(), block.size());
  if (size < 0 && may_retry()) return;
  if (size <= 0) return lose("it was closed");
  inbox_.append(block.data(), static_cast<size_t>(size));
  std::string_view rest = inbox_;
  for (Frame frame{}; rest.size() >= sizeof frame;) {
    std::memcpy(&frame, rest.data(), sizeof frame);
    const size_t data = frame.kind == Kind::kData ? frame.value : 0;
    const bool is_sane = frame.mark == kMark && data <= kMostData;
    if (is_sane && rest.size() < sizeof frame + data) break;
    if (!is_sane || !obey(frame, rest.substr(sizeof frame, data))) {
      return lose("it carried bytes that are not sonde's");
    }
    rest.remove_prefix(sizeof frame + data);
  }
  inbox_.erase(0, inbox_.size() - rest.size());
}

bool Mux::obey(const Frame& frame, std::string_view data) {
  if (frame.kind == Kind::kNotice) listener_(static_cast<Notice>(frame.subject), frame.value);
  if (frame.kind == Kind::kNotice || frame.kind == Kind::kBeat) return true;
  if (frame.subject >= kStreams) return false;
  End& end = ends_[frame.subject];
  if (end.role == End::Role::kSink && frame.kind == Kind::kData && data.size() <= end.credit) {
    end.credit -= data.size();
    if (end.local) end.held += data;
  } else if (end.role == End::Role::kSink && frame.kind == Kind::kEnd) {
    end.has_ended = true;
  } else if (end.role == End::Role::kSource && frame.kind == Kind::kCredit &&
             frame.value <= kWindow - end.credit) {
    end.credit += frame.value;
  } else if (end.role == End::Role::kSource && frame.kind == Kind::kRefusal) {
    end.local = {};
  } else {
    return false;
  }
  return true;
}

void Mux::write_link() {
  if (outbox_.empty()) return;
  const ssize_t size = write(to_link_.get(), outbox_.data(), outbox_.size());
  if (size < 0 && may_retry()) return;
  // If nobody reads, what they sent before may still be on its way.
  outbox_.erase(0, size < 0 ? outbox_.size() : static_cast<size_t>(size));
  last_sent_ = last_turn_;
}

void Mux::read_source(size_t stream) {
  End& end = ends_[stream];
  std::array<char, kMostData> block;
  const size_t most = std::min({block.size(), end.credit, end.left.value_or(kMostData)});
  if (most > 0) {
    const ssize_t size = read(end.local.get(), block.data(), most);
    if (size < 0 && may_retry()) return;
    if (size > 0) {
      put(Kind::kData, stream, static_cast<size_t>(size));
      outbox_.append(block.data(), static_cast<size_t>(size));
      end.credit -= static_cast<size_t>(size);
      if (end.left) *end.left -= static_cast<size_t>(size);
    } else {
      end.left = 0;
    }
  }
  if (end.left != size_t{0}) return;
  put(Kind::kEnd, stream, 0);
  end.local = {};
}

void Mux::write_sink(size_t stream) {
  End& end = ends_[stream];
  if (!end.held.empty()) {
    const ssize_t size = write(end.local.get(), end.held.data(), end.held.size());
    if (size > 0) end.held.erase(0, static_cast<size_t>(size));
  }
  if (const size_t freed = kWindow - end.credit - end.held.size(); freed >= kWindow / 4) {
    put(Kind::kCredit, stream, freed);
    end.credit += freed;
  }
  if (end.has_ended && end.held.empty()) end.local = {};
}

void Mux::keep_time(bool heard) {
  const auto now = std::chrono::steady_clock::now();
  // The time for which this process was itself stopped or starved proves nothing.
  const Nanos waited = std::min<Nanos>(now - std::exchange(last_turn_, now), 2 * kBeatPeriod);
  silence_ = heard ? 0ns : silence_ + waited;
  if (loss_.empty() && patience_ > 0ns && silence_ > patience_) {
    lose("nothing came over it for longer than --link-timeout");
  }
  if (outbox_.empty() && now - last_sent_ >= kBeatPeriod) put(Kind::kBeat, 0, 0);
}

void Mux::lose(std::string reason) {
  loss_ = std::move(reason);
  from_link_ = {};
  to_link_ = {};
  outbox_.clear();
  for (End& end : ends_) {
    if (end.local && !end.has_ended) end.was_cut_off = true;
    end.has_ended = true;
    if (end.held.empty()) end.local = {};
  }
}

}  // namespace sonde::remote
