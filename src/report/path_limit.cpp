#include "report/path_limit.h"

#include "analyze/call_tree.h"
#include "base/text.h"

namespace sonde::report {

std::string path_limit_text() {
  return fmt::format(
      "there are more call paths than the {} that a tree holds. It has the heaviest, and the other "
      "calls are under (other paths), by function, so each function's totals stay exact. Remedy: "
      "--thread, --from and --to, or --function for `tree` and `export`",
      with_commas(analyze::kMostPaths));
}

void write_path_limit(Json& json, bool has_all_paths) {
  if (has_all_paths) return;
  json.begin_object("path_limit");
  json.number("paths", analyze::kMostPaths);
  json.text("message", path_limit_text());
  json.end();
}

}  // namespace sonde::report
