// Functions whose names need work: a method, a clone, a long signature and a static namesake.
#include "program.h"

#include <string>

int call_other_helper(int x);

static volatile int noise;

namespace shapes {
struct Circle {
  int radius;
  KEEP int area() const { return 3 * radius * radius + noise; }
};
}  // namespace shapes

static KEEP int helper(int x) { return x + noise; }

// The factor is always the same, so gcc makes scale.constprop.0.
static __attribute__((noinline)) int scale(int x, int factor) { return x * factor + noise; }

KEEP size_t measure(const std::string& text) { return text.size() + noise; }

int main(int argc, char** argv) {
  int sum = shapes::Circle{argc}.area() + call_other_helper(argc);
  for (int i = 0; i < 2; i++) sum += helper(i);
  for (int i = 0; i < 4; i++) sum += scale(sum, 7);
  printf("%d %zu\n", sum, measure(argv[0]));
}
