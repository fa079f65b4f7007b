#include "inject/registers.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include <cstring>

#include "base/error.h"

namespace sonde::inject {

Registers::Registers(pid_t tid, Machine machine) : tid_(tid), word_size_(word_size(machine)) {
  iovec span{bytes_.data(), bytes_.size()};
  if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &span) != 0)
    fail_errno("cannot read its registers");
  size_ = span.iov_len;
}

uint64_t Registers::get(size_t place) const {
  uint64_t value = 0;
  std::memcpy(&value, &bytes_.at(place * word_size_), word_size_);
  return value;
}

void Registers::set(size_t place, uint64_t value) {
  std::memcpy(&bytes_.at(place * word_size_), &value, word_size_);
}

void Registers::write_back() const { write_register_set(tid_, NT_PRSTATUS, bytes()); }

std::vector<uint8_t> read_register_set(pid_t tid, uint32_t set) {
  constexpr size_t kLargestSet = 16 << 10;
  std::vector<uint8_t> bytes(kLargestSet);
  iovec span{bytes.data(), bytes.size()};
  bytes.resize(ptrace(PTRACE_GETREGSET, tid, uintptr_t{set}, &span) == 0 ? span.iov_len : 0);
  return bytes;
}

void write_register_set(pid_t tid, uint32_t set, Bytes bytes) {
  iovec span{const_cast<uint8_t*>(bytes.data()), bytes.size()};
  if (!bytes.empty() && ptrace(PTRACE_SETREGSET, tid, uintptr_t{set}, &span) != 0) {
    fail_errno("cannot set its registers");
  }
}

}  // namespace sonde::inject
