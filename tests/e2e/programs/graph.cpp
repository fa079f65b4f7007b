// Virtual calls, exceptions, templates and lambdas.
#include <algorithm>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "program.h"

struct Shape {
  virtual int sides() const = 0;
  virtual int area() const = 0;
  virtual ~Shape() = default;
};

struct Square : Shape {
  KEEP int sides() const override { return 4; }
  KEEP int area() const override { return 9; }
};

struct Triangle : Shape {
  KEEP int sides() const override { return 3; }
  KEEP int area() const override { return 6; }
};

KEEP int measure(const Shape& shape) { return shape.area() + 1; }

KEEP std::unique_ptr<Shape> make(int sides) {
  if (sides == 3) return std::make_unique<Triangle>();
  if (sides == 4) return std::make_unique<Square>();
  throw std::invalid_argument("no shape has " + std::to_string(sides) + " sides");
}

int main(int argc, char**) {
  std::map<std::string, int> areas;
  std::vector<int> sides = {argc + 6, argc + 3};
  std::sort(sides.begin(), sides.end(), [](int a, int b) { return a < b; });
  for (const int count : sides) {
    try {
      areas[std::to_string(count)] = measure(*make(count));
    } catch (const std::exception& error) {
      puts(error.what());
    }
  }
  return areas.size() != 1;
}
