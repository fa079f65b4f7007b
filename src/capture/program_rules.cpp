#include "capture/program_rules.h"
#include "base/error.h"
#include "base/paths.h"

#include <algorithm>

namespace sonde::capture {
namespace {

// The program gets a stub for each of its calls, within reason; those that it starts are mostly
// short-lived.
constexpr uint32_t kSpareSites = 512;
constexpr uint32_t kMostSitesOfProgram = 32 << 10;
constexpr uint32_t kMostSitesOfOthers = 4 << 10;

bool is_named_loader(const std::string& path) { return file_name(path).starts_with("ld-"); }

}  // namespace

bool loads_libraries_itself(const abi::Plan& program, const std::string& path) {
  return is_named_loader(path) || program.guides_unwinder;
}

bool hides_its_unwinder(const abi::Plan& program, const std::string& path) {
  return !is_named_loader(path) && program.has_unwinder && !program.guides_unwinder &&
         !program.area_lies_above;
}

std::optional<Refusal> why_not_to_redirect(const abi::Plan& program) {
  if (!program.has_sanitizer) return std::nullopt;
  return Refusal{"timing would spoil the stacks in its sanitizer's reports and suppressions",
                 "record a build without the sanitizer"};
}

void note_untimed(Catalog& catalog, LayerSet layers, const std::string& path, const Refusal& why) {
  if (!layers.has(Layer::kUser) && !layers.has(Layer::kLibrary)) return;
  catalog.gap(fmt::format("the calls in {} were counted, but not timed", path), why.reason,
              why.remedy);
}

uint32_t first_sites_for(const abi::Plan& program, bool is_first) {
  return std::min(program.call_sites + kSpareSites,
                  is_first ? kMostSitesOfProgram : kMostSitesOfOthers);
}

}  // namespace sonde::capture
