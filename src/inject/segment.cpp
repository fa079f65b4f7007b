#include "inject/segment.h"

#include <sys/random.h>
#include <sys/shm.h>
#include <unistd.h>

#include "abi/mailbox.h"
#include "base/error.h"
#include "base/units.h"
#include "inject/procfs.h"

namespace sonde::inject {
namespace {

shmid_ds status_of(int id) {
  shmid_ds status{};
  if (shmctl(id, IPC_STAT, &status) != 0) fail_errno("cannot inspect shared memory");
  return status;
}

}  // namespace

Segment::Segment(size_t size, mode_t mode) {
  size = round_up(size, page_size());
  id_ = shmget(IPC_PRIVATE, size, static_cast<int>(mode));
  if (id_ < 0 && errno == ENOSYS) {
    fail("this kernel has no System V shared memory; use one built with CONFIG_SYSVIPC");
  }
  if (id_ < 0) fail_errno("cannot get {} KB of System V shared memory", size / 1024);
  void* start = shmat(id_, nullptr, 0);
  const int error = errno;
  shmctl(id_, IPC_RMID, nullptr);  // Linux still lets others attach.
  if (reinterpret_cast<intptr_t>(start) == -1) {
    fail("cannot attach System V shared memory: {}", errno_text(error));
  }
  mapping_ = Mapping(start, size);
}

uint32_t Segment::offer_to(pid_t tid) const {
  if (const auto thread = thread_status(tid); thread && thread->euid != geteuid()) {
    shmid_ds status = status_of(id_);
    status.shm_perm.uid = thread->euid;
    shmctl(id_, IPC_SET, &status);  // If this fails, so does the attach, which is reported.
  }
  uint32_t cookie = 0;
  if (getrandom(&cookie, sizeof cookie, 0) < 0) fail_errno("cannot get a random number");
  return at<abi::SegmentHead>()->cookie = cookie;
}

bool Segment::attached_by_others() const { return status_of(id_).shm_nattch > 1; }

pid_t Segment::last_to_attach() const { return status_of(id_).shm_lpid; }

}  // namespace sonde::inject
