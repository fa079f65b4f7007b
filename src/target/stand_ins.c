// Each of these keeps a large part of the C library out of the recorder.
#include <stdio.h>

// For libtraceevent alone, in which small.cmake renames the calls. It scans only kallsyms and saved
// command lines, and opens only plug-ins. The recorder asks for none of those.
int unused___isoc99_sscanf(void) { return EOF; }
int unused___isoc23_sscanf(void) { return EOF; }
void* unused_dlopen(void) { return NULL; }

// The recorder never leaves the C locale, which translates nothing. If glibc's own is linked all
// the same, it takes this one's place.
__attribute__((weak)) const char* __dcgettext(const char* domain, const char* text, int category) {
  (void)domain, (void)category;
  return text;
}
