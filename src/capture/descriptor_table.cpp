#include "capture/descriptor_table.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <cstdlib>

#include "base/file.h"
#include "base/folder.h"

namespace sonde::capture {
namespace {

bool survives_exec(uint32_t pid, const char* descriptor) {
  const std::string info =
      read_file(fmt::format("/proc/{}/fdinfo/{}", pid, descriptor)).value_or("");
  constexpr std::string_view kLabel = "flags:";
  const size_t label = info.find(kLabel);
  return label != std::string::npos &&
         (std::strtoul(&info[label + kLabel.size()], nullptr, 8) & O_CLOEXEC) == 0;
}

}  // namespace

DescriptorTable DescriptorTable::of_process(uint32_t pid) {
  DescriptorTable table;
  const std::string path = fmt::format("/proc/{}/fd/", pid);
  for (const int number : numbered_entries(path)) {
    const std::string name = std::to_string(number);
    if (auto target = read_link(path + name)) {
      table.set(number, {std::make_shared<const std::string>(std::move(*target)),
                         survives_exec(pid, name.c_str())});
    }
  }
  return table;
}

DescriptorTable::Entry* DescriptorTable::find(int descriptor) {
  const auto found = entries_.find(static_cast<uint32_t>(descriptor));
  return found == entries_.end() ? nullptr : &found->second;
}

void DescriptorTable::set(int descriptor, Entry entry) {
  if (!blind_) entries_[static_cast<uint32_t>(descriptor)] = std::move(entry);
}

void DescriptorTable::close(uint32_t first, uint32_t last) {
  if (first <= last) entries_.erase(entries_.lower_bound(first), entries_.upper_bound(last));
}

void DescriptorTable::mark_close_on_exec(uint32_t first, uint32_t last) {
  for (auto at = entries_.lower_bound(first); at != entries_.end() && at->first <= last; ++at) {
    at->second.survives_exec = false;
  }
}

void DescriptorTable::exec() {
  std::erase_if(entries_, [](const auto& item) { return !item.second.survives_exec; });
  blind_ = false;
}

DescriptorTable DescriptorTable::copy_after(uint64_t time_ns) const {
  DescriptorTable copy;
  copy.entries_ = entries_;
  std::erase_if(copy.entries_, [&](const auto& item) { return item.second.since_ns > time_ns; });
  return copy;
}

void DescriptorTable::go_blind() {
  entries_.clear();
  blind_ = true;
}

}  // namespace sonde::capture
