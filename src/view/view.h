// One HTML file that shows a trace, and needs nothing else.
#pragma once

#include <optional>
#include <string>

#include "analyze/scope.h"

namespace sonde::view {

struct Request {
  const analyze::Model& model;
  // Its function is chosen when the page opens, and is the root of the flame graph.
  analyze::Filter filter;
  std::string file;  // As the commands that the page suggests name the trace.
  std::vector<std::string> symbol_paths;
  const analyze::Model* older = nullptr;  // To compare with.
};

struct Page {
  std::string html;
  bool has_every_call = false;
};

Page make_page(const Request& request);

}  // namespace sonde::view
