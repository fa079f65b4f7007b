// All that the page shows, from the analyses that the text commands use.
//
// Run one after the other, those would play the trace six times. So their visitors share two
// passes, on a thread each, while a third reads the static graph.
#pragma once

#include "analyze/overlay.h"
#include "analyze/profile.h"
#include "view/slow_calls.h"
#include "view/timeline.h"
#include "view/trends.h"
#include "view/view.h"

namespace sonde::view {

struct Findings {
  explicit Findings(const Request& request);

  analyze::Scope rooted;  // With the request's function,
  analyze::Scope scope;   // and without.
  analyze::Profile profile;
  Packer trees;
  bool has_all_paths = true;
  Sketch sketch;
  Trends trends;
  SlowCalls slow;
  std::vector<CloseUp> close_ups;
  std::optional<analyze::Overlay> overlay;
  std::string why_no_overlay;

 private:
  std::vector<analyze::SiteCount> add_up();
  void follow_calls();
};

}  // namespace sonde::view
