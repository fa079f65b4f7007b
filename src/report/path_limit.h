// What every answer says whose call tree had no room for all paths.
#pragma once

#include <string>

#include "report/fields.h"

namespace sonde::report {

std::string path_limit_text();
// `path_limit`, if it was reached.
void write_path_limit(Json& json, bool has_all_paths);

}  // namespace sonde::report
