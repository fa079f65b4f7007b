#include "kernel/tracefs.h"

#include <event-parse.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <thread>

#include "base/text.h"

namespace sonde::kernel {
namespace {

// Old systems mount only debugfs, which brings in tracefs at the first look inside.
Descriptor open_mounted() {
  for (const char* place : {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"}) {
    Descriptor root(open(place, O_PATH | O_DIRECTORY | O_CLOEXEC));
    struct statfs about {};
    if (root && fstatfs(root.get(), &about) == 0 && about.f_type == TRACEFS_MAGIC) return root;
  }
  return {};
}

// Mounts it in the namespace of a thread that then ends. The mount lives on, detached, for as long
// as the descriptor does. It goes over /proc, which exists even where /sys does not.
Descriptor mount_privately(int& error) {
  Descriptor root;
  std::thread([&] {
    if (unshare(CLONE_NEWNS) == 0 && mount(nullptr, "/proc", nullptr, MS_PRIVATE, nullptr) == 0 &&
        mount("tracefs", "/proc", "tracefs", 0, nullptr) == 0) {
      root = Descriptor(open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC));
    }
    if (!root) error = errno;
  }).join();
  return root;
}

template <typename Signed>
uint64_t load(const uint8_t* place, bool is_signed) {
  Signed value;
  std::memcpy(&value, place, sizeof value);
  if (is_signed) return static_cast<uint64_t>(int64_t{value});
  return static_cast<std::make_unsigned_t<Signed>>(value);
}

}  // namespace

uint64_t Field::number(Bytes record, size_t index) const {
  const size_t start = offset + index * size;
  if (start + size > record.size()) return 0;
  const uint8_t* place = record.data() + start;
  switch (size) {
    case 1:
      return *place;
    case 2:
      return load<int16_t>(place, is_signed);
    case 4:
      return load<int32_t>(place, is_signed);
    case 8:
      return load<int64_t>(place, is_signed);
    default:
      return 0;
  }
}

std::string_view Field::text(Bytes record) const {
  size_t start = offset;
  size_t length = size;
  if (indirect) {
    const uint64_t place = number(record);
    start = place & 0xffff;
    length = (place >> 16) & 0xffff;
  }
  if (start + length > record.size()) return {};
  const auto* characters = reinterpret_cast<const char*>(record.data() + start);
  return {characters, strnlen(characters, length)};
}

uint64_t Tracepoint::id() const { return static_cast<uint64_t>(event_->id); }

Field Tracepoint::field(const char* name) const {
  const tep_format_field* found = tep_find_any_field(event_, name);
  if (found == nullptr) return {};
  const bool indirect = (found->flags & TEP_FIELD_IS_DYNAMIC) != 0;
  const bool numbers =
      !indirect && (found->flags & TEP_FIELD_IS_STRING) == 0 && found->arraylen > 1;
  const auto size = static_cast<unsigned>(found->size) / (numbers ? found->arraylen : 1);
  return {static_cast<uint16_t>(found->offset), static_cast<uint16_t>(size),
          (found->flags & TEP_FIELD_IS_SIGNED) != 0, indirect};
}

std::string Tracepoint::fields_as_text(Bytes record) const {
  trace_seq sequence;
  trace_seq_init(&sequence);
  tep_print_fields(&sequence, const_cast<uint8_t*>(record.data()), static_cast<int>(record.size()),
                   event_);
  std::string text(sequence.buffer, sequence.len);
  trace_seq_destroy(&sequence);
  text.erase(0, text.find_first_not_of(' '));
  return text;
}

Tracefs::Tracefs() : parser_(tep_alloc(), tep_free) {
  tep_set_loglevel(TEP_LOG_NONE);
  root_ = open_mounted();
  mounted_for_all_ = static_cast<bool>(root_);
  if (!root_) root_ = mount_privately(error_);
  if (error_ != 0) return;
  std::optional<std::string> header = read("events/header_page");
  if (!header) {
    error_ = errno;
    return;
  }
  // It tells the size of the kernel's long, which need not be ours.
  tep_parse_header_page(parser_.get(), header->data(), header->size(), sizeof(long));
  tep_set_long_size(parser_.get(), tep_get_header_page_size(parser_.get()));
}

std::optional<std::string> Tracefs::read(std::string_view path) const {
  const Descriptor file(openat(root_.get(), std::string(path).c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return std::nullopt;
  std::string content;
  std::array<char, 4096> block;
  ssize_t size = 0;
  while ((size = ::read(file.get(), block.data(), block.size())) > 0) {
    content.append(block.data(), static_cast<size_t>(size));
  }
  return content;
}

std::optional<Tracepoint> Tracefs::find(std::string_view name) {
  const size_t colon = name.find(':');
  if (colon == std::string_view::npos || name.find('/') != std::string_view::npos) return {};
  const std::string group(name.substr(0, colon));
  const auto format = read(fmt::format("events/{}/{}/format", group, name.substr(colon + 1)));
  if (!format) return std::nullopt;
  tep_event* event = nullptr;
  // It reports an error for a print format that it cannot follow, but the fields are still good.
  tep_parse_format(parser_.get(), &event, format->data(), format->size(), group.c_str());
  if (event == nullptr) return std::nullopt;
  return Tracepoint(event);
}

std::vector<std::string> Tracefs::names() const {
  const std::string list = read("available_events").value_or("");
  const std::vector<std::string_view> lines = split(list, '\n');
  return {lines.begin(), lines.end()};
}

}  // namespace sonde::kernel
