// What probes.S shares with renew_mark().
#pragma once

#define MARK 3  // ptrace would refuse to set 1 or 2 again.
#if __SIZEOF_POINTER__ == 8
#define MARK_REGISTER_NAME "es"
#else
#define MARK_REGISTER_NAME "fs"
#endif
