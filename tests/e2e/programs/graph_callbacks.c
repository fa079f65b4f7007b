// Functions that are called through pointers from more than one place.
#include <stdlib.h>

#include "program.h"

static volatile int noise;

KEEP int shout(void) { return noise + 1; }
KEEP int whisper(void) { return noise + 2; }
KEEP int apply(int (*action)(void)) { return action() + 1; }
KEEP int loud(void) { return apply(shout) + 1; }
KEEP int quiet(void) { return apply(whisper) + 1; }

KEEP int compare(const void* a, const void* b) { return *(const int*)a - *(const int*)b; }
int (*volatile comparison)(const void*, const void*) = compare;

int main(void) {
  int values[] = {2, 1};
  qsort(values, 2, sizeof(int), comparison);
  return loud() + quiet() + comparison(&values[0], &values[1]) == 0;
}
