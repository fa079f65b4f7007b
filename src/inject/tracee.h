// ptrace, which sonde uses only to stop a thread at the end of an exec.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace sonde::inject {

// Throws if that is refused.
void seize(pid_t tid);

// Asks a running thread for a stop, at which it can be released.
void interrupt(pid_t tid);

void release(pid_t tid, int signal = 0);

enum class Stop : uint8_t { kExec, kSignal, kOther };
Stop classify_stop(int wait_status);

// Lets a thread go on from any stop but the exec's, as if it were not traced.
void pass_stop(pid_t tid, int wait_status);

// At the exec's stop: the id that the thread had before it took over its process's.
pid_t former_tid(pid_t pid);

// Whether the file that the thread is about to run gains privileges, which ptrace would deny it.
bool would_gain_privileges(pid_t tid, int folder, const std::string& path);

bool shares_our_ipc_namespace(pid_t tid);

}  // namespace sonde::inject
