#include "inject/procfs.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <climits>
#include <cstring>

#include "base/error.h"
#include "base/folder.h"
#include "base/text.h"

namespace sonde::inject {
namespace {

template <typename T>
T number(std::string_view text, int base = 10) {
  T value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value, base);
  return value;
}

// Takes the text up to the separator, and drops the spaces after that.
std::string_view take(std::string_view& text, char separator) {
  const std::string_view word = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.find_first_not_of(' ', word.size() + 1), text.size()));
  return word;
}

}  // namespace

size_t page_size() { return static_cast<size_t>(getpagesize()); }

std::optional<ThreadStatus> thread_status(pid_t tid) {
  const auto text = read_file(fmt::format("/proc/{}/status", tid));
  if (!text) return std::nullopt;
  ThreadStatus status{.own_tid = tid};
  for (const std::string_view line : split(*text, '\n')) {
    const auto fields = split(line, '\t');
    if (fields.size() < 2) continue;
    if (fields[0] == "Name:") status.name = fields[1];
    if (fields[0] == "State:") status.stopped = fields[1].starts_with('T');
    if (fields[0] == "Tgid:") status.pid = number<pid_t>(fields[1]);
    if (fields[0] == "PPid:") status.parent = number<pid_t>(fields[1]);
    if (fields[0] == "Uid:" && fields.size() > 2) status.euid = number<uid_t>(fields[2]);
    if (fields[0] == "NSpid:") {
      status.own_tid = number<pid_t>(fields.back());
      status.nested = fields.size() > 2;
    }
    if (fields[0] == "State:")
      status.has_ended = fields[1].starts_with('Z') || fields[1].starts_with('X');
    if (fields[0] == "TracerPid:") status.tracer = number<pid_t>(fields[1]);
    if (fields[0] == "SigCgt:") status.caught_signals = number<uint64_t>(fields[1], 16);
    if (fields[0] == "Seccomp:") status.seccomp_mode = number<int>(fields[1]);
    if (fields[0] == "Seccomp_filters:") status.seccomp_filters = number<int>(fields[1]);
    if (fields[0] == "x86_Thread_features:")
      status.has_shadow_stack = fields[1].starts_with("shstk");
  }
  return status;
}

bool is_our_descendant(pid_t tid) {
  // An ancestor that ends during the walk hands its children to us, so the walk starts over.
  for (pid_t at = tid; at > 1;) {
    const auto status = thread_status(at);
    if (!status && at == tid) return false;
    at = status ? status->parent : tid;
    if (at == getpid()) return true;
  }
  return false;
}

bool is_alive(pid_t tid) {
  const auto status = thread_status(tid);
  return status && !status->has_ended;
}

std::vector<pid_t> threads_of(pid_t pid) {
  return numbered_entries(fmt::format("/proc/{}/task", pid));
}

pid_t live_thread(pid_t pid) {
  if (is_alive(pid)) return pid;
  const std::vector<pid_t> threads = threads_of(pid);
  const auto found = std::ranges::find_if(threads, is_alive);
  return found == threads.end() ? pid : *found;
}

std::vector<pid_t> children_of(std::span<const pid_t> parents) {
  std::vector<pid_t> children = numbered_entries("/proc");
  std::erase_if(children, [&](pid_t pid) {
    const auto status = thread_status(pid);
    return !status || std::ranges::find(parents, status->parent) == parents.end();
  });
  return children;
}

Machine machine_of_process(pid_t tid) {
  Elf32_Ehdr header{};  // Of either class, as far as this reads.
  const Descriptor file = open_to_read(fmt::format("/proc/{}/exe", tid));
  const bool is_whole = pread(file.get(), &header, sizeof header, 0) == sizeof header;
  const auto machine = machine_of(header.e_machine, header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4);
  if (!is_whole || !machine) fail("it is built for a CPU that sonde does not support");
  return *machine;
}

std::vector<pid_t> nested_threads_called(pid_t own_tid) {
  std::vector<pid_t> found;
  for (const pid_t pid : numbered_entries("/proc")) {
    for (const pid_t tid : threads_of(pid)) {
      const auto status = thread_status(tid);
      if (status && status->nested && status->own_tid == own_tid) found.push_back(tid);
    }
  }
  return found;
}

std::vector<int> open_descriptors() { return numbered_entries("/proc/self/fd"); }

std::vector<MemoryArea> memory_areas(pid_t tid) {
  const auto text = read_file(fmt::format("/proc/{}/maps", tid));
  if (!text) fail_errno("cannot read its memory map");
  std::vector<MemoryArea> areas;
  for (std::string_view line : split(*text, '\n')) {
    if (line.empty()) continue;
    MemoryArea& area = areas.emplace_back();
    area.range.begin.value = number<uint64_t>(take(line, '-'), 16);
    area.range.end.value = number<uint64_t>(take(line, ' '), 16);
    const std::string_view rights = take(line, ' ');
    area.executable = rights.find('x') != std::string_view::npos;
    area.writable = rights.find('w') != std::string_view::npos;
    area.offset.value = number<uint64_t>(take(line, ' '), 16);
    take(line, ' ');  // The device.
    area.inode = number<uint64_t>(take(line, ' '));
    area.path = line;
  }
  return areas;
}

const MemoryArea* area_at(std::span<const MemoryArea> areas, RunAddress address) {
  const auto found = std::ranges::upper_bound(
      areas, address, {}, [](const MemoryArea& area) { return area.range.end; });
  return found != areas.end() && found->range.contains(address) ? &*found : nullptr;
}

bool has_segment(pid_t tid, const std::function<bool(const MemoryArea&)>& matches) try {
  return std::ranges::any_of(memory_areas(tid), [&](const MemoryArea& area) {
    return area.path.starts_with("/SYSV") && matches(area);
  });
} catch (const Error&) {
  return false;
}

RunRange pages_of(RunRange range) {
  return {{round_down(range.begin.value, page_size())}, {round_up(range.end.value, page_size())}};
}

Memory::Memory(pid_t pid)
    : file_(open(fmt::format("/proc/{}/mem", pid).c_str(), O_RDWR | O_CLOEXEC)),
      open_error_(errno) {}

void Memory::read(RunAddress address, std::span<uint8_t> out) const {
  check(pread(file_.get(), out.data(), out.size(), static_cast<off_t>(address.value)), out.size(),
        "read");
}

void Memory::write(RunAddress address, Bytes bytes) const {
  check(pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(address.value)),
        bytes.size(), "write");
}

uint64_t Memory::read_word(RunAddress address, Machine machine) const {
  uint64_t word = 0;
  read(address, {reinterpret_cast<uint8_t*>(&word), word_size(machine)});
  return word;
}

std::string Memory::read_path(RunAddress address) const {
  std::string path(PATH_MAX, '\0');
  const ssize_t done =
      pread(file_.get(), path.data(), path.size(), static_cast<off_t>(address.value));
  if (done <= 0) check(done, path.size(), "read");
  path.resize(strnlen(path.c_str(), path.size()));
  return path;
}

void Memory::check(ssize_t done, size_t wanted, std::string_view verb) const {
  if (done == static_cast<ssize_t>(wanted)) return;
  fail("cannot {} its memory: {}", verb,
       errno_text(!file_     ? open_error_
                  : done < 0 ? errno
                             : EFAULT));
}

}  // namespace sonde::inject
