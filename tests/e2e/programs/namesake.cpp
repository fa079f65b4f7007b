// Has a static function of the same name as one in names.cpp.
#include "program.h"

static KEEP int helper(int x) { return x * getpagesize(); }

int call_other_helper(int x) { return helper(x) + helper(x + 1) + helper(x + 2); }
